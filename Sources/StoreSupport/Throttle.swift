import Dispatch
import Synchronization

/// Limits how often a check runs, by default to once a millisecond.
///
/// Use it where a fast read would otherwise spend most of its time on system calls that look for outside changes, such
/// as a replaced file. The price is that such a change can go unnoticed for one interval.
public final class Throttle: Sendable {
  /// When the next check is due, in nanoseconds of system uptime.
  private let nextCheck = Atomic<UInt64>(0)
  private let interval: UInt64

  /// Creates a throttle with the given interval between checks. The first check is due at once.
  public init(milliseconds: UInt32 = 1) { interval = UInt64(milliseconds) * 1_000_000 }

  /// Runs `check`, unless a successful check began less than one interval ago.
  ///
  /// Threads that find a check due at the same time may each run it.
  ///
  /// - Throws: Errors from `check` pass through. A check that throws does not count, so the next call runs it again.
  /// - Complexity: One reading of the clock, and the cost of `check` if it is due.
  @inline(__always)
  public func check(_ check: () throws -> Void) rethrows {
    let now = DispatchTime.now().uptimeNanoseconds
    guard now >= nextCheck.load(ordering: .relaxed) else { return }
    try check()
    nextCheck.store(now + interval, ordering: .relaxed)
  }
}
