/// Limits how often an `ObservedQuery` updates its view.
///
/// A single write shows at once. During a burst of writes, the pause between updates doubles from 16 ms up to 256 ms,
/// so that each update covers more writes.
package struct UpdateThrottle {
  private var pause = Duration.zero
  private var endOfPause = Duration.zero

  private static var shortestPause: Duration { .milliseconds(16) }
  private static var longestPause: Duration { .milliseconds(256) }

  package init() {}

  /// How long to wait before the next update, given the uptimes at which the last one began and ended.
  package mutating func pause(afterUpdateFrom start: Duration, to end: Duration) -> Duration {
    let isInBurst = start - endOfPause < .milliseconds(50)
    pause = isInBurst ? min(max(pause * 2, Self.shortestPause), Self.longestPause) : Self.shortestPause
    endOfPause = end + pause
    return pause
  }
}
