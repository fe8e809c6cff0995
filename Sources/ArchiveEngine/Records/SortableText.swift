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
    let length = characterCount(atStartOf: text)
    let bytes = ByteWriter.bytes(ofAtMost: length + 8) { bytes in
      var start = 0
      // Eight characters make six bytes. Past the text's end they are zeros, whose bytes are dropped again.
      while start < length {
        let count = min(length &- start, 8)
        bytes.append(bigEndian: bits(ofCharacters: word(at: start, count: count, in: text)))
        bytes.removeLast(8 &- count &* 6 / 8)
        start &+= 8
      }
    }
    return (bytes, length)
  }

  @inline(__always)
  private static func characterCount(atStartOf text: ByteView) -> Int {
    var count = 0
    while count < text.count, text[count] &- zero < 64 { count &+= 1 }
    return count
  }

  /// Some characters, the first of them in the highest byte, and then zeros.
  @inline(__always)
  private static func word(at start: Int, count: Int, in text: ByteView) -> UInt64 {
    if count == 8 { return text.load(UInt64.self, at: start).bigEndian }
    var word: UInt64 = 0
    for offset in 0..<8 { word = word << 8 | UInt64(offset < count ? text[start &+ offset] : zero) }
    return word
  }

  /// The 48 bits of eight characters, in the highest bytes. Each step joins neighbours and closes the gap between them.
  @inline(__always)
  private static func bits(ofCharacters word: UInt64) -> UInt64 {
    let sixes = word &- 0x3030_3030_3030_3030
    let twelves = (sixes & 0x3F00_3F00_3F00_3F00) >> 2 | sixes & 0x003F_003F_003F_003F
    let twentyFours = (twelves & 0x0FFF_0000_0FFF_0000) >> 4 | twelves & 0x0000_0FFF_0000_0FFF
    return (twentyFours >> 32) << 40 | (twentyFours & 0xFF_FFFF) << 16
  }

  private static func character(for bits: UInt32) -> UInt8 { zero + UInt8(bits & 63) }
}
