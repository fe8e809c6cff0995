import ArchiveCore
import StoreSupport

// LMDB's keys stop at 511 bytes. Up to 510, ours are stored verbatim. A longer one is stored as its first 479 bytes and
// its SHA-256, and its value starts with the key's length, in two bytes, and the whole key.
extension Transaction {
  private static var longestVerbatim: Int { 510 }
  private static var keptPrefix: Int { 479 }

  /// This layout has no marker. A later one announces itself under a key that no user can have.
  func checkFormat() throws {
    if try get(ByteView("\0format")) != nil {
      throw ArchiveError(.tooNew, "the store has a later layout", remedy: "Update ArchiveKit.")
    }
  }

  @inline(__always)
  func storedValue(forKey key: String, limits: ArchiveLimits) throws -> StoredValue? {
    guard var value = try Self.withStoredKey(key, get) else { return nil }
    if key.utf8.count > Self.longestVerbatim {
      guard let entry = Self.split(longEntry: value), entry.key.equals(text: key) else {
        throw ArchiveError(.corrupt, "the record of this long key is damaged", remedy: "Save or remove the key.")
      }
      value = entry.value
    }
    try limits.checkSize(value.count)
    return StoredValue(value.data)
  }

  func contains(_ key: String) throws -> Bool { try Self.withStoredKey(key, get) != nil }

  func set(_ data: Data?, forKey key: String) throws {
    try Self.withStoredKey(key) { storedKey in
      guard var data else { return try put(storedKey, nil) }
      let length = key.utf8.count
      if length > Self.longestVerbatim { data = Data([UInt8(length >> 8), UInt8(length & 0xFF)] + key.utf8) + data }
      try ByteView.lending(data) { try put(storedKey, $0) }
    }
  }

  /// Keys that share their first 479 bytes stand together but in no order, so a page reads their whole group.
  func keys(in range: KeyRange) throws -> [String] {
    let prefix = Array(range.prefix.utf8.prefix(Self.keptPrefix))
    let start = range.after.flatMap { range.prefix.precedesInBytes($0) ? $0 : nil } ?? range.prefix
    var keys: [String] = []
    var hasLongKeys = false
    try ByteView.lending(Data(start.utf8.prefix(Self.keptPrefix))) { start in
      try scan(from: start) { stored, value in
        guard stored.starts(with: prefix) else { return false }
        if keys.count >= range.limit {
          let group = stored.buffer.prefix(Self.keptPrefix)
          guard group.count == Self.keptPrefix, keys.last?.utf8.starts(with: group) == true else { return false }
        }
        let isLong = stored.count > Self.longestVerbatim
        hasLongKeys = hasLongKeys || isLong
        if let key = isLong ? Self.longKey(stored, in: value) : stored.string, range.contains(key) {
          keys.append(key)
        }
        return true
      }
    }
    if hasLongKeys { keys.sort { $0.precedesInBytes($1) } }
    return Array(keys.prefix(range.limit))
  }

  func damagedLongEntries() throws -> [ArchiveError] {
    var errors: [ArchiveError] = []
    try scan(from: ByteView("")) { stored, value in
      guard stored.count > Self.longestVerbatim, Self.longKey(stored, in: value) == nil else { return true }
      let start = String(decoding: stored.buffer.prefix(Self.keptPrefix), as: UTF8.self)
      errors.append(
        ArchiveError(
          .corrupt, "only the start of this long key is known", remedy: "Save or remove the key.", key: start + "…"))
      return true
    }
    return errors
  }

  @inline(__always)
  private static func withStoredKey<Result>(_ key: String, _ body: (ByteView) throws -> Result) rethrows -> Result {
    guard key.utf8.count > longestVerbatim else { return try ByteView.lending(key, to: body) }
    return try ByteView.lending(Data(key.utf8.prefix(keptPrefix) + SHA256.digest(of: key.utf8)), to: body)
  }

  private static func split(longEntry entry: ByteView) -> (key: ByteView, value: ByteView)? {
    let length = Int(entry.peek(0)) << 8 | Int(entry.peek(1))
    guard length > longestVerbatim, length <= entry.count - 2 else { return nil }
    return (entry.slice(2, count: length), entry.slice(2 + length, count: entry.count - 2 - length))
  }

  /// Nil if the entry's record of its key is damaged.
  private static func longKey(_ stored: ByteView, in entry: ByteView) -> String? {
    split(longEntry: entry)?.key.string.flatMap { withStoredKey($0, stored.equals) ? $0 : nil }
  }
}
