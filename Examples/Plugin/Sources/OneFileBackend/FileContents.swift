import ArchiveBackendKit

/// One version of the store's file. It is immutable, so it can serve as a snapshot.
///
/// The file starts with a random stamp, by which a reader recognises a version that it has cached. A keyed archive of
/// all the values follows.
struct FileContents: StoreSnapshot, Sendable {
  static var stampLength: Int { 36 }

  /// Limits without a maximum size. A user's `max_size` applies to each value, and the file holds many.
  private static var limits: ArchiveLimits { ArchiveLimits(maxSize: .max) }

  let stamp: Data
  /// All values, including ArchiveKit's reserved records. They need no special care, since `SortedKeys` gives a scan
  /// only the kind of key that it asks for.
  private let values: [String: Data]
  private let sortedKeys: SortedKeys

  init(values: [String: Data] = [:], stamp: Data = Data(UUID().uuidString.utf8)) {
    self.stamp = stamp
    self.values = values
    sortedKeys = SortedKeys(values.keys)
  }

  /// Decodes the file. A damaged file throws `corrupt`, which also fails every write, so the file is never overwritten.
  init(decoding bytes: Data) throws {
    let values = try Unarchiver(limits: Self.limits).decode(
      [String: Data].self, from: bytes.dropFirst(Self.stampLength))
    self.init(values: values, stamp: Data(bytes.prefix(Self.stampLength)))
  }

  func encoded() throws -> Data { try stamp + Archiver(limits: Self.limits).encode(values) }

  /// Returns a value with the default revision, which is the value's own bytes and so needs no bookkeeping.
  func read(_ key: String) -> StoredValue? { values[key].map { StoredValue($0) } }

  func keys(in scan: KeyScan) -> [String] { sortedKeys.keys(in: scan) }

  func applying(_ changes: [StoreBatch.Change]) -> FileContents {
    var values = values
    for change in changes { values[change.key] = change.data }
    return FileContents(values: values)
  }
}
