import Foundation

/// A value that is protected by a lock, with a condition variable on which threads can wait for it to change.
///
/// The lock is not recursive. On Linux the thread sanitizer recognises this lock, whereas it does not recognise
/// `Mutex`.
///
/// `@unchecked Sendable` is safe because the state is accessed only while the lock is held.
public final class Monitor<State>: @unchecked Sendable {
  @usableFromInline let condition = NSCondition()
  @usableFromInline var state: State

  /// Creates a monitor that protects `state`.
  public init(_ state: State) { self.state = state }

  /// Runs `body` with exclusive access to the state, and returns its result.
  ///
  /// Changing the state does not wake waiting threads. Call ``wakeOne()`` or ``wakeAll()`` for that.
  ///
  /// - Throws: Errors from `body` pass through.
  /// - Complexity: Blocks the thread until the lock is free.
  @inlinable @inline(__always)
  public func withLock<Result>(_ body: (inout State) throws -> Result) rethrows -> Result {
    condition.lock()
    defer { condition.unlock() }
    return try body(&state)
  }

  /// Waits until the state meets a condition or a time limit passes, and then runs `body` with exclusive access to it.
  ///
  /// The lock is released during the wait. It is held from the last call of `isReady` until `body` returns, so the
  /// state cannot change in between.
  ///
  /// - Parameters:
  ///   - isReady: The condition. It is checked at once, and again each time that the thread is woken.
  ///   - seconds: The longest time to wait, or nil for no limit. When the time is up, `body` runs even if the condition
  ///     is not met.
  ///   - body: The work to do under the lock.
  /// - Throws: Errors from `body` pass through.
  /// - Complexity: Blocks the thread for the whole wait. Cancelling a task does not end the wait.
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

  /// Wakes one waiting thread, if there is any, so that it checks its condition again.
  public func wakeOne() { condition.signal() }

  /// Wakes all waiting threads, so that they check their conditions again.
  public func wakeAll() { condition.broadcast() }
}
