/// The base class of `EncodingCoder` and `DecodingCoder`, in which each `NSCoder` method that would trap records an
/// error.
///
/// A subclass overrides the methods for its own direction, so these run only if a model uses its coder the wrong way
/// round.
class NonTrappingCoder: PlatformCoder {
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

  override func object(of classes: [AnyClass]?, forKey key: String) -> Any? { refuse(nil) }
  override func bytes(forKey key: String) -> Data? { refuse(nil) }

  #if os(macOS) || !canImport(Darwin)
    override func decodePropertyList() -> Any? { decodeObject() }
  #endif

  private func refuse<Value>(_ fallback: Value) -> Value {
    failWithError(ArchiveError(.model, "a class used its coder in the wrong direction"))
    return fallback
  }
}
