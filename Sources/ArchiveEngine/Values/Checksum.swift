import KeyedArchive
import StoreSupport

/// The checksum that a store puts into each binary plist that it encodes.
///
/// A plist's trailer begins with five bytes that readers ignore. Those five get a one-byte `Tag`, and the big-endian
/// CRC-32C of all bytes but the checksum's own four. Other writers leave zeros there, so their files have no tag and
/// are not checked.
package enum Checksum {
  /// What the plist contains. The two raw values differ in every bit, so damage is unlikely to turn one into the other.
  package enum Tag: UInt8 {
    /// An archive, or a preference's plain value.
    case value = 0xAC
    /// Bytes that are wrapped in a plist; see ``DataEntry``.
    case wrappedBytes = 0x53
  }

  private static var trailerSize: Int { 32 }

  /// Adds the checksum if `data` is a binary plist. XML has no place for one.
  package static func add(to data: inout Data, tag: Tag = .value) {
    guard ByteView.lending(data, to: isBinaryPlist) else { return }
    data.withUnsafeMutableBytes { bytes in
      let trailer = bytes.count - trailerSize
      bytes[trailer] = tag.rawValue
      let checksum = compute(ByteView(bytes.baseAddress, count: bytes.count))
      bytes.storeBytes(of: checksum.bigEndian, toByteOffset: trailer + 1, as: UInt32.self)
    }
  }

  /// Throws `corrupt` if `data` has a checksum and does not match it. Returns the tag, or nil if there is no checksum.
  @discardableResult
  @inline(__always)
  package static func check(_ data: Data) throws -> Tag? {
    try ByteView.lending(data) { bytes in
      guard isBinaryPlist(bytes), let tag = tag(in: bytes) else { return nil }
      guard isMatching(bytes) else { throw mismatch }
      return tag
    }
  }

  /// Returns the tag if `data` is a binary plist with a matching checksum, and otherwise nil.
  @inline(__always)
  static func tag(of data: Data) -> Tag? {
    ByteView.lending(data) { bytes in
      guard isBinaryPlist(bytes), let tag = tag(in: bytes), isMatching(bytes) else { return nil }
      return tag
    }
  }

  /// Whether `data` ends like a plist with a checksum, even if its start is damaged.
  package static func hasTrailer(_ data: Data) -> Bool {
    data.endsAsBinaryPlist && ByteView.lending(data, to: tag(in:)) != nil
  }

  /// Throws unless `data` is a sound archive or property list that matches its checksum, if it has one.
  package static func checkPlist(_ data: Data, limits: ArchiveLimits) throws {
    try check(data)
    try StoredArchive.check(data, limits: limits)
  }

  @inline(__always)
  static func tag(in bytes: ByteView) -> Tag? { Tag(rawValue: bytes.peek(bytes.count - trailerSize)) }

  @inline(__always)
  private static func isBinaryPlist(_ bytes: ByteView) -> Bool { bytes.count > trailerSize && bytes.matches("bplist") }

  @inline(__always)
  private static func isMatching(_ bytes: ByteView) -> Bool {
    bytes.load(UInt32.self, at: bytes.count - trailerSize + 1).bigEndian == compute(bytes)
  }

  private static func compute(_ bytes: ByteView) -> UInt32 {
    let checksumStart = bytes.count - trailerSize + 1
    let before = bytes.slice(0, count: checksumStart)
    let after = bytes.slice(checksumStart + 4, count: trailerSize - 5)
    return CRC32C.checksum(of: after, after: CRC32C.checksum(of: before))
  }

  private static var mismatch: ArchiveError {
    ArchiveError(
      .corrupt, "the value does not match its checksum",
      remedy: "Restore it from a backup. To rescue what is left, pass the result of loadData to an Unarchiver.")
  }
}
