/// Up to 15 ASCII characters packed into two words, with the first character in the lowest byte and zeros after the
/// last.
///
/// `String` stores such text inline in the same layout, which is frozen in Swift's 64-bit ABI, so converting is a bit
/// cast. On a platform with another layout, `isAvailable` is false. `AssumptionTests` checks the conversion in both
/// directions.
///
/// With the standard library's calls in its place, `make bench` takes 20% to 34% longer to encode one contact, 15%
/// longer to encode 10,000 with `@Archivable`, and 25% longer to parse XML.
@usableFromInline
package struct ShortText {
  @usableFromInline let low: UInt64
  @usableFromInline let high: UInt64
  @usableFromInline let count: Int

  @inlinable @inline(__always)
  static var isAvailable: Bool {
    guard MemoryLayout<String>.size == 16 else { return false }
    return unsafeBitCast("abcdefghi" as String, to: (UInt64, UInt64).self) == (0x6867_6665_6463_6261, 0xE9 << 56 | 0x69)
  }

  /// Packs `count` bytes from `start` on. Returns nil if they are too many or not ASCII, or if fewer than 16 bytes
  /// follow `start`, since two whole words are loaded.
  @inlinable @inline(__always)
  init?(_ bytes: ByteView, at start: Int, count: Int) {
    guard Self.isAvailable, count < 16, start <= bytes.count &- 16 else { return nil }
    let mask = Self.mask(count)
    low = bytes.load(UInt64.self, at: start) & mask.low
    high = bytes.load(UInt64.self, at: start &+ 8) & mask.high
    self.count = count
    guard (low | high) & 0x8080_8080_8080_8080 == 0 else { return nil }
  }

  @inlinable @inline(__always)
  init?(_ text: String) {
    guard Self.isAvailable, case let words = unsafeBitCast(text, to: (UInt64, UInt64).self), words.1 &>> 60 == 0xE
    else { return nil }
    low = words.0
    high = words.1 & (.max &>> 8)
    count = Int(truncatingIfNeeded: words.1 &>> 56) & 15
  }

  @inlinable @inline(__always)
  var string: String { unsafeBitCast((low, high | UInt64(truncatingIfNeeded: 0xE0 | count) &<< 56), to: String.self) }

  /// A mask that keeps the first `count` of 16 bytes. `count` must be below 16.
  @inlinable @inline(__always)
  static func mask(_ count: Int) -> (low: UInt64, high: UInt64) {
    let partial = (1 as UInt64) &<< UInt64(truncatingIfNeeded: 8 &* count) &- 1
    return count < 8 ? (partial, 0) : (.max, partial)
  }
}

extension ByteView {
  /// The text of `count` bytes from `start` on, or nil if they are not valid UTF-8.
  @inlinable @inline(__always)
  package func string(at start: Int, count: Int) -> String? {
    if let short = ShortText(self, at: start, count: count) { return short.string }
    return slice(start, count: count).string
  }

  /// Whether the `count` bytes from `start` on equal the UTF-8 of `text`.
  @inlinable @inline(__always)
  package func has(_ text: String, at start: Int, count: Int) -> Bool {
    guard let wanted = ShortText(text), let found = ShortText(self, at: start, count: count) else {
      return slice(start, count: count).equals(text: text)
    }
    return wanted.count == count && wanted.low == found.low && wanted.high == found.high
  }
}
