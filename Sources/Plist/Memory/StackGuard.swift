import Foundation

#if os(Linux)
  /// This function is declared by hand because Swift's Glibc module omits it, and a C module map would be one that
  /// every client has to find.
  @_silgen_name("pthread_getattr_np")
  private func pthreadAttributes(_ thread: pthread_t, _ attributes: UnsafeMutablePointer<pthread_attr_t>) -> Int32
#endif

/// Detects that the current thread's stack is nearly full, so that deep recursion throws instead of crashing.
///
/// Use a guard only on the thread that created it.
@usableFromInline
package struct StackGuard {
  /// The stack space that must remain: enough for one more level of recursion, the model's own code and building the
  /// error.
  @usableFromInline static var margin: UInt { 96 << 10 }

  @usableFromInline let lowestAddress: UInt

  package init() {
    // Looking up the stack's bounds is slow on the main thread, so each thread caches the result.
    if let known = pthread_getspecific(Self.cacheKey) {
      lowestAddress = UInt(bitPattern: known)
    } else {
      lowestAddress = Self.findLowestAddress()
      pthread_setspecific(Self.cacheKey, UnsafeRawPointer(bitPattern: lowestAddress))
    }
  }

  /// Creates a guard that treats the stack as `size` bytes smaller than it is, up to half of `margin`.
  package init(reserving size: UInt) { lowestAddress = StackGuard().lowestAddress + min(size, Self.margin / 2) }

  /// The number of bytes left on the stack, including the margin.
  @inlinable @inline(__always)
  package var room: UInt {
    var marker: UInt8 = 0
    return withUnsafeMutablePointer(to: &marker) { UInt(bitPattern: $0) } &- lowestAddress
  }

  @inlinable @inline(__always)
  package var hasRoom: Bool { room >= Self.margin }

  @inlinable @inline(__always)
  package func check() throws {
    if _slowPath(!hasRoom) { throw Self.exhausted }
  }

  @usableFromInline package static var exhausted: ArchiveError {
    ArchiveError(
      .limit, "values nest too deep for this thread's stack",
      remedy: "Use a thread with a larger stack, or @Archivable classes, which are coded without recursion.")
  }

  private static let cacheKey: pthread_key_t = {
    var key = pthread_key_t()
    precondition(pthread_key_create(&key, nil) == 0, "Out of thread-specific keys")
    return key
  }()

  private static func findLowestAddress() -> UInt {
    #if canImport(Darwin)
      return UInt(bitPattern: pthread_get_stackaddr_np(pthread_self())) - UInt(pthread_get_stacksize_np(pthread_self()))
    #else
      var attributes = pthread_attr_t()
      guard pthreadAttributes(pthread_self(), &attributes) == 0 else {
        // The stack's bounds are unknown, so assume 384 KiB below this frame, which even a small stack has.
        return withUnsafeMutablePointer(to: &attributes) { UInt(bitPattern: $0) } - (384 << 10)
      }
      defer { pthread_attr_destroy(&attributes) }
      var address: UnsafeMutableRawPointer?
      var size = 0
      pthread_attr_getstack(&attributes, &address, &size)
      return UInt(bitPattern: address)
    #endif
  }
}
