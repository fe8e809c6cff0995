/// A value transform that encrypts, with encryption keys that can be rotated.
///
/// A store with such a layer keeps a list of the IDs of the encryption keys in use, and refuses writes from a program
/// that has none of those keys.
public protocol ConfidentialTransform: ValueTransform {
  /// Whether the user has agreed to indexes, which expose the indexed values.
  ///
  /// Indexed values are part of the names of reserved records, and a transform encrypts only contents, never names.
  var allowsIndexes: Bool { get }

  /// Returns the IDs of the available encryption keys, starting with the one to use for new values.
  ///
  /// An ID must reveal nothing about its key. This method is called for each commit.
  ///
  /// - Throws: Any error if the encryption keys are unavailable, which fails that commit.
  func keyIDs() throws -> [String]

  /// Returns the ID of the encryption key that some stored bytes need, or nil if they are not encrypted.
  func keyID(of stored: Data) -> String?

  /// Encrypts a value with a given encryption key, and returns the bytes to store.
  ///
  /// `key` is the value's key in the store. `keyID` is the first of ``keyIDs()`` that has not been retired by a
  /// `rewrite` of the store.
  ///
  /// - Throws: Any error if the value cannot be encrypted, which fails the write.
  func encode(_ data: Data, forKey key: String, keyID: String) throws -> Data
}
