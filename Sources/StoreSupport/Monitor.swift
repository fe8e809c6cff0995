import Foundation

/// State under a lock, with a way to wait until it changes. Unlike a `Mutex`, the thread sanitizer knows it on Linux.
///
/// `@unchecked Sendable` is safe because the state is reached only while the lock is held.
public final class Monitor<State>: @unchecked Sendable {
  @usableFromInline let condition = NSCondition()
  @usableFromInline var state: State

  /// Creates a monitor.
  public init(_ state: State) { self.state = state }

  /// Runs `body` under the lock.
  @inlinable @inline(__always)
  public func withLock<Result>(_ body: (inout State) throws -> Result) rethrows -> Result {
    condition.lock()
    defer { condition.unlock() }
    return try body(&state)
  }

  /// Asks `isReady` now and after each ``wakeAll()``, and runs `body` without letting go of the lock in between.
  ///
  /// With `seconds`, `body` also runs when that time is up.
  @inlinable @inline(__always)
  public func withLock<Result>(
    when isReady: (State) -> Bool, orAfter seconds: Double? = nil, _ body: (inout State) throws -> Result
  ) rethrows -> Result {
    condition.lock()
    defer { condition.unlock() }
    if let seconds, !isReady(state) {
      let deadline = Date(timeIntervalSinceNow: seconds)
      while condition.wait(until: deadline), !isReady(state) {}
    }
    while seconds == nil, !isReady(state) { condition.wait() }
    return try body(&state)
  }

  /// Lets one waiting thread look at the state again.
  public func wakeOne() { condition.signal() }

  /// Lets all waiting threads look at the state again.
  public func wakeAll() { condition.broadcast() }
}
