import StoreSupport

/// Bytes as part of a key: six bits in each of the characters from `0` to `o`.
///
/// The text sorts as the bytes do, and Unicode normalisation leaves it alone.
enum SortableText {
  private static var zero: UInt8 { UInt8(ascii: "0") }

  static func length(forBytes count: Int) -> Int { (count * 4 + 2) / 3 }

  @inline(__always)
  static func append(_ bytes: ByteView, to text: inout ByteWriter) {
    // Three bytes make four characters. A last group of fewer makes one more character than it has bytes.
    for start in stride(from: 0, to: bytes.count, by: 3) {
      let bits = UInt32(bytes[start]) << 16 | UInt32(bytes.peek(start &+ 1)) << 8 | UInt32(bytes.peek(start &+ 2))
      text.append(character(for: bits >> 18))
      text.append(character(for: bits >> 12))
      if start &+ 1 < bytes.count { text.append(character(for: bits >> 6)) }
      if start &+ 2 < bytes.count { text.append(character(for: bits)) }
    }
  }

  /// The bytes at the start of some text, and how many characters they take.
  @inline(__always)
  static func bytes(atStartOf text: ByteView) -> (bytes: ShortBytes, length: Int) {
    let length = text.buffer.firstIndex { $0 &- zero >= 64 } ?? text.count
    let text = text.prefix(length)
    let bytes = ByteWriter.bytes(ofAtMost: length) { bytes in
      for start in stride(from: 0, to: length - 1, by: 4) {
        let high = bits(of: text[start]) << 6 | bits(of: text[start &+ 1])
        let group = high << 12 | bits(of: text.peek(start &+ 2)) << 6 | bits(of: text.peek(start &+ 3))
        bytes.append(UInt8(truncatingIfNeeded: group >> 16))
        if start &+ 2 < length { bytes.append(UInt8(truncatingIfNeeded: group >> 8)) }
        if start &+ 3 < length { bytes.append(UInt8(truncatingIfNeeded: group)) }
      }
    }
    return (bytes, length)
  }

  private static func character(for bits: UInt32) -> UInt8 { zero + UInt8(bits & 63) }

  private static func bits(of character: UInt8) -> UInt32 { UInt32(character &- zero) & 63 }
}
