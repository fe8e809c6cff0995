/// A layer that only changes bytes. It inherits all that the store below can do.
///
/// Reserved records that have content pass through it too; ``ReservedKey/contains(_:)`` tells them. Both methods are
/// called from many threads at once.
public protocol ValueTransform: Sendable {
  /// The bytes to store for a value.
  func encode(_ data: Data, forKey key: String) throws -> Data

  /// The value that some stored bytes stand for. Throw a `corrupt` error if they are damaged.
  func decode(_ data: Data, forKey key: String) throws -> Data

  /// Whether decoding notices every change to the stored bytes, as with a checksum. By default it does not.
  ///
  /// If so, `verify` and `copy` take bytes that are no property list for sound, since they were saved that way.
  var detectsDamage: Bool { get }
}

extension ValueTransform {
  /// False, so `verify` reports the values that are no property lists.
  public var detectsDamage: Bool { false }
}

/// A transform that needs reserved records of its own, such as a compression dictionary. They go to the store below as
/// they are, in the same commit as the value and while other writers are kept out, and stay until they are obsolete.
/// `copy` leaves them behind, since it transforms anew.
public protocol RecordKeepingTransform: ValueTransform {
  /// The bytes to store for a value. `adding` has the records that this commit writes, by their reserved keys.
  func encode(_ data: Data, forKey key: String, records: any StoreSnapshot, adding: inout [String: Data]) throws -> Data

  /// The value that some stored bytes stand for. `record` reads a reserved key.
  func decode(_ data: Data, forKey key: String, record: (String) throws -> Data?) throws -> Data

  /// Whether only values in an earlier form need a record, so that `rewrite` may remove it. By default none is.
  func isObsolete(record: String) -> Bool

  /// The changes that would mend its damaged records. `verify` reports them and `rewrite` makes them. By default none.
  func repairs(to records: any StoreSnapshot) throws -> [StoreBatch.Change]
}

extension RecordKeepingTransform {
  /// False.
  public func isObsolete(record: String) -> Bool { false }

  /// None.
  public func repairs(to records: any StoreSnapshot) throws -> [StoreBatch.Change] { [] }
}
