// These functions cover the ways in which Objective-C's objects behave differently from Swift's. On Linux all objects
// are Swift's.

#if canImport(ObjectiveC)
  /// Returns the class that an object is archived as.
  ///
  /// Core Foundation uses one private class for mutable and immutable objects, and that class inherits from the mutable
  /// class. Only `classForCoder` tells them apart.
  func archivedClass(of object: AnyObject) -> AnyClass {
    let actual: AnyClass = type(of: object)
    guard isFoundations(actual), let coded = (object as? NSObject)?.classForCoder else { return actual }
    let immutable: [AnyClass] = [
      NSString.self, NSData.self, NSArray.self, NSSet.self, NSDictionary.self, NSCharacterSet.self,
      NSAttributedString.self,
    ]
    return immutable.contains { $0 == coded } ? coded : actual
  }

  /// Returns the Swift value that Foundation has put into an opaque object, as it does in an `NSArray`.
  func removingObjectiveCBox(_ value: Any) -> Any {
    guard String(describing: type(of: value)) == "__SwiftValue" else { return value }
    // A cast to a protocol opens the box.
    if let model = value as? any Archivable { return model }
    if let model = value as? any Encodable { return model }
    return (value as? AnyHashable)?.base ?? value
  }

  /// Whether a weak or unowned reference to an object is known to exist. It is always false here, since Objective-C's
  /// runtime does not say.
  func hasWeakReferences(_ object: AnyObject) -> Bool { false }
#else
  @inline(__always)
  func archivedClass(of object: AnyObject) -> AnyClass { type(of: object) }

  @inline(__always)
  func removingObjectiveCBox(_ value: Any) -> Any { value }

  /// Whether a weak or unowned reference to an object exists. The runtime's two counts each start at one.
  func hasWeakReferences(_ object: AnyObject) -> Bool {
    _getWeakRetainCount(object) > 1 || _getUnownedRetainCount(object) > 1
  }
#endif
