import ArchiveBackendKit

/// Encodes and decodes the entries of a ``RecordLog``.
///
/// An entry is the key's length, the content's length plus one, the key and the content. Each length takes four
/// big-endian bytes. Zero in the second field marks a removal.
enum LogEntries {
  private static var headerSize: Int { 8 }

  static func size(ofKey key: String, data: Data?) -> Int { headerSize + key.utf8.count + (data?.count ?? 0) }

  static func encode(_ changes: [StoreBatch.Change]) -> Data {
    var bytes: [UInt8] = []
    for change in changes {
      for number in [change.key.utf8.count, change.data.map { $0.count + 1 } ?? 0] {
        for shift in stride(from: 24, through: 0, by: -8) { bytes.append(UInt8(truncatingIfNeeded: number >> shift)) }
      }
      bytes += change.key.utf8
      bytes += change.data ?? Data()
    }
    return Data(bytes)
  }

  /// The changes in `data`, or nil unless it consists entirely of complete entries for packed keys.
  static func decode(_ data: Data) -> [StoreBatch.Change]? {
    var rest = Array(data)[...]
    func take(_ count: Int) -> ArraySlice<UInt8>? {
      guard count <= rest.count else { return nil }
      defer { rest.removeFirst(count) }
      return rest.prefix(count)
    }
    func takeNumber() -> Int? { take(4)?.reduce(0) { $0 << 8 | Int($1) } }
    var changes: [StoreBatch.Change] = []
    while !rest.isEmpty {
      guard let keyLength = takeNumber(), let length = takeNumber(),
        let key = take(keyLength).flatMap({ String(validating: $0, as: UTF8.self) }), ReservedKey.isPacked(key),
        let content = take(max(length - 1, 0))
      else { return nil }
      changes.append(StoreBatch.Change(key: key, data: length == 0 ? nil : Data(content)))
    }
    return changes
  }
}
