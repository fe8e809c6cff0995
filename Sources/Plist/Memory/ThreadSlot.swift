import Foundation

/// Thread-local storage for one spare object, so that an object that is costly to set up can be reused without a lock.
///
/// `take` empties the slot. So a nested call finds it empty and creates its own object, instead of sharing one in use.
@usableFromInline
package struct ThreadSlot<Object: AnyObject>: Sendable {
  @usableFromInline let key: pthread_key_t

  /// Creates a slot. Each uses up one of the process's few pthread keys for good, so store it in a static property.
  package init() { key = makeKeyThatReleases() }

  @inlinable @inline(__always)
  package func take() -> Object? {
    guard let spare = pthread_getspecific(key) else { return nil }
    pthread_setspecific(key, nil)
    return Unmanaged<Object>.fromOpaque(spare).takeRetainedValue()
  }

  /// Stores `object` until it is taken or the thread ends. If a nested call has filled the slot, `object` is dropped.
  @inlinable @inline(__always)
  package func keep(_ object: consuming Object) {
    guard pthread_getspecific(key) == nil else { return }
    let retained = Unmanaged.passRetained(object)
    if pthread_setspecific(key, retained.toOpaque()) != 0 { retained.release() }
  }
}

/// Creates a pthread key whose destructor releases the stored object. It is outside `ThreadSlot` because a C callback
/// cannot be generic.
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
