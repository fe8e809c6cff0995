import CChecksum
import Foundation
import Plist

/// The CRC-32C checksum of RFC 3720, which most processors compute in hardware.
///
/// It detects accidental damage, but not deliberate changes.
public enum CRC32C {
  /// Returns the checksum of some bytes.
  ///
  /// - Complexity: O(*n*), where *n* is the number of bytes.
  public static func checksum(of data: Data) -> UInt32 { ByteView.lending(data) { checksum(of: $0) } }

  /// Continues a checksum over more bytes.
  ///
  /// - Parameters:
  ///   - data: The bytes to add.
  ///   - earlier: The checksum of the bytes that come before `data`.
  /// - Returns: The checksum of the earlier bytes followed by `data`.
  /// - Complexity: O(*n*), where *n* is the length of `data`.
  public static func checksum(of data: Data, after earlier: UInt32) -> UInt32 {
    ByteView.lending(data) { checksum(of: $0, after: earlier) }
  }

  /// Continues the checksum `earlier` over `bytes`. The default, zero, starts a new checksum.
  package static func checksum(of bytes: ByteView, after earlier: UInt32 = 0) -> UInt32 {
    archivekit_crc32c(earlier, bytes.base, bytes.count)
  }
}
