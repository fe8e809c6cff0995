import StoreSupport

extension Archives {
  /// Refuses new `async` calls, lets all calls that were made finish, even those still queued, and closes the store.
  ///
  /// Cancellation does not cut it short.
  public func shutdown() async throws {
    try await Task.detached { [store] in
      try await store.operations.drain()
      try await StorageThreads.run(in: store.readLane, store.close)
    }.value
  }

  /// Reads from the store, and throws if that fails or takes longer than `timeout`. It creates nothing.
  public func ping(timeout: Duration = .seconds(5)) throws {
    let answer = Monitor<Result<Void, any Error>?>(nil)
    store.probe.ask(store, within: timeout) { result in
      answer.withLock { $0 = result }
      answer.wakeAll()
    }
    try answer.withLock(when: { $0 != nil }) { $0 }?.get()
  }

  /// Reads from the store, and throws if that fails or takes longer than `timeout`. It creates nothing.
  public nonisolated(nonsending) func ping(timeout: Duration = .seconds(5)) async throws {
    let waiter = Waiter<Void>()
    try await waiter.wait(
      start: { store.probe.ask(store, within: timeout) { waiter.resume(with: $0) } }, onCancel: waiter.cancel)
  }
}

/// One read at a time, on a thread of its own. Pings share it, so those of a store that hangs do not pile up.
final class Probe: Sendable {
  typealias Reply = @Sendable (Result<Void, any Error>) -> Void

  /// Nil while no read is running.
  private let askers = Monitor<[UUID: Reply]?>(nil)

  func ask(_ store: GuardedStore, within timeout: Duration, reply: @escaping Reply) {
    let id = UUID()
    let isFirst = askers.withLock { askers in
      defer { askers = (askers ?? [:]).merging([id: reply]) { $1 } }
      return askers == nil
    }
    DispatchQueue.global().asyncAfter(deadline: .now() + min(timeout, .seconds(86_400)) / .seconds(1)) {
      self.askers.withLock { $0?.removeValue(forKey: id) }?(
        .failure(ArchiveError(.storage, "the store did not answer within \(timeout)")))
    }
    guard isFirst else { return }
    do {
      try startThread { self.answer(Result { try store.admitting { _ = try store.records.store.contains("ping") } }) }
    } catch {
      answer(.failure(error))
    }
  }

  private func answer(_ result: Result<Void, any Error>) {
    for reply in (askers.withLock { $0.take() } ?? [:]).values { reply(result) }
  }
}
