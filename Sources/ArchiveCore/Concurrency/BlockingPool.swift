import StoreSupport

/// Threads for one store's blocking calls, so that these never occupy the cooperative pool.
final class BlockingPool: Sendable {
  /// Enough for concurrent writers to share commits and to fill a connection pool.
  private static var maxThreads: Int { 32 }
  private static var idleSeconds: Double { 5 }

  private typealias Job = @Sendable () -> Void

  private struct State {
    /// A slice keeps what it has dropped, so a job is taken out of its place: it holds the store.
    var jobs: ArraySlice<Job?> = []
    var threads = 0
    var busy = 0
  }

  private let state = Monitor(State())

  /// Cancellation stops work that has not begun. Work that has begun reports its real outcome.
  nonisolated(nonsending) func run<Value: Sendable>(_ work: @escaping @Sendable () throws -> Value) async throws
    -> Value
  {
    try await Waiter<Value>.wait { waiter in
      submit { waiter.claim()?.resume(with: Result(catching: work)) }
    }
  }

  private func submit(_ job: @escaping Job) {
    let needsThread = state.withLock { state in
      state.jobs.append(job)
      guard state.busy + state.jobs.count > state.threads, state.threads < Self.maxThreads else { return false }
      state.threads += 1
      return true
    }
    if needsThread { Thread.detachNewThread { self.work() } } else { state.wakeOne() }
  }

  /// False if none came in time.
  private func runNextJob() -> Bool {
    let job = state.withLock(when: { !$0.jobs.isEmpty }, orAfter: Self.idleSeconds) { state -> Job? in
      guard !state.jobs.isEmpty else { return nil }
      state.busy += 1
      defer { state.jobs.removeFirst() }
      return state.jobs[state.jobs.startIndex].take()
    }
    job?()
    return job != nil
  }

  private func work() {
    while true {
      let hasWorked = runNextJob()
      let isDone = state.withLock { state in
        if hasWorked { state.busy -= 1 }
        guard !hasWorked, state.jobs.isEmpty else { return false }
        state.threads -= 1
        return true
      }
      if isDone { return }
    }
  }
}
