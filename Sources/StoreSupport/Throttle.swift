import Dispatch
import Synchronization

/// Spares a fast read the system calls that look for changes made from outside, such as a replaced file.
public final class Throttle: Sendable {
  /// In nanoseconds of the system's uptime.
  private let nextCheck = Atomic<UInt64>(0)
  private let interval: UInt64

  /// Creates a throttle whose first check is due at once.
  public init(milliseconds: UInt32 = 1) { interval = UInt64(milliseconds) * 1_000_000 }

  /// Runs `check`, unless one has passed within the interval. A check that throws is due again at once.
  @inline(__always)
  public func check(_ check: () throws -> Void) rethrows {
    let now = DispatchTime.now().uptimeNanoseconds
    guard now >= nextCheck.load(ordering: .relaxed) else { return }
    try check()
    nextCheck.store(now + interval, ordering: .relaxed)
  }
}
