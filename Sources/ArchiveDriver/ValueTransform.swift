/// A layer that only converts each value's bytes on their way to and from a store, as compression does.
///
/// The layered store keeps the capabilities of the store below, except for native plist values. Reserved records that
/// are not empty pass through the transform too; recognise them with ``ReservedKey/contains(_:)``. Both methods are
/// called from many threads at once. An error that is not an `ArchiveError` is wrapped in a `storage` error.
public protocol ValueTransform: Sendable {
  /// Returns the bytes to store for a value.
  ///
  /// - Throws: Any error if the value cannot be encoded, which fails the write.
  func encode(_ data: Data, forKey key: String) throws -> Data

  /// Returns the original value for some stored bytes.
  ///
  /// - Throws: A `corrupt` error if the bytes are damaged.
  func decode(_ data: Data, forKey key: String) throws -> Data

  /// Whether decoding detects every change to the stored bytes, as a checksum does. The default is false.
  ///
  /// If this is true, `verify` and `copy` accept values that are not property lists, since those must have been saved
  /// that way.
  var detectsDamage: Bool { get }
}

extension ValueTransform {
  /// Always false, so `verify` reports values that are not property lists as damaged.
  public var detectsDamage: Bool { false }
}

/// A value transform that needs reserved records of its own, such as a compression dictionary.
///
/// The records go to the store below untransformed, in the same commit as the value and while other writers are locked
/// out. They stay until they are obsolete. `copy` does not copy them, since the destination transforms each value anew.
public protocol RecordKeepingTransform: ValueTransform {
  /// Returns the bytes to store for a value, and adds any reserved records that decoding them will need.
  ///
  /// - Parameters:
  ///   - data: The value's bytes.
  ///   - key: The value's key.
  ///   - records: The store below, for reading the records that exist already.
  ///   - adding: The records that this commit will write, by their reserved keys. Add new ones here.
  /// - Returns: The bytes to store.
  /// - Throws: Any error if the value cannot be encoded or `records` cannot be read, which fails the write.
  func encode(_ data: Data, forKey key: String, records: any StoreSnapshot, adding: inout [String: Data]) throws -> Data

  /// Returns the original value for some stored bytes, reading any reserved record that it needs through `record`.
  ///
  /// - Throws: A `corrupt` error if the bytes are damaged, or whatever `record` throws.
  func decode(_ data: Data, forKey key: String, record: (String) throws -> Data?) throws -> Data

  /// Returns whether a reserved record is needed only by values in an earlier format, so that `rewrite` may remove it.
  ///
  /// The default implementation returns false.
  func isObsolete(record: String) -> Bool

  /// Returns the changes that would repair this transform's damaged reserved records.
  ///
  /// `verify` reports these changes, and `rewrite` makes them. The default implementation returns none.
  ///
  /// - Throws: The errors of reading `records`. Damage that can be repaired is returned as a change, not thrown.
  func repairs(to records: any StoreSnapshot) throws -> [StoreBatch.Change]
}

extension RecordKeepingTransform {
  /// Returns false, so `rewrite` keeps all of the transform's reserved records.
  public func isObsolete(record: String) -> Bool { false }

  /// Returns no changes, for a transform that cannot detect or repair damage to its reserved records.
  public func repairs(to records: any StoreSnapshot) throws -> [StoreBatch.Change] { [] }
}
