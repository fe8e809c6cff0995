import ArchiveCore
import StoreSupport

/// An executor that queues the jobs of one task, so that the thread which waits for the task can run them.
private final class Executor: TaskExecutor {
  let state = Monitor<(jobs: [UnownedJob], outcome: Result<[Answer], any Error>?)>(([], nil))

  func enqueue(_ job: consuming ExecutorJob) {
    let job = UnownedJob(job)
    state.withLock { $0.jobs.append(job) }
    state.wakeAll()
  }
}

extension Environment {
  /// Runs an `async` call on this thread, and blocks until it ends.
  ///
  /// The call needs no thread of the cooperative pool, so the simulator's scheduler controls it like any other call.
  package func blocking(_ call: @escaping @Sendable () async throws -> [Answer]) throws -> [Answer] {
    let executor = Executor()
    Task(executorPreference: executor) {
      let outcome: Result<[Answer], any Error>
      do { outcome = .success(try await call()) } catch { outcome = .failure(error) }
      executor.state.withLock { $0.outcome = outcome }
    }
    while true {
      if let outcome = executor.state.withLock({ $0.outcome }) { return try outcome.get() }
      let job = wait(on: executor.state, upTo: nil, until: { !$0.jobs.isEmpty }) { $0.jobs.removeFirst() }
      job.runSynchronously(on: executor.asUnownedTaskExecutor())
    }
  }
}
