import StoreSupport

/// Runs the `async` updates of each key one at a time, suspending the others without using a thread.
///
/// Without this, the number of retries would grow with the square of the number of concurrent updates. It is only an
/// optimisation: each commit still checks what its update has read.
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

  /// Resumes the next task in a key's queue, skipping cancelled ones. Removes the queue if it is empty.
  private func resumeNext(on key: String) {
    while let waiter = queues.withLock({ queues in
      let next = queues[key]?.popFirst()
      if next == nil { queues[key] = nil }
      return next
    }) {
      let didResume = waiter.resume(with: .success(()))
      if didResume { return }
    }
  }
}
