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

  /// Asks `isReady` now and after each wake-up, and runs `body` without letting go of the lock in between.
  @inline(__always)
  package func withLock<Result>(when isReady: (State) -> Bool, _ body: (inout State) throws -> Result) rethrows
    -> Result
  {
    condition.lock()
    defer { condition.unlock() }
    while !isReady(state) { condition.wait() }
    return try body(&state)
  }

  /// The same, but `body` also runs when the time is up.
  package func withLock<Result>(
    when isReady: (State) -> Bool, orAfter seconds: Double, _ body: (inout State) throws -> Result
  ) rethrows -> Result {
    condition.lock()
    defer { condition.unlock() }
    if !isReady(state) {
      let deadline = Date(timeIntervalSinceNow: seconds)
      while condition.wait(until: deadline), !isReady(state) {}
    }
    return try body(&state)
  }

  package func wakeOne() { condition.signal() }

  package func wakeAll() { condition.broadcast() }
}
