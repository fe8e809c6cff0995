import Foundation
import Plist

/// Starts a detached thread that runs `body`. Unlike `Thread`, this throws if the system cannot create the thread.
package func startThread(_ body: @escaping @Sendable () -> Void) throws {
  final class Start {
    let body: () -> Void
    init(_ body: @escaping () -> Void) { self.body = body }
  }
  var attributes = pthread_attr_t()
  pthread_attr_init(&attributes)
  defer { pthread_attr_destroy(&attributes) }
  pthread_attr_setdetachstate(&attributes, Int32(PTHREAD_CREATE_DETACHED))
  // Models are decoded recursively on these threads too, so they get 8 MiB of stack, like a main thread.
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
      // The pointer is optional on Linux, and not on Apple's platforms.
      let context: UnsafeMutableRawPointer? = context
      if let context { Unmanaged<Start>.fromOpaque(context).takeRetainedValue().body() }
      return nil
    }, start.toOpaque())
  guard code != 0 else { return }
  start.release()
  var error = ArchiveError(errno: code, while: "start a thread")
  error.remedy = "Raise the limit on processes or memory."
  throw error
}

/// A thread-local variable that refers to an object while a closure runs.
///
/// Unlike a task-local value, it is not inherited by tasks that the closure starts. Its pthread key is never freed, so
/// keep each instance in a static property.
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
