import StoreSupport

extension Archives {
  /// Refuses new `async` calls, lets all calls that were made finish, even those still queued, and closes the store.
  ///
  /// Cancellation does not cut it short.
  public func shutdown() async throws {
    try await store.operations.drain()
    try await onOwnThread(isCancellable: false, store.close)
  }

  /// Reads from the store, and throws if that fails or takes longer than `timeout`. It creates nothing.
  public func ping(timeout: Duration = .seconds(5)) throws { try store.probe.ask(store, within: timeout) }

  /// Reads from the store, and throws if that fails or takes longer than `timeout`. It creates nothing.
  public nonisolated(nonsending) func ping(timeout: Duration = .seconds(5)) async throws {
    try await onOwnThread(isCancellable: true) { [store] in try store.probe.ask(store, within: timeout) }
  }

  /// The storage threads may all be stuck, which is just what these calls have to get past.
  nonisolated(nonsending) func onOwnThread(isCancellable: Bool, _ work: @escaping @Sendable () throws -> Void)
    async throws
  {
    let waiter = Waiter<Void>()
    try await waiter.wait {
      do {
        try store.runtime.environment.startThread { waiter.resume(with: Result(catching: work)) }
      } catch {
        waiter.resume(with: .failure(error))
      }
    } onCancel: {
      if isCancellable { waiter.cancel() }
    }
  }
}

/// One read at a time, on a thread of its own. Pings share it, so those of a store that hangs do not pile up.
final class Probe: Sendable {
  private typealias Answer = Monitor<Result<Void, any Error>?>

  /// That of the read that is running.
  private let pending = Monitor<Answer?>(nil)

  func ask(_ store: StoreHandle, within timeout: Duration) throws {
    let environment = store.runtime.environment
    let answer = try pending.withLock { pending in
      if let pending { return pending }
      let answer = Answer(nil)
      try environment.startThread { self.read(from: store, into: answer) }
      pending = answer
      return answer
    }
    let limit = min(timeout, .seconds(86_400))
    guard let result = environment.wait(on: answer, upTo: limit, until: { $0 != nil }, then: { $0 }) else {
      throw ArchiveError(.storage, "the store did not answer within \(timeout)")
    }
    try result.get()
  }

  private func read(from store: StoreHandle, into answer: Answer) {
    let result = Result { try store.admitting { try $0.ping() } }
    pending.withLock { $0 = nil }
    answer.withLock { $0 = result }
    answer.wakeAll()
  }
}
