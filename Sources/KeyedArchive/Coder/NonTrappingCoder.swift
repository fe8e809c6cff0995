/// The base class of `EncodingCoder` and `DecodingCoder`, in which each `NSCoder` method that would trap records an
/// error.
///
/// A subclass overrides the methods for its own direction, so these run only if a model uses its coder the wrong way
/// round.
class NonTrappingCoder: NSCoder {
  override var allowsKeyedCoding: Bool { true }
  override var requiresSecureCoding: Bool { true }
  override var decodingFailurePolicy: NSCoder.DecodingFailurePolicy { .setErrorAndReturn }

  override func version(forClassName className: String) -> Int { 0 }

  override func encode(_ object: Any?, forKey key: String) { refuse(()) }
  override func encodeConditionalObject(_ object: Any?, forKey key: String) { refuse(()) }
  override func encode(_ value: Bool, forKey key: String) { refuse(()) }
  override func encode(_ value: Int, forKey key: String) { refuse(()) }
  override func encode(_ value: Int32, forKey key: String) { refuse(()) }
  override func encode(_ value: Int64, forKey key: String) { refuse(()) }
  override func encode(_ value: Float, forKey key: String) { refuse(()) }
  override func encode(_ value: Double, forKey key: String) { refuse(()) }
  override func encodeBytes(_ bytes: UnsafePointer<UInt8>?, length: Int, forKey key: String) { refuse(()) }
  override func encode(_ object: Any?) { refuse(()) }
  override func encode(_ data: Data) { refuse(()) }
  override func encodeValue(ofObjCType type: UnsafePointer<CChar>, at address: UnsafeRawPointer) { refuse(()) }

  override func containsValue(forKey key: String) -> Bool { refuse(false) }
  override func decodeObject(forKey key: String) -> Any? { refuse(nil) }
  override func decodeBool(forKey key: String) -> Bool { refuse(false) }
  override func decodeInteger(forKey key: String) -> Int { refuse(0) }
  override func decodeCInt(forKey key: String) -> Int32 { decodeInt32(forKey: key) }
  override func decodeInt32(forKey key: String) -> Int32 { refuse(0) }
  override func decodeInt64(forKey key: String) -> Int64 { refuse(0) }
  override func decodeFloat(forKey key: String) -> Float { refuse(0) }
  override func decodeDouble(forKey key: String) -> Double { refuse(0) }
  override func decodePropertyList(forKey key: String) -> Any? { decodeObject(forKey: key) }
  override func decodeObject() -> Any? { refuse(nil) }
  override func decodeData() -> Data? { refuse(nil) }
  override func decodeValue(ofObjCType type: UnsafePointer<CChar>, at address: UnsafeMutableRawPointer) { refuse(()) }

  func object(of classes: [AnyClass]?, forKey key: String) -> Any? { refuse(nil) }
  func bytes(forKey key: String) -> Data? { refuse(nil) }

  #if os(macOS) || !canImport(Darwin)
    override func decodePropertyList() -> Any? { decodeObject() }
  #endif

  #if canImport(ObjectiveC)
    /// Keeps alive the bytes that `decodeBytes` returns pointers to, since the caller uses them after the call.
    private var lentBytes: [NSData] = []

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
      let data = bytes(forKey: key).map(NSData.init)
      lentBytes += data.map { [$0] } ?? []
      returnedLength?.pointee = data?.length ?? 0
      return data?.bytes.assumingMemoryBound(to: UInt8.self)
    }
  #else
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
  #endif

  private func refuse<Value>(_ fallback: Value) -> Value {
    failWithError(ArchiveError(.model, "a class used its coder in the wrong direction"))
    return fallback
  }
}
