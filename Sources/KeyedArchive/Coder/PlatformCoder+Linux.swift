#if !canImport(ObjectiveC)
  /// Maps the methods that only Linux's `NSCoder` has to those that all platforms share.
  class PlatformCoder: NSCoder {
    /// Does nothing, since on Linux bytes are only lent to a closure.
    final func releaseLentBytes() {}

    /// Decodes an object of one of some classes. ``NonTrappingCoder`` and its subclasses override this.
    func object(of classes: [AnyClass]?, forKey key: String) -> Any? { nil }

    /// Decodes the bytes under a key. ``NonTrappingCoder`` and its subclasses override this.
    func bytes(forKey key: String) -> Data? { nil }

    override var allowedClasses: [AnyClass]? { nil }

    override func encodePropertyList(_ propertyList: Any) { encode(propertyList) }

    override func decodeObject<Object: NSObject & NSCoding>(of type: Object.Type, forKey key: String) -> Object? {
      object(of: [type], forKey: key) as? Object
    }

    override func decodeObject(of classes: [AnyClass]?, forKey key: String) -> Any? { object(of: classes, forKey: key) }

    override func withDecodedUnsafeBytes<Result>(forKey key: String, body: (UnsafeRawBufferPointer?) throws -> Result)
      rethrows -> Result
    {
      guard let data = bytes(forKey: key) else { return try body(nil) }
      return try data.withUnsafeBytes { try body($0) }
    }

    override func withDecodedUnsafeBufferPointer<Result>(
      forKey key: String, body: (UnsafeBufferPointer<UInt8>?) throws -> Result
    ) rethrows -> Result {
      try withDecodedUnsafeBytes(forKey: key) { try body($0?.assumingMemoryBound(to: UInt8.self)) }
    }
  }
#endif
