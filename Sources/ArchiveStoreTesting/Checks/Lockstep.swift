import Synchronization

/// A spinning barrier that keeps threads at the same step, and tells whether their calls have overlapped.
final class Lockstep: Sendable {
  private let threadCount: Int
  private let arrivalCount = Atomic(0)
  private let busyCount = Atomic(0)
  private let hasEnded = Atomic(false)

  init(threadCount: Int) { self.threadCount = threadCount }

  var isRunning: Bool { !hasEnded.load(ordering: .sequentiallyConsistent) }

  /// Waits until all threads have arrived at `step`, which counts from 1. Returns false once any thread has left.
  @discardableResult
  func arrive(at step: Int) -> Bool {
    arrivalCount.add(1, ordering: .sequentiallyConsistent)
    // Spin instead of sleeping, since waking a thread takes longer than a fast store's whole write.
    while arrivalCount.load(ordering: .sequentiallyConsistent) < threadCount * step, isRunning { sched_yield() }
    return isRunning
  }

  /// Makes a call, and tells whether another thread was inside one too.
  func run<Value>(_ call: () throws -> Value) rethrows -> (value: Value, hadOverlap: Bool) {
    let wasBusy = busyCount.add(1, ordering: .sequentiallyConsistent).oldValue > 0
    defer { busyCount.subtract(1, ordering: .sequentiallyConsistent) }
    let value = try call()
    return (value, wasBusy || busyCount.load(ordering: .sequentiallyConsistent) > 1)
  }

  /// Releases all threads from the barrier for good.
  func leave() { hasEnded.store(true, ordering: .sequentiallyConsistent) }
}
