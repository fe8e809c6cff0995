extension ObserverScheduler {
  /// Waits until the data that `lastRun` read has changed, and then returns the result of `start`. If `lastRun` is nil,
  /// `start` runs at once.
  ///
  /// `start` runs on one of the scheduler's threads. It gets a closure that turns the reads made from then on into the
  /// next `lastRun`. The result is nil if `limit` passed, the task was cancelled or the store was closed.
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

  /// Waits like `waitForChange`, for an observer that reads on its own task, and returns the closure that makes the
  /// next `lastRun`. Throws if the task was cancelled or the store was closed.
  nonisolated(nonsending) func waitToRead(after lastRun: Watch.LastRun?) async throws -> Watch.Measure {
    if let measured = try await waitForChange(after: lastRun, start: { measured in measured }) { return measured }
    try Task.checkCancellation()
    throw ArchiveError.closedStore
  }
}
