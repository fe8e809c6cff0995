import StoreSupport

/// The task that waits for a storage thread. That thread hands it the work that runs a model's code, such as decoding for
/// an index, since a model may be bound to the task's actor.
final class Caller: Sendable {
  /// `@unchecked Sendable` is safe because the sender makes no use of what the closure touches until it has run.
  private struct Message: @unchecked Sendable {
    /// Runs on the task.
    let handle: () -> Void
  }

  private enum Progress {
    case sent, running, done, withdrawn

    /// False if the other side has come first.
    mutating func advance(to next: Progress) -> Bool {
      guard self == .sent else { return false }
      self = next
      return true
    }
  }

  private static let current = ThreadLocal<Caller>()

  private let mailbox = Monitor<(messages: [Message], waiter: Waiter<Message>?)>(([], nil))
  private let store: StoreHandle

  private init(_ store: StoreHandle) { self.store = store }

  /// Runs `work` on a storage thread. With `lendsItself`, the task meanwhile does what ``run(_:)`` is given there.
  ///
  /// Cancellation stops work that has not begun or that waits. Any other work reports its real outcome.
  nonisolated(nonsending) static func offload<Value>(
    to lane: StorageThreads.Lane, of store: StoreHandle, lendsItself: Bool,
    _ work: @escaping @Sendable () throws -> Value
  ) async throws -> Value {
    try Task.checkCancellation()
    let caller = Caller(store)
    let call = StoreCall()
    let outcome = Monitor<Result<Value, any Error>?>(nil)
    @Sendable func finish(with result: Result<Value, any Error>) {
      outcome.withLock { $0 = $0 ?? result }
      caller.post(Message {})
    }
    @Sendable func abandon() { finish(with: .failure(CancellationError())) }
    store.runtime.threads.submit(to: lane) { refusal in
      if let refusal { return finish(with: .failure(refusal)) }
      finish(
        with: Result { try call.run(abandon: abandon) { try lendsItself ? current.withValue(caller, work) : work() } })
    }
    while true {
      try await caller.receive { if !call.cancel() { abandon() } }.handle()
      if let result = outcome.withLock({ $0 }) { return try result.get() }
    }
  }

  /// Runs `work` on the task that this thread is working for, or right here if there is none.
  ///
  /// `work` need not be `Sendable`, since this thread does nothing until it has run.
  static func run<Value>(_ work: @escaping () throws -> Value) throws -> Value {
    guard let caller = current.value else { return try work() }
    let meter = Meter.current
    let progress = Monitor(Progress.sent)
    var outcome = Result<Value, any Error>.failure(ArchiveError.closedStore)
    caller.post(
      Message {
        guard progress.withLock({ $0.advance(to: .running) }) else { return }
        outcome = Result { try meter.measuring(work) }
        progress.withLock { $0 = .done }
        progress.wakeAll()
      })
    var patience = WriteLock.graceOfCurrent ?? .seconds(1)
    while true {
      let reached = caller.store.runtime.environment.wait(on: progress, upTo: patience, until: { $0 == .done }) {
        // The task's actor may be blocked in `close`, which waits for this call. So a closed store ends the wait.
        if let refusal = caller.store.admission.refusal, $0.advance(to: .withdrawn) { outcome = .failure(refusal) }
        return $0
      }
      if reached == .done || reached == .withdrawn { break }
      // It may also be blocked in a write, which waits for a lock that this thread holds.
      if reached == .sent { WriteLock.releaseIfHeld(on: caller.store.follower.engine.storage) }
      patience = .seconds(1)
    }
    return try outcome.get()
  }

  private func post(_ message: Message) {
    let waiter = mailbox.withLock { mailbox in
      if mailbox.waiter == nil { mailbox.messages.append(message) }
      return mailbox.waiter.take()
    }
    waiter?.resume(with: .success(message))
  }

  private nonisolated(nonsending) func receive(onCancel: @Sendable () -> Void) async throws -> Message {
    let waiter = Waiter<Message>()
    return try await waiter.wait(
      start: {
        let message = mailbox.withLock { mailbox in
          if mailbox.messages.isEmpty { mailbox.waiter = waiter }
          return mailbox.messages.isEmpty ? nil : mailbox.messages.removeFirst()
        }
        if let message { waiter.resume(with: .success(message)) }
      }, onCancel: onCancel)
  }
}
