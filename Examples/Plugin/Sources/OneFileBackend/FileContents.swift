import ArchiveBackendKit

/// One version of the file. It never changes, so it serves as a snapshot.
///
/// The file starts with a random stamp, by which a reader knows a version that it has read before. An archive follows.
struct FileContents: StoreSnapshot, Sendable {
  static var stampLength: Int { 36 }

  /// A user's `max_size` is for each value, and the file holds many.
  private static var limits: ArchiveLimits { ArchiveLimits(maxSize: .max) }

  let stamp: Data
  /// Reserved records are kept like any other value. A scan knows which of the two kinds it wants.
  private let values: [String: Data]
  private let sortedKeys: SortedKeys

  init(values: [String: Data] = [:], stamp: Data = Data(UUID().uuidString.utf8)) {
    self.stamp = stamp
    self.values = values
    sortedKeys = SortedKeys(values.keys)
  }

  /// Throws a `corrupt` error for a damaged file, which is then never overwritten.
  init(decoding bytes: Data) throws {
    let values = try Unarchiver(limits: Self.limits).decode(
      [String: Data].self, from: bytes.dropFirst(Self.stampLength))
    self.init(values: values, stamp: Data(bytes.prefix(Self.stampLength)))
  }

  func encoded() throws -> Data { try stamp + Archiver(limits: Self.limits).encode(values) }

  /// The bytes are their own revision, which needs no bookkeeping.
  func read(_ key: String) -> StoredValue? { values[key].map { StoredValue($0) } }

  func keys(in scan: KeyScan) -> [String] { sortedKeys.keys(in: scan) }

  func applying(_ changes: [StoreBatch.Change]) -> FileContents {
    var values = values
    for change in changes { values[change.key] = change.data }
    return FileContents(values: values)
  }
}
