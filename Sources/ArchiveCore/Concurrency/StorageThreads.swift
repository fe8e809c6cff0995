import StoreSupport

/// The threads on which `async` calls block, so that they never occupy the cooperative pool. All stores share them.
///
/// Calls queue in lanes, and a lane never has more threads than are left free. So one lane gets at most half, and
/// writes that wait for a lock hold up neither reads nor other stores.
enum StorageThreads {
  /// The calls of one kind to one store.
  final class Lane: Hashable, Sendable {
    /// How many threads it leaves to the others, beyond its first.
    fileprivate let spared: Int

    init(writes: Bool) { spared = writes ? 16 : 0 }

    static func == (left: Lane, right: Lane) -> Bool { left === right }

    func hash(into hasher: inout Hasher) { hasher.combine(ObjectIdentifier(self)) }
  }

  private typealias Job = @Sendable ((any Error)?) -> Void

  private struct Queue {
    /// A slice keeps what it has dropped, so a job is taken out of its place: it holds the store.
    var jobs: ArraySlice<Job?> = []
    var running = 0
  }

  private struct State {
    var queues: [Lane: Queue] = [:]
    var threads = 0
    var busy = 0

    /// The least served of the lanes that may start a job.
    var nextLane: Lane? {
      queues.lazy.filter { !$1.jobs.isEmpty && $1.running < maxThreads - busy - ($1.running > 0 ? $0.spared : 0) }.min {
        $0.1.running < $1.1.running
      }?.key
    }

    mutating func takeJob(from lane: Lane) -> Job? {
      defer { queues[lane]?.jobs.removeFirst() }
      return queues[lane].map(\.jobs.startIndex).flatMap { queues[lane]?.jobs[$0].take() }
    }
  }

  /// A third of them are enough for concurrent writers to share commits and to fill a connection pool.
  private static var maxThreads: Int { 64 }
  private static var idleSeconds: Double { 5 }
  private static let state = Monitor(State())

  /// Cancellation stops work that has not begun or that waits. Any other work reports its real outcome.
  nonisolated(nonsending) static func run<Value>(in lane: Lane, _ work: @escaping @Sendable () throws -> Value)
    async throws -> Value
  {
    let (call, waiter) = (StoreCall(), Waiter<Value>())
    return try await waiter.wait {
      submit(to: lane) { refusal in
        waiter.resume(with: refusal.map(Result.failure) ?? Result { try call.run(abandon: waiter.cancel, work) })
      }
    } onCancel: {
      if !call.cancel() { waiter.cancel() }
    }
  }

  private static func submit(to lane: Lane, _ job: @escaping Job) {
    state.withLock { $0.queues[lane, default: Queue()].jobs.append(job) }
    dispatch()
  }

  /// Finds a thread for the next job. That thread does the same for the one after.
  private static func dispatch() {
    let needsThread: Bool? = state.withLock { state in
      guard state.nextLane != nil else { return nil }
      guard state.threads == state.busy else { return false }
      state.threads += 1
      return true
    }
    guard needsThread == true else { return needsThread == nil ? () : state.wakeOne() }
    do {
      try startThread { while runNextJob() {} }
    } catch {
      // Threads that exist will get to the jobs. Without any, the callers would wait for ever.
      let stranded = state.withLock { state -> [Job] in
        state.threads -= 1
        return state.threads > 0 ? [] : exchange(&state.queues, with: [:]).values.flatMap(\.jobs).compactMap(\.self)
      }
      for job in stranded { job(error) }
    }
  }

  /// False if none came in time, which ends the thread.
  private static func runNextJob() -> Bool {
    var job: Job?
    let lane = state.withLock(when: { $0.nextLane != nil }, orAfter: idleSeconds) { state -> Lane? in
      guard let lane = state.nextLane else {
        state.threads -= 1
        return nil
      }
      job = state.takeJob(from: lane)
      state.queues[lane]?.running += 1
      state.busy += 1
      return lane
    }
    guard let lane else { return false }
    dispatch()
    job.take()?(nil)
    state.withLock { state in
      state.busy -= 1
      state.queues[lane]?.running -= 1
      if state.queues[lane]?.running == 0, state.queues[lane]?.jobs.isEmpty == true { state.queues[lane] = nil }
    }
    return true
  }
}
