import Foundation

/// Lets one thread sleep until another thread wakes it, a descriptor becomes readable, or some time has passed.
package protocol Waker: AnyObject, Sendable {
  /// Ends the current wait. If no thread is waiting, the next wait ends at once.
  func wake()

  /// Waits for ``wake()``, for `descriptor` or until the time is up. Returns whether `descriptor` is readable.
  func wait(orFor descriptor: Int32?, upTo limit: Duration) -> Bool
}

/// A waker that writes a byte to a pipe, so that one `poll` can wait for it and for another descriptor.
package final class PipeWaker: Waker {
  private let ends: [Int32]

  package init() throws {
    var ends: [Int32] = [0, 0]
    try systemCall("create a pipe") { pipe(&ends) }
    self.ends = ends
    for end in ends {
      try systemCall("configure a pipe") { fcntl(end, F_SETFD, FD_CLOEXEC) | fcntl(end, F_SETFL, O_NONBLOCK) }
    }
  }

  deinit { for end in ends { close(end) } }

  /// The pipe's reading end, which is readable from a call of ``wake()`` until the next wait.
  package var descriptor: Int32 { ends[0] }

  /// Writes a byte to the pipe. That fails only if the pipe is full, and then the waiting thread wakes anyway.
  package func wake() { _ = write(ends[1], "!", 1) }

  package func wait(orFor descriptor: Int32?, upTo limit: Duration) -> Bool {
    var watched = [ends[0], descriptor ?? -1].map { pollfd(fd: $0, events: Int16(POLLIN), revents: 0) }
    let milliseconds = (min(max(limit, .zero), .seconds(3600)) / .milliseconds(1)).rounded(.up)
    guard poll(&watched, 2, Int32(milliseconds)) > 0 else { return false }
    // Empty the pipe, so that the wake-ups so far do not end the next wait too.
    var bytes = [UInt8](repeating: 0, count: 256)
    while watched[0].revents != 0, read(ends[0], &bytes, bytes.count) == bytes.count {}
    return watched[1].revents != 0
  }
}
