extension ObserverScheduler {
  /// Waits until what a run has read no longer holds, and then gives the result of `start`. Without a run, it does so at once.
  ///
  /// `start` runs on one of the scheduler's threads. It gets a closure that makes the next `lastRun` of all that is read
  /// from then on. The result is nil if the wait ended otherwise: at the limit, by cancellation, or as the store was closed.
  nonisolated(nonsending) func waitForChange<Value>(
    after lastRun: Watch.LastRun?, within limit: Duration? = nil,
    start: @escaping @Sendable (_ measured: @escaping Watch.Measure) throws -> Value
  ) async throws -> Value? {
    let waiter = Waiter<Value?>()
    let watch = Watch(lastRun: lastRun) { measured in
      waiter.resume(with: .success(try start(measured)))
    } end: { error in
      let failure = (error as? ArchiveError)?.kind == .closed ? nil : error
      waiter.resume(with: failure.map(Result.failure) ?? .success(nil))
    }
    var id: Int?
    defer { if let id { remove(id) } }
    do {
      return try await waiter.wait(start: { id = add(watch, endingAfter: limit) }, onCancel: waiter.cancel)
    } catch is CancellationError {
      return nil
    }
  }

  /// The same for an observer that reads on its own task. It gives that closure, and throws if the wait ended otherwise.
  nonisolated(nonsending) func waitToRead(after lastRun: Watch.LastRun?) async throws -> Watch.Measure {
    if let measured = try await waitForChange(after: lastRun, start: { measured in measured }) { return measured }
    try Task.checkCancellation()
    throw ArchiveError.closedStore
  }
}
