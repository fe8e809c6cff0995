import ArchiveBackendKit

/// LMDB's keys stop at 511 bytes. Up to 510, ours are stored verbatim. A longer one is stored as its first 479 bytes and
/// its SHA-256, and its value starts with the key's length, in two bytes, and the whole key.
enum StoredKeys {
  static var longestVerbatim: Int { 510 }
  static var keptPrefix: Int { 479 }
  /// Holds the layout marker. No user's key and no reserved one starts with a zero.
  static var marker: String { "\0format" }

  @inline(__always)
  static func with<Result>(_ key: String, _ body: (Bytes) throws -> Result) rethrows -> Result {
    var key = key
    guard key.utf8.count > longestVerbatim else { return try key.withUTF8 { try body(Bytes($0)) } }
    return try (key.utf8.prefix(keptPrefix) + SHA256.digest(of: key.utf8)).withUnsafeBytes(body)
  }

  static func header(for key: String) -> Data? {
    let length = key.utf8.count
    return length > longestVerbatim ? Data([UInt8(length >> 8), UInt8(length & 0xFF)] + key.utf8) : nil
  }

  /// The key and the value that an entry stands for. Nil if it is not ours, or its record of a long key is damaged.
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
