import ArchiveKit
import StoreWorkload

/// Plays an app that goes to sleep: it suspends a program's store a few steps from now, and resumes it later.
///
/// Throws if the program holds the write lock, or calls its backend, while it is suspended.
func suspendForAWhile(_ archives: Archives, faults: Faults, scheduler: Scheduler) throws {
  let step = scheduler.stepCount + scheduler.generator.below(40)
  scheduler.block(upTo: .milliseconds(5)) { scheduler.stepCount >= step }
  faults.hadFault = true
  defer { archives.resume() }
  try archives.suspend()
  guard faults.heldLockCount == 0 else { throw Violation("a suspended store holds the write lock") }
  let callCount = faults.backendCallCount
  scheduler.sleep(for: .milliseconds(scheduler.generator.pick([1, 1, 400])))
  guard faults.backendCallCount == callCount else { throw Violation("a suspended store has called its backend") }
}
