import StoreSupport

/// The thread pool on which one store's observers read.
///
/// Beyond three threads, it grows only when the existing ones stop taking jobs. So many quick observers share a thread,
/// while a slow one delays no other.
final class ObserverThreads: Sendable {
  typealias Job = @Sendable () -> Void

  private struct State {
    /// The waiting jobs. An `ArraySlice` retains the elements that it has dropped, and a job retains its store, so each
    /// job is set to nil as it is removed.
    var jobs: ArraySlice<Job?> = []
    var takenCount = 0
    var threadCount = 0
    var idleCount = 0
    /// Whether a newly started thread is in `standBy()`, watching the queue to see whether it is needed.
    var hasStandby = false
    /// How many more threads may join without first watching the queue. Being stuck sets it to `threadCount`, so the
    /// pool doubles for as long as jobs are stuck.
    var credit = 0
  }

  private static var maxThreads: Int { 256 }

  private let environment: any Environment
  private let state = Monitor(State())

  init(environment: any Environment) { self.environment = environment }

  /// Queues jobs. Throws if the pool has no thread and cannot start one.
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
        // If other threads exist, they will run the jobs in time. If none does, drop the jobs: the caller gets an
        // error, so they must not run later.
        guard state.threadCount == 0 else { return false }
        state.jobs = []
        throw error
      }
      return false
    }
    if hasIdleThread { state.wakeOne() }
  }

  @Sendable private func serve() {
    let isNeeded = standBy()
    guard isNeeded else { return }
    while let job = nextJob() {
      // `findThread` throws only if the pool has no thread, and this one is counted.
      try? findThread()
      job()
    }
  }

  /// Watches the queue every 2 ms, until no job has been taken between two looks or the queue is empty. Returns whether
  /// this thread has joined the pool.
  private func standBy() -> Bool {
    var lastCount: Int?
    while true {
      let isNeeded: Bool? = state.withLock { state in
        let isStuck = state.takenCount == exchange(&lastCount, with: state.takenCount)
        // Three threads are always allowed: one waits for hints, one reads, and one is ready to take over the waiting.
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

  /// Waits for a job. Returns nil if none came within three seconds, which ends the thread.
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
