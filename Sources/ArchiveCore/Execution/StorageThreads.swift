import StoreSupport

/// The pool of "storage threads", on which `async` calls do their blocking work so that they never block Swift's
/// cooperative pool. All stores share it.
///
/// Calls queue in lanes: each store has one for reads and one for writes. A lane may take another thread only while it
/// has fewer than remain free, so no lane gets more than half. Writes that wait for a lock therefore hold up neither
/// reads nor other stores.
final class StorageThreads: Sendable {
  /// Identifies one queue: the reads, or the writes, of one store.
  final class Lane: Sendable {
    /// How many more threads must remain free before the lane may take any thread but its first.
    fileprivate let reservedThreads: Int

    init(writes: Bool) { reservedThreads = writes ? 16 : 0 }
  }

  /// A unit of work. It is called with nil to run, or with an error if no thread could be started for it.
  typealias Job = @Sendable ((any Error)?) -> Void

  private struct Queue {
    let lane: Lane
    /// The waiting jobs. An `ArraySlice` retains the elements that it has dropped, and a job retains its store, so each
    /// job is set to nil as it is removed.
    var jobs: ArraySlice<Job?> = []
    var running = 0
  }

  private struct State {
    /// The queues of the lanes that have waiting or running jobs.
    var queues: [Queue] = []
    var threads = 0
    var busy = 0

    /// The index of the queue with the fewest running jobs, among those that may start one.
    var nextQueue: Int? {
      queues.indices.lazy.filter { mayStart(queues[$0]) }.min { queues[$0].running < queues[$1].running }
    }

    func position(of lane: Lane) -> Int? { queues.firstIndex { $0.lane === lane } }

    private func mayStart(_ queue: Queue) -> Bool {
      !queue.jobs.isEmpty && queue.running < maxThreads - busy - (queue.running > 0 ? queue.lane.reservedThreads : 0)
    }
  }

  /// The size limit of the pool. A third of it is enough for concurrent writers to share commits and to fill a
  /// connection pool.
  private static var maxThreads: Int { 64 }

  private let environment: any Environment
  private let state = Monitor(State())

  init(environment: any Environment) { self.environment = environment }

  func submit(to lane: Lane, _ job: @escaping Job) {
    state.withLock { state in
      guard let position = state.position(of: lane) else {
        state.queues.append(Queue(lane: lane, jobs: [job]))
        return
      }
      state.queues[position].jobs.append(job)
    }
    dispatch()
  }

  /// Wakes or starts a thread for the next job. That thread calls this again for the job after it.
  private func dispatch() {
    let needsThread: Bool? = state.withLock { state in
      guard state.nextQueue != nil else { return nil }
      guard state.threads == state.busy else { return false }
      state.threads += 1
      return true
    }
    guard let needsThread else { return }
    guard needsThread else {
      state.wakeOne()
      return
    }
    do {
      try environment.startThread { while self.runNextJob() {} }
    } catch {
      // If other threads exist, they will run the jobs in time. If none does, fail the jobs, or their callers would
      // wait for ever.
      let stranded = state.withLock { state -> [Job] in
        state.threads -= 1
        return state.threads > 0 ? [] : exchange(&state.queues, with: []).flatMap(\.jobs).compactMap(\.self)
      }
      for job in stranded { job(error) }
    }
  }

  /// Waits for a job and runs it. Returns false if none came within five seconds, which ends the thread.
  private func runNextJob() -> Bool {
    var job: Job?
    let lane = environment.wait(on: state, upTo: .seconds(5), until: { $0.nextQueue != nil }) { state -> Lane? in
      guard let position = state.nextQueue else {
        state.threads -= 1
        return nil
      }
      job = state.queues[position].jobs[state.queues[position].jobs.startIndex].take()
      state.queues[position].jobs.removeFirst()
      state.queues[position].running += 1
      state.busy += 1
      return state.queues[position].lane
    }
    guard let lane else { return false }
    dispatch()
    job.take()?(nil)
    state.withLock { state in
      state.busy -= 1
      if let position = state.position(of: lane) { state.queues[position].running -= 1 }
      state.queues.removeAll { $0.running == 0 && $0.jobs.isEmpty }
    }
    return true
  }
}
