import StoreSupport

/// Threads for one store's blocking calls, so that these never occupy the cooperative pool.
final class BlockingPool: Sendable {
  /// Enough for concurrent writers to share commits and to fill a connection pool.
  private static var maxThreads: Int { 32 }
  private static var idleSeconds: Double { 5 }

  private struct State {
    var jobs: ArraySlice<@Sendable () -> Void> = []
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

  private func submit(_ job: @escaping @Sendable () -> Void) {
    let needsThread = state.withLock { state in
      state.jobs.append(job)
      guard state.busy + state.jobs.count > state.threads, state.threads < Self.maxThreads else { return false }
      state.threads += 1
      return true
    }
    if needsThread { Thread.detachNewThread { self.work() } } else { state.wakeOne() }
  }

  private func work() {
    while true {
      let job = state.wait(seconds: Self.idleSeconds) { state in
        let job = state.jobs.popFirst()
        if job != nil { state.busy += 1 }
        return job
      }
      job?()
      let isDone = state.withLock { state in
        if job != nil { state.busy -= 1 }
        guard job == nil, state.jobs.isEmpty else { return false }
        state.threads -= 1
        return true
      }
      if isDone { return }
    }
  }
}
