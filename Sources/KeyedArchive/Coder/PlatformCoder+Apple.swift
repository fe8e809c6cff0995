#if canImport(ObjectiveC)
  /// Maps the methods that only Apple's `NSCoder` has to those that all platforms share.
  class PlatformCoder: NSCoder {
    /// Keeps alive the bytes that `decodeBytes` returns pointers to, since the caller uses them after the call.
    private var lentBytes: [NSData] = []

    /// Frees the bytes that `decodeBytes` has returned. Call it once decoding has ended.
    final func releaseLentBytes() { lentBytes = [] }

    /// Decodes an object of one of some classes. ``NonTrappingCoder`` and its subclasses override this.
    func object(of classes: [AnyClass]?, forKey key: String) -> Any? { nil }

    /// Decodes the bytes under a key. ``NonTrappingCoder`` and its subclasses override this.
    func bytes(forKey key: String) -> Data? { nil }

    /// Overrides `decodeObjectOfClass:forKey:`. Swift hides that method, so it can only be overridden by its selector.
    @objc(decodeObjectOfClass:forKey:)
    func decodeObject(ofClass type: AnyClass, forKey key: String) -> Any? { object(of: [type], forKey: key) }

    override func encodeCInt(_ value: Int32, forKey key: String) { encode(value, forKey: key) }

    override func decodeValue(ofObjCType type: UnsafePointer<CChar>, at address: UnsafeMutableRawPointer, size: Int) {
      decodeValue(ofObjCType: type, at: address)
    }

    override func __decodeObject(ofClasses classes: Set<AnyHashable>?, forKey key: String) -> Any? {
      object(of: (classes as NSSet?)?.allObjects.compactMap { $0 as? AnyClass }, forKey: key)
    }

    override func decodeBytes(forKey key: String, returnedLength: UnsafeMutablePointer<Int>?) -> UnsafePointer<UInt8>? {
      let data = bytes(forKey: key).map(NSData.init(data:))
      lentBytes += data.map { [$0] } ?? []
      returnedLength?.pointee = data?.length ?? 0
      return data?.bytes.assumingMemoryBound(to: UInt8.self)
    }
  }
#endif
