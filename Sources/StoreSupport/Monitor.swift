import Foundation

/// State under a lock, with a way to wait until it changes.
///
/// `@unchecked Sendable` is safe because the state is reached only while the lock is held.
package final class Monitor<State>: @unchecked Sendable {
  private let condition = NSCondition()
  private var state: State

  package init(_ state: State) { self.state = state }

  @inline(__always)
  package func withLock<Result>(_ body: (inout State) throws -> Result) rethrows -> Result {
    condition.lock()
    defer { condition.unlock() }
    return try body(&state)
  }

  /// Runs `attempt` now and after each wake-up, until it gives a result.
  @inline(__always)
  package func wait<Result>(for attempt: (inout State) throws -> Result?) rethrows -> Result {
    condition.lock()
    defer { condition.unlock() }
    while true {
      if let result = try attempt(&state) { return result }
      condition.wait()
    }
  }

  /// Nil if the time runs out first.
  package func wait<Result>(seconds: Double, for attempt: (inout State) throws -> Result?) rethrows -> Result? {
    condition.lock()
    defer { condition.unlock() }
    if let result = try attempt(&state) { return result }
    let deadline = Date(timeIntervalSinceNow: seconds)
    while true {
      let isInTime = condition.wait(until: deadline)
      if let result = try attempt(&state) { return result }
      guard isInTime else { return nil }
    }
  }

  package func wakeOne() { condition.signal() }

  package func wakeAll() { condition.broadcast() }
}
