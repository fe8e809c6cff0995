/// Bytes as part of a key: six bits in each of the characters from `0` to `o`.
///
/// The text sorts as the bytes do, and Unicode normalisation leaves it alone.
enum SortableText {
  private static var zero: UInt8 { UInt8(ascii: "0") }

  static func length(forBytes count: Int) -> Int { (count * 4 + 2) / 3 }

  @inline(__always)
  static func append(_ bytes: some Sequence<UInt8>, to text: inout NameWriter) {
    var bits: UInt32 = 0
    var bitCount: UInt32 = 0
    for byte in bytes {
      bits = bits &<< 8 | UInt32(byte)
      bitCount += 8
      while bitCount >= 6 {
        bitCount -= 6
        text.append(zero + UInt8(bits &>> bitCount & 63))
      }
    }
    if bitCount > 0 { text.append(zero + UInt8(bits &<< (6 - bitCount) & 63)) }
  }

  /// The bytes at the start of some text, and how many characters they take.
  @inline(__always)
  static func bytes(atStartOf text: some Collection<UInt8>) -> (bytes: [UInt8], length: Int) {
    var bytes: [UInt8] = []
    bytes.reserveCapacity(text.count * 3 / 4)
    var bits: UInt32 = 0
    var bitCount: UInt32 = 0
    var length = 0
    for character in text {
      guard character &- zero < 64 else { break }
      length += 1
      bits = bits &<< 6 | UInt32(character - zero)
      bitCount += 6
      guard bitCount >= 8 else { continue }
      bitCount -= 8
      bytes.append(UInt8(truncatingIfNeeded: bits &>> bitCount))
    }
    return (bytes, length)
  }
}
