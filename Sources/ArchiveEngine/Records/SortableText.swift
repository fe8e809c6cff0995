import StoreSupport

/// An order-preserving encoding of bytes for use in keys, with six bits in each character from `0` to `o`.
///
/// The text sorts as the bytes do, and Unicode normalisation does not change it.
enum SortableText {
  private static var zero: UInt8 { UInt8(ascii: "0") }

  static func length(forBytes count: Int) -> Int { (count * 4 + 2) / 3 }

  @inline(__always)
  static func append(_ bytes: ByteView, to text: inout ByteWriter) {
    // Three bytes become four characters. A final group of one or two bytes becomes two or three characters.
    for start in stride(from: 0, to: bytes.count, by: 3) {
      let bits = UInt32(bytes[start]) << 16 | UInt32(bytes.peek(start &+ 1)) << 8 | UInt32(bytes.peek(start &+ 2))
      text.append(character(for: bits >> 18))
      text.append(character(for: bits >> 12))
      if start &+ 1 < bytes.count { text.append(character(for: bits >> 6)) }
      if start &+ 2 < bytes.count { text.append(character(for: bits)) }
    }
  }

  /// Decodes `text` up to its first character outside the alphabet. Returns the bytes, and the number of characters
  /// used.
  @inline(__always)
  static func bytes(atStartOf text: ByteView) -> (bytes: ShortBytes, length: Int) {
    let length = characterCount(atStartOf: text)
    let bytes = ByteWriter.bytes(ofAtMost: length + 8) { bytes in
      var start = 0
      // Decode eight characters into six bytes at a time. The last group is padded with zeros, and the bytes from that
      // padding are removed again.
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

  /// Packs `count` characters into a word, with the first in the highest byte, and pads it with the character `0`.
  @inline(__always)
  private static func word(at start: Int, count: Int, in text: ByteView) -> UInt64 {
    if count == 8 { return text.load(UInt64.self, at: start).bigEndian }
    var word: UInt64 = 0
    for offset in 0..<8 { word = word << 8 | UInt64(offset < count ? text[start &+ offset] : zero) }
    return word
  }

  /// Packs the six bits of each of eight characters into the highest 48 bits of the result. Each step merges
  /// neighbouring groups, from 6 bits to 12, 24 and 48.
  @inline(__always)
  private static func bits(ofCharacters word: UInt64) -> UInt64 {
    let sixes = word &- 0x3030_3030_3030_3030
    let twelves = (sixes & 0x3F00_3F00_3F00_3F00) >> 2 | sixes & 0x003F_003F_003F_003F
    let twentyFours = (twelves & 0x0FFF_0000_0FFF_0000) >> 4 | twelves & 0x0000_0FFF_0000_0FFF
    return (twentyFours >> 32) << 40 | (twentyFours & 0xFF_FFFF) << 16
  }

  private static func character(for bits: UInt32) -> UInt8 { zero + UInt8(bits & 63) }
}
