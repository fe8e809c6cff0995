import Foundation

#if os(Linux)
  /// Swift's Glibc module leaves this out, and a module map of our own would be one that every client has to find.
  @_silgen_name("pthread_getattr_np")
  private func pthreadAttributes(_ thread: pthread_t, _ attributes: UnsafeMutablePointer<pthread_attr_t>) -> Int32
#endif

/// Turns a recursion that would overflow this thread's stack into an error. Use it on the thread that made it.
@usableFromInline
package struct StackGuard {
  /// Room for the frames of one more level, the model's own code and building the error.
  @usableFromInline static var margin: UInt { 96 << 10 }

  @usableFromInline let lowestAddress: UInt

  package init() {
    // Asking the system is slow on the main thread, so each thread asks once.
    if let known = pthread_getspecific(Self.cacheKey) {
      lowestAddress = UInt(bitPattern: known)
    } else {
      lowestAddress = Self.findLowestAddress()
      pthread_setspecific(Self.cacheKey, UnsafeRawPointer(bitPattern: lowestAddress))
    }
  }

  /// A guard for a stack that is so many bytes smaller.
  package init(reserving size: UInt) { lowestAddress = StackGuard().lowestAddress + min(size, Self.margin / 2) }

  /// The bytes that are left, the margin included.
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
        // The bounds are unknown, so allow what even a small stack has.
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
