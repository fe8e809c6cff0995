/// The optional features of a store, beyond reading, listing and writing.
///
/// A store with layers has only the capabilities that every layer passes on from the store below it.
public struct StoreCapabilities: OptionSet, Hashable, Sendable, CustomStringConvertible {
  /// One bit for each capability.
  public let rawValue: UInt32

  /// Creates a set from its bits.
  public init(rawValue: UInt32) { self.rawValue = rawValue }

  /// The store implements ``ArchiveStore/withSnapshot(_:)``, so several reads can see one state.
  public static let snapshots = Self(rawValue: 1 << 0)
  /// The store implements ``ArchiveStore/applyExclusively(_:)``, which locks out all other writers.
  public static let exclusiveWrites = Self(rawValue: 1 << 1)
  /// The store keeps keys that start with ``ReservedKey/prefix`` like any other, but omits them when listing a
  /// ``KeyRange``.
  public static let reservedRecords = Self(rawValue: 1 << 2)
  /// The store implements ``ArchiveStore/hints()``, which signals that another process may have written.
  public static let hints = Self(rawValue: 1 << 3)
  /// The store implements ``ArchiveStore/backup(to:)``. A backend that lacks this but has ``snapshots`` is backed up as
  /// a `file:` store.
  public static let backup = Self(rawValue: 1 << 4)
  /// The store implements ``ArchiveStore/compact()``.
  public static let compaction = Self(rawValue: 1 << 5)
  /// The store keeps a change marked ``StoreBatch/Change/isNative`` as a plist value, which other programs can read.
  public static let nativeValues = Self(rawValue: 1 << 6)

  /// Snapshots, exclusive writes and reserved records: the three capabilities that indexes, expiry and the cache need.
  public static let records: Self = [.snapshots, .exclusiveWrites, .reservedRecords]

  /// The capabilities that a ``ValueTransform`` passes on from the store below it.
  package static let transformable: Self = [.records, .hints, .backup, .compaction]

  /// The names of the capabilities, separated by commas, or "none".
  public var description: String {
    let names = [
      "snapshots", "exclusive writes", "reserved records", "hints", "backup", "compaction", "native values",
    ].enumerated().filter { rawValue >> $0.offset & 1 == 1 }
    return names.isEmpty ? "none" : names.map(\.element).joined(separator: ", ")
  }
}

/// The keys of reserved records: the metadata that ArchiveKit stores beside users' values, such as index entries.
///
/// They start with a control character, so no user's key can collide with one.
public enum ReservedKey {
  /// The prefix of every reserved key. The rest is at most 2,000 bytes of UTF-8 in NFC, without control characters.
  public static var prefix: String { "\u{1}" }

  /// The prefix of the reserved records that exist for each value, such as index entries and deadlines.
  ///
  /// These records are numerous and small, and many are empty, so a backend may store them separately in a denser form.
  /// Release 1.1 wrote none.
  public static var packedPrefix: String { "\u{1}#" }

  /// The key of the reserved record whose presence shows that a store refuses calls, because it has moved or is still
  /// being filled.
  ///
  /// This record is always written in one batch with other reserved records.
  public static var moveMark: String { "\u{1}moved" }

  /// Returns whether a key starts with ``packedPrefix``.
  @inlinable public static func isPacked(_ key: String) -> Bool {
    contains(key) && key.utf8.dropFirst().first == UInt8(ascii: "#")
  }

  /// Returns whether a key is that of a reserved record.
  @inlinable public static func contains(_ key: String) -> Bool { key.utf8.first == 1 }
}

/// A subscription to hints: notifications that a store may have changed.
///
/// A hint may arrive without any change, and one hint may cover many changes.
public protocol StoreHints: AnyObject {
  /// A file descriptor that becomes readable after a write has become visible.
  var descriptor: Int32 { get }

  /// Consumes the pending hints, so that ``descriptor`` is no longer readable.
  ///
  /// - Throws: Any error if the subscription has broken. ArchiveKit then drops it and subscribes again.
  func acknowledge() throws
}
