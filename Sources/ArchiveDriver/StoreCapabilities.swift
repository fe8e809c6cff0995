/// What a store can do beyond reading, listing and writing. A layer keeps those that it passes on.
public struct StoreCapabilities: OptionSet, Hashable, Sendable, CustomStringConvertible {
  /// One bit for each capability.
  public let rawValue: UInt32

  /// Creates a set from its bits.
  public init(rawValue: UInt32) { self.rawValue = rawValue }

  /// ``ArchiveStore/withSnapshot(_:)`` lends one state.
  public static let snapshots = Self(rawValue: 1 << 0)
  /// ``ArchiveStore/applyExclusively(_:)`` keeps all other writers out.
  public static let exclusiveWrites = Self(rawValue: 1 << 1)
  /// Keys that start with ``ReservedKey/prefix`` are stored like any other, and are left out of ``KeyRange``s.
  public static let reservedRecords = Self(rawValue: 1 << 2)
  /// ``ArchiveStore/hints()`` tells when another process may have written.
  public static let hints = Self(rawValue: 1 << 3)
  /// ``ArchiveStore/backup(to:)`` works. Without it, a backend with snapshots is backed up as a file store.
  public static let backup = Self(rawValue: 1 << 4)
  /// ``ArchiveStore/compact()`` works.
  public static let compaction = Self(rawValue: 1 << 5)
  /// A change that ``StoreBatch/Change/isNative`` is stored as the plist value itself, for other programs to read.
  public static let nativeValues = Self(rawValue: 1 << 6)

  /// What indexes, expiry and the cache need.
  public static let records: Self = [.snapshots, .exclusiveWrites, .reservedRecords]

  /// What a ``ValueTransform`` passes on.
  package static let transformable: Self = [.records, .hints, .backup, .compaction]

  /// The names, or "none".
  public var description: String {
    let names = [
      "snapshots", "exclusive writes", "reserved records", "hints", "backup", "compaction", "native values",
    ].enumerated().filter { rawValue >> $0.offset & 1 == 1 }
    return names.isEmpty ? "none" : names.map(\.element).joined(separator: ", ")
  }
}

/// The keys of what ArchiveKit stores beside the values, such as index entries. No user's key can be one.
public enum ReservedKey {
  /// What each starts with. The rest is at most 2,000 bytes of UTF-8 in NFC, without control characters.
  public static var prefix: String { "\u{1}" }

  /// What those start with of which a store has one or more for each value. They are small, and many have no content.
  ///
  /// A backend may keep them apart, in a form that suits them. Release 1.1 wrote none.
  public static var packedPrefix: String { "\u{1}#" }

  /// The record that a store has while it refuses calls, because it has moved or is still being filled.
  ///
  /// It is always written in one batch with other records.
  public static var moveMark: String { "\u{1}moved" }

  /// Whether a key starts with ``packedPrefix``.
  @inlinable public static func isPacked(_ key: String) -> Bool {
    contains(key) && key.utf8.dropFirst().first == UInt8(ascii: "#")
  }

  /// Whether a key is reserved.
  @inlinable public static func contains(_ key: String) -> Bool { key.utf8.first == 1 }
}

/// A signal that a store may have changed. It may be false, and one may stand for many.
public protocol StoreHints: AnyObject {
  /// A file descriptor that becomes readable after a write has become visible.
  var descriptor: Int32 { get }

  /// Takes away the hints so far. After an error, observers subscribe again.
  func acknowledge() throws
}
