// What Foundation has on Linux, and lacks on Apple's platforms.

#if canImport(Darwin)
  @_exported import CoreGraphics
  import Foundation

  extension NSCoder {
    package func withDecodedUnsafeBufferPointer<Result>(
      forKey key: String, body: (UnsafeBufferPointer<UInt8>?) throws -> Result
    ) rethrows -> Result {
      var count = 0
      let start = decodeBytes(forKey: key, returnedLength: &count)
      return try body(start.map { UnsafeBufferPointer(start: $0, count: count) })
    }

    package func withDecodedUnsafeBytes<Result>(
      forKey key: String, body: (UnsafeRawBufferPointer?) throws -> Result
    ) rethrows -> Result {
      try withDecodedUnsafeBufferPointer(forKey: key) { bytes in try body(bytes.map { UnsafeRawBufferPointer($0) }) }
    }
  }
#endif
