import StoreSupport

extension Archives {
  /// Shuts the store down gracefully, for all copies of this value.
  ///
  /// New `async` calls throw `closed` at once. The calls already made are allowed to finish, even those still waiting
  /// for a thread, and then the store is closed. Cancelling the task does not shorten the wait.
  ///
  /// - Throws: Whatever the backend throws on closing.
  public func shutdown() async throws {
    try await store.operations.drain()
    try await onOwnThread(isCancellable: false, store.close)
  }

  /// Checks that the store answers a read in time, as a health check.
  ///
  /// The check creates nothing. Concurrent pings share one read.
  ///
  /// - Throws: A `storage` error if there is no answer within `timeout`, and the common errors listed under
  ///   ``Archives``.
  /// - Complexity: One lookup, on a new thread.
  public func ping(timeout: Duration = .seconds(5)) throws { try store.probe.ask(store, within: timeout) }

  /// Asynchronously checks that the store answers a read in time, as a health check.
  ///
  /// The check creates nothing. Concurrent pings share one read.
  ///
  /// The read gets a thread of its own, so it is not delayed by other `async` calls that are stuck.
  ///
  /// - Throws: A `storage` error if there is no answer within `timeout`, `CancellationError` if the task is cancelled
  ///   first, and the common errors listed under ``Archives``.
  /// - Complexity: One lookup, on a new thread.
  public nonisolated(nonsending) func ping(timeout: Duration = .seconds(5)) async throws {
    try await onOwnThread(isCancellable: true) { [store] in try store.probe.ask(store, within: timeout) }
  }

  /// Runs `work` on a new thread. `ping`, `shutdown` and `suspend` must work even if all storage threads are stuck.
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

/// Runs the read for `ping` on a thread of its own, so that the caller can time out.
///
/// Concurrent pings share one read, so threads do not pile up when the store hangs.
final class Probe: Sendable {
  private typealias Answer = Monitor<Result<Void, any Error>?>

  /// Where the running read will put its result, or nil if no read is running.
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
