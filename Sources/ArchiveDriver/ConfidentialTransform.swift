/// A transform that keeps values secret, under keys that can be rotated.
///
/// A store with such a layer lists the keys that it uses, and refuses the writes of anyone who has none of them.
public protocol ConfidentialTransform: ValueTransform {
  /// Whether the user accepts indexes. Their values are part of the names of records, which no transform changes.
  var allowsIndexes: Bool { get }

  /// Names for the keys at hand, which give nothing away. The first is that of the key for new values.
  ///
  /// It is called once for each commit.
  func keyIDs() throws -> [String]

  /// The name of the key that some stored bytes need. Nil if they are not encrypted.
  func keyID(of stored: Data) -> String?

  /// The bytes to store for a value, under one of the ``keyIDs()``: the first that no `rewrite` has retired.
  func encode(_ data: Data, forKey key: String, keyID: String) throws -> Data
}
