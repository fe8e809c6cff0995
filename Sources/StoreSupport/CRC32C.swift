import CChecksum
import Foundation
import Plist

/// The checksum of RFC 3720, which most processors compute in hardware. It finds accidents, not forgeries.
public enum CRC32C {
  /// The checksum of some bytes.
  public static func checksum(of data: Data) -> UInt32 { ByteView.lending(data) { checksum(of: $0) } }

  /// The checksum of the bytes that gave `earlier`, followed by these.
  public static func checksum(of data: Data, after earlier: UInt32) -> UInt32 {
    ByteView.lending(data) { checksum(of: $0, after: earlier) }
  }

  /// The checksum of the bytes that gave `earlier`, followed by these.
  package static func checksum(of bytes: ByteView, after earlier: UInt32 = 0) -> UInt32 {
    archivekit_crc32c(earlier, bytes.base, bytes.count)
  }
}
