import StoreSupport

/// Lets the `async` updates of one key go one at a time, without a thread each, which spares quadratically many retries.
///
/// Correctness never depends on it.
final class TaskQueues: Sendable {
  private let queues = Monitor<[String: ArraySlice<Waiter<Void>>]>([:])

  nonisolated(nonsending) func inOrder<Result>(
    on key: String, _ body: nonisolated(nonsending) () async throws -> Result
  )
    async throws -> Result
  {
    let waiter = Waiter<Void>()
    try await waiter.wait(
      start: {
        let isFirst = queues.withLock { queues in
          defer { queues[key, default: []].append(waiter) }
          return queues[key] == nil
        }
        if isFirst { resumeNext(on: key) }
      }, onCancel: waiter.cancel)
    defer { resumeNext(on: key) }
    return try await body()
  }

  /// Resumes the next task that still waits.
  private func resumeNext(on key: String) {
    while let waiter = queues.withLock({ queues in
      let next = queues[key]?.popFirst()
      if next == nil { queues[key] = nil }
      return next
    }), !waiter.resume(with: .success(())) {}
  }
}
