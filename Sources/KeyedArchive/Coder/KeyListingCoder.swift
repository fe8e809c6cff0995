/// Finds the keys that a hand-written `encode(with:)` writes, and encodes nothing.
///
/// An initialiser need not ask for each of its own keys, as when it reads an old one only if the new one is missing.
final class KeyListingCoder: NonTrappingCoder {
  private var keys: Set<String> = []

  static func keys(writtenBy object: any NSCoding) -> Set<String> {
    let coder = KeyListingCoder()
    object.encode(with: coder)
    return coder.keys
  }

  override func encode(_ object: Any?, forKey key: String) { keys.insert(key) }
  override func encodeConditionalObject(_ object: Any?, forKey key: String) { keys.insert(key) }
  override func encode(_ value: Bool, forKey key: String) { keys.insert(key) }
  override func encode(_ value: Int, forKey key: String) { keys.insert(key) }
  override func encode(_ value: Int32, forKey key: String) { keys.insert(key) }
  override func encode(_ value: Int64, forKey key: String) { keys.insert(key) }
  override func encode(_ value: Float, forKey key: String) { keys.insert(key) }
  override func encode(_ value: Double, forKey key: String) { keys.insert(key) }
  override func encodeBytes(_ bytes: UnsafePointer<UInt8>?, length: Int, forKey key: String) { keys.insert(key) }

  // Unkeyed calls have no keys to list.
  override func encodeRootObject(_ object: Any) {}
  override func encodeBycopyObject(_ object: Any?) {}
  override func encodeByrefObject(_ object: Any?) {}
  override func encodeConditionalObject(_ object: Any?) {}
  override func encodeArray(ofObjCType type: UnsafePointer<CChar>, count: Int, at address: UnsafeRawPointer) {}
  override func encodeBytes(_ bytes: UnsafeRawPointer?, length: Int) {}

  /// Whatever fails here fails again, and is reported, when the object is really saved.
  override func failWithError(_ error: any Error) {}
}
