import StoreSupport

/// The threads on which `async` calls block, so that they never occupy the cooperative pool. All stores share them.
///
/// Calls queue in lanes, and a lane never has more threads than are left free. So one lane gets at most half, and
/// writes that wait for a lock hold up neither reads nor other stores.
final class StorageThreads: Sendable {
  /// The calls of one kind to one store.
  final class Lane: Sendable {
    /// How many threads it leaves to the others, beyond its first.
    fileprivate let spared: Int

    init(writes: Bool) { spared = writes ? 16 : 0 }
  }

  /// Gets an error instead of running, if no thread can be had.
  typealias Job = @Sendable ((any Error)?) -> Void

  private struct Queue {
    let lane: Lane
    /// A slice keeps what it has dropped, so a job is taken out of its place: it holds the store.
    var jobs: ArraySlice<Job?> = []
    var running = 0
  }

  private struct State {
    /// Those of the lanes that are in use.
    var queues: [Queue] = []
    var threads = 0
    var busy = 0

    /// The position of the least served of the queues that may start a job.
    var nextQueue: Int? {
      queues.indices.lazy.filter { mayStart(queues[$0]) }.min { queues[$0].running < queues[$1].running }
    }

    func position(of lane: Lane) -> Int? { queues.firstIndex { $0.lane === lane } }

    private func mayStart(_ queue: Queue) -> Bool {
      !queue.jobs.isEmpty && queue.running < maxThreads - busy - (queue.running > 0 ? queue.lane.spared : 0)
    }
  }

  /// A third of them are enough for concurrent writers to share commits and to fill a connection pool.
  private static var maxThreads: Int { 64 }

  private let environment: any Environment
  private let state = Monitor(State())

  init(environment: any Environment) { self.environment = environment }

  func submit(to lane: Lane, _ job: @escaping Job) {
    state.withLock { state in
      guard let position = state.position(of: lane) else { return state.queues.append(Queue(lane: lane, jobs: [job])) }
      state.queues[position].jobs.append(job)
    }
    dispatch()
  }

  /// Finds a thread for the next job. That thread does the same for the one after.
  private func dispatch() {
    let needsThread: Bool? = state.withLock { state in
      guard state.nextQueue != nil else { return nil }
      guard state.threads == state.busy else { return false }
      state.threads += 1
      return true
    }
    guard let needsThread else { return }
    guard needsThread else { return state.wakeOne() }
    do {
      try environment.startThread { while self.runNextJob() {} }
    } catch {
      // Threads that exist will get to the jobs. Without any, the callers would wait for ever.
      let stranded = state.withLock { state -> [Job] in
        state.threads -= 1
        return state.threads > 0 ? [] : exchange(&state.queues, with: []).flatMap(\.jobs).compactMap(\.self)
      }
      for job in stranded { job(error) }
    }
  }

  /// False if none came in time, which ends the thread.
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
