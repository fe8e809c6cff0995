import ArchiveBackendKit
@_exported import ArchiveCore

extension Backend {
  /// `base64+lmdb:///dir`: stores each value as text, with a checksum.
  public static let base64 = Backend(transform: "base64", summary: "Stores each value as text: base64+lmdb:///dir") {
    _ in
    Base64Transform()
  }
}

/// Stores a value as the Base64 of its bytes, followed by the checksum of that text in eight hexadecimal digits.
struct Base64Transform: ValueTransform {
  private static var checksumLength: Int { 8 }

  /// Always true: damage to the stored bytes fails the checksum, so `verify` can trust even values that are not
  /// archives.
  var detectsDamage: Bool { true }

  func encode(_ data: Data, forKey key: String) -> Data {
    let text = data.base64EncodedData()
    return text + checksum(of: text)
  }

  func decode(_ stored: Data, forKey key: String) throws -> Data {
    let text = stored.dropLast(Self.checksumLength)
    guard stored.suffix(Self.checksumLength) == checksum(of: text), let data = Data(base64Encoded: text) else {
      // The kind `corrupt` tells ArchiveKit that only this value is damaged. The message must not quote the value.
      throw ArchiveError(.corrupt, "the value does not match its checksum", remedy: "Restore it from a backup.")
    }
    return data
  }

  private func checksum(of text: Data) -> Data { Data(String(format: "%08x", CRC32C.checksum(of: text)).utf8) }
}
