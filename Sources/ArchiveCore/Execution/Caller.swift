import StoreSupport

/// Represents an `async` task that is waiting for a storage thread, and lets that thread send work back to the task.
///
/// Code that touches a model, such as decoding a value for an index, must run on the task, since the model may be
/// isolated to the task's actor. The storage thread posts such work to the task's mailbox, and blocks until it has run.
final class Caller: Sendable {
  /// Work for the task. `@unchecked Sendable` is safe because the sender does not use anything that the closure touches
  /// until the closure has run.
  private struct Message: @unchecked Sendable {
    /// Runs on the task.
    let handle: () -> Void
  }

  /// The state of one message. Both the task and the storage thread may try to move it on from `sent`.
  private enum Progress {
    case sent, running, done, withdrawn

    /// Moves from `sent` to `next`. Returns false if the other thread has already changed the state.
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

  /// Runs `work` on a storage thread and awaits its result. With `runsModelCode`, the task meanwhile executes the
  /// closures that `work` passes to ``run(_:)``.
  ///
  /// Cancellation takes effect if the work has not started, is waiting for a lock, or checks for it between steps.
  /// Otherwise the call reports the work's real outcome.
  nonisolated(nonsending) static func offload<Value>(
    to lane: StorageThreads.Lane, of store: StoreHandle, runsModelCode: Bool,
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
      if let refusal {
        finish(with: .failure(refusal))
        return
      }
      finish(
        with: Result { try call.run(abandon: abandon) { try runsModelCode ? current.withValue(caller, work) : work() } }
      )
    }
    while true {
      let message = try await caller.receive {
        let hasBegun = call.cancel()
        if !hasBegun { abandon() }
      }
      message.handle()
      if let result = outcome.withLock({ $0 }) { return try result.get() }
    }
  }

  /// Runs `work` on the task that this thread is working for, or directly if there is no such task.
  ///
  /// `work` need not be `Sendable`, since this thread blocks until it has run.
  static func run<Value>(_ work: @escaping () throws -> Value) throws -> Value {
    guard let caller = current.value else { return try work() }
    let meter = Meter.current
    let progress = Monitor(Progress.sent)
    var outcome = Result<Value, any Error>.failure(ArchiveError.closedStore)
    caller.post(
      Message {
        let mayRun = progress.withLock { $0.advance(to: .running) }
        guard mayRun else { return }
        outcome = Result { try meter.measuring(work) }
        progress.withLock { $0 = .done }
        progress.wakeAll()
      })
    var timeout = WriteLock.graceOfCurrent ?? .seconds(1)
    while true {
      let reached = caller.store.runtime.environment.wait(on: progress, upTo: timeout, until: { $0 == .done }) {
        // The task's actor may be blocked in `close` or `suspend`, which wait for this call. To avoid that deadlock,
        // withdraw the message once the store refuses calls.
        guard let refusal = caller.store.admission.refusal else { return $0 }
        let isWithdrawn = $0.advance(to: .withdrawn)
        if isWithdrawn { outcome = .failure(refusal) }
        return $0
      }
      if reached == .done || reached == .withdrawn { break }
      // The actor may also be blocked in a write that waits for this thread's write lock, so release the lock.
      if reached == .sent { WriteLock.releaseIfHeld(on: caller.store.follower.engine.storage) }
      timeout = .seconds(1)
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
