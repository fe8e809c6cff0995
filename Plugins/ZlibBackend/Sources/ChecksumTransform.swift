import ArchiveCore
import CZlib

extension Backend {
  /// The `checked` layer, which adds a checksum to each value of any other store, so that loading damage throws
  /// `corrupt`.
  ///
  /// Put it in front of another scheme, as in `checked+lmdb:///dir`. The layer adds eight bytes to each value. The
  /// checksum covers the key too, so it also detects a value under the wrong key. With the option `migrate=true`,
  /// values that were stored without the layer can be read as well.
  public static let checked = Backend(
    transform: "checked", summary: "Keeps a checksum of each key and value: checked+lmdb:///dir",
    options: ["migrate": "true also reads values that were stored without this layer, until a rewrite"]
  ) { ChecksumTransform(migrates: try $0.flag("migrate") ?? false) }
}

/// The transform behind the `checked` layer. It appends a CRC-32 of the key, a zero byte and the value, and then
/// `mark`.
///
/// The checksum and `mark` go at the end so that decoding can drop them without copying the value.
struct ChecksumTransform: ValueTransform {
  /// "\0AKc" in big-endian order.
  private static var mark: UInt32 { 0x0041_4B63 }

  /// Whether values without a checksum are accepted, as they must be while the layer is added to an existing store.
  let migrates: Bool

  var detectsDamage: Bool { !migrates }

  func encode(_ data: Data, forKey key: String) -> Data {
    let trailer = UInt64(data.withUnsafeBytes { Self.checksum(of: $0, forKey: key) }) << 32 | UInt64(Self.mark)
    var stored = Data(capacity: data.count + 8)
    stored.append(data)
    withUnsafeBytes(of: trailer.bigEndian) { stored.append(contentsOf: $0) }
    return stored
  }

  func decode(_ data: Data, forKey key: String) throws -> Data {
    let (isMarked, isMatching) = data.withUnsafeBytes { bytes in
      guard bytes.count >= 8 else { return (false, false) }
      let trailer = bytes.loadUnaligned(fromByteOffset: bytes.count - 8, as: UInt64.self).bigEndian
      let checksum = Self.checksum(of: .init(rebasing: bytes[..<(bytes.count - 8)]), forKey: key)
      return (UInt32(truncatingIfNeeded: trailer) == Self.mark, trailer >> 32 == checksum)
    }
    if isMarked, isMatching { return data[..<(data.endIndex - 8)] }
    guard !isMarked, !isMatching else {
      throw ArchiveError(.corrupt, "the value does not match its checksum", remedy: "Restore it from a backup.")
    }
    if migrates { return data }
    throw ArchiveError(
      .corrupt, "the value has no checksum: it is cut short, or was stored without this layer",
      remedy: "To add the layer to a store, rewrite it with migrate=true.")
  }

  private static func checksum(of value: UnsafeRawBufferPointer, forKey key: String) -> UInt32 {
    let start = key.withCString {
      crc32_z(0, UnsafeRawPointer($0).assumingMemoryBound(to: UInt8.self), key.utf8.count + 1)
    }
    // For a null pointer, `crc32_z` would return its initial value and discard the key's checksum.
    guard let bytes = value.baseAddress?.assumingMemoryBound(to: UInt8.self) else { return UInt32(start) }
    return UInt32(crc32_z(start, bytes, value.count))
  }
}
