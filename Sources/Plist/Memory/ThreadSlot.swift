import Foundation

/// Keeps one spare object for each thread, so that what is costly to set up can be used again without a lock.
///
/// While a call has taken the object the slot is empty, so a call inside that one makes its own.
@usableFromInline
package struct ThreadSlot<Object: AnyObject>: Sendable {
  @usableFromInline let key: pthread_key_t

  /// A process has few keys, so make a slot only for a static property.
  package init() { key = makeKeyThatReleases() }

  @inlinable @inline(__always)
  package func take() -> Object? {
    guard let spare = pthread_getspecific(key) else { return nil }
    pthread_setspecific(key, nil)
    return Unmanaged<Object>.fromOpaque(spare).takeRetainedValue()
  }

  /// The object lives until it is taken or the thread ends. It is dropped if the slot has been filled meanwhile.
  @inlinable @inline(__always)
  package func keep(_ object: consuming Object) {
    guard pthread_getspecific(key) == nil else { return }
    let retained = Unmanaged.passRetained(object)
    if pthread_setspecific(key, retained.toOpaque()) != 0 { retained.release() }
  }
}

/// Apart from the type, since a C callback cannot be generic.
private func makeKeyThatReleases() -> pthread_key_t {
  var key = pthread_key_t()
  let status = pthread_key_create(&key) { spare in
    // The pointer is optional on Linux, and not on Apple's platforms.
    let spare: UnsafeMutableRawPointer? = spare
    if let spare { Unmanaged<AnyObject>.fromOpaque(spare).release() }
  }
  precondition(status == 0, "Out of thread-specific keys")
  return key
}
