import StoreSupport

/// The threads on which one store's observers read. Beyond a few, one starts only when the others make no headway, so many
/// quick observers share a thread, and a slow one holds up nobody.
final class ObserverThreads: Sendable {
  typealias Job = @Sendable () -> Void

  private struct State {
    /// A slice keeps what it has dropped, so a job is taken out of its place: it holds the store.
    var jobs: ArraySlice<Job?> = []
    var takenCount = 0
    var threadCount = 0
    var idleCount = 0
    /// Whether a new thread is looking on, to see if it is needed.
    var hasStandby = false
    /// How many more threads may start without looking on. So their number doubles while the jobs are stuck.
    var credit = 0
  }

  private static var maxThreads: Int { 256 }

  private let environment: any Environment
  private let state = Monitor(State())

  init(environment: any Environment) { self.environment = environment }

  /// Throws if there is no thread, and none can be started.
  func submit(_ jobs: [Job]) throws {
    guard !jobs.isEmpty else { return }
    state.withLock { $0.jobs += jobs }
    try findThread()
  }

  private func findThread() throws {
    let hasIdleThread = try state.withLock { state in
      guard !state.jobs.isEmpty else { return false }
      guard state.idleCount == 0, !state.hasStandby, state.threadCount < Self.maxThreads else {
        return state.idleCount > 0
      }
      do {
        try environment.startThread(serve)
        state.hasStandby = true
      } catch {
        // The threads that exist will get to the jobs. Without any, the jobs must not run at some later time.
        guard state.threadCount == 0 else { return false }
        state.jobs = []
        throw error
      }
      return false
    }
    if hasIdleThread { state.wakeOne() }
  }

  @Sendable private func serve() {
    guard standBy() else { return }
    while let job = nextJob() {
      // With this thread counted, that cannot throw.
      try? findThread()
      job()
    }
  }

  /// Returns whether this thread is needed.
  private func standBy() -> Bool {
    var lastCount: Int?
    while true {
      let isNeeded: Bool? = state.withLock { state in
        let isStuck = state.takenCount == exchange(&lastCount, with: state.takenCount)
        // One thread waits for hints, one reads, and one is ready to take over the waiting.
        let isNeeded = state.threadCount < 3 || (isStuck || state.credit > 0) && !state.jobs.isEmpty
        state.credit = state.jobs.isEmpty ? 0 : isStuck ? state.threadCount : max(state.credit - 1, 0)
        guard isNeeded || state.jobs.isEmpty else { return nil }
        state.hasStandby = false
        if isNeeded { state.threadCount += 1 }
        return isNeeded
      }
      if let isNeeded { return isNeeded }
      environment.sleep(for: .milliseconds(2))
    }
  }

  /// Nil if none came in time, which ends the thread.
  private func nextJob() -> Job? {
    state.withLock { $0.idleCount += 1 }
    return environment.wait(on: state, upTo: .seconds(3), until: { !$0.jobs.isEmpty }) { state in
      state.idleCount -= 1
      guard !state.jobs.isEmpty else {
        state.threadCount -= 1
        return nil
      }
      state.takenCount += 1
      defer { state.jobs.removeFirst() }
      return state.jobs[state.jobs.startIndex].take()
    }
  }
}
