import Foundation
import Plist

/// Starts a thread. Unlike `Thread`, this tells when the system refuses.
package func startThread(_ body: @escaping @Sendable () -> Void) throws {
  final class Start {
    let body: () -> Void
    init(_ body: @escaping () -> Void) { self.body = body }
  }
  var attributes = pthread_attr_t()
  pthread_attr_init(&attributes)
  defer { pthread_attr_destroy(&attributes) }
  pthread_attr_setdetachstate(&attributes, Int32(PTHREAD_CREATE_DETACHED))
  // Models are decoded on these threads too, so they get the stack of a main thread.
  pthread_attr_setstacksize(&attributes, 8 << 20)
  #if canImport(Darwin)
    var thread: pthread_t?
  #else
    var thread = pthread_t()
  #endif
  let start = Unmanaged.passRetained(Start(body))
  let code = pthread_create(
    &thread, &attributes,
    { context in
      UnsafeRawPointer(context).map { Unmanaged<Start>.fromOpaque($0).takeRetainedValue() }?.body()
      return nil
    }, start.toOpaque())
  guard code != 0 else { return }
  start.release()
  var error = ArchiveError(errno: code, while: "start a thread")
  error.remedy = "Raise the limit on processes or memory."
  throw error
}

/// An object that a thread has for the length of a closure. Unlike a task-local value, no task inherits it.
package struct ThreadLocal<Value: AnyObject>: Sendable {
  private var key = pthread_key_t()

  package init() { precondition(pthread_key_create(&key, nil) == 0, "Out of thread-specific keys") }

  package var value: Value? {
    guard let pointer = pthread_getspecific(key) else { return nil }
    return Unmanaged<Value>.fromOpaque(pointer).takeUnretainedValue()
  }

  package func withValue<Result>(_ value: Value, _ body: () throws -> Result) rethrows -> Result {
    let outer = pthread_getspecific(key)
    pthread_setspecific(key, Unmanaged.passUnretained(value).toOpaque())
    defer { withExtendedLifetime(value) { _ = pthread_setspecific(key, outer) } }
    return try body()
  }
}

/// Wakes one thread that may be waiting for a descriptor too.
package protocol Waker: AnyObject, Sendable {
  func wake()

  /// Waits for a ring, for `descriptor` or until the time is up. Returns whether `descriptor` has something to read.
  func wait(orFor descriptor: Int32?, upTo limit: Duration) -> Bool
}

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

  /// A full pipe is ringing already.
  package func wake() { _ = write(ends[1], "!", 1) }

  package func wait(orFor descriptor: Int32?, upTo limit: Duration) -> Bool {
    var watched = [ends[0], descriptor ?? -1].map { pollfd(fd: $0, events: Int16(POLLIN), revents: 0) }
    let milliseconds = (min(max(limit, .zero), .seconds(3600)) / .milliseconds(1)).rounded(.up)
    guard poll(&watched, 2, Int32(milliseconds)) > 0 else { return false }
    var rings = [UInt8](repeating: 0, count: 256)
    while watched[0].revents != 0, read(ends[0], &rings, rings.count) == rings.count {}
    return watched[1].revents != 0
  }
}
