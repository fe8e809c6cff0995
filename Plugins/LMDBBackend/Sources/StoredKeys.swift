import ArchiveBackendKit

/// Converts between ArchiveKit's keys and LMDB's, which have at most 511 bytes.
///
/// A key of up to 510 bytes is stored verbatim. A "long" key is stored as its first 479 bytes and its SHA-256. Its
/// value then starts with a header: the key's length in two big-endian bytes, and the whole key.
enum StoredKeys {
  static var longestVerbatim: Int { 510 }
  static var keptPrefix: Int { 479 }
  /// The key of the layout marker. It cannot collide, since no user's key or reserved key starts with a zero byte.
  static var marker: String { "\0format" }

  /// Calls `body` with the bytes under which `key` is stored.
  @inline(__always)
  static func with<Result>(_ key: String, _ body: (Bytes) throws -> Result) rethrows -> Result {
    var key = key
    guard key.utf8.count > longestVerbatim else { return try key.withUTF8 { try body(Bytes($0)) } }
    return try (key.utf8.prefix(keptPrefix) + SHA256.digest(of: key.utf8)).withUnsafeBytes(body)
  }

  /// The header that precedes the value of a long key, or nil for a key that is stored verbatim.
  static func header(for key: String) -> Data? {
    let length = key.utf8.count
    return length > longestVerbatim ? Data([UInt8(length >> 8), UInt8(length & 0xFF)] + key.utf8) : nil
  }

  /// Decodes an LMDB entry into its key and value. Returns nil if the key is not UTF-8, or a long key's header is
  /// damaged.
  @inline(__always)
  static func entry(_ stored: Bytes, _ value: Bytes) -> (key: String, value: Bytes)? {
    guard stored.count > longestVerbatim else { return stored.text.map { ($0, value) } }
    guard value.count >= 2, case let end = 2 + Int(value[0]) << 8 + Int(value[1]), end <= value.count,
      let key = Bytes(rebasing: value[2..<end]).text, with(key, { $0.elementsEqual(stored) })
    else { return nil }
    return (key, Bytes(rebasing: value[end...]))
  }

  static func damage(at stored: Bytes) -> ArchiveError {
    ArchiveError(
      .corrupt, "only the start of this long key is known", remedy: "Save or remove the key.",
      key: String(decoding: stored.prefix(keptPrefix), as: UTF8.self) + "…")
  }
}
