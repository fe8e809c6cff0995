/// A direct-mapped cache of 1,024 entries, keyed by short ASCII strings.
///
/// A lookup takes two word comparisons. A new entry evicts whichever one has the same slot.
@usableFromInline
package struct RecentTexts<Value: BitwiseCopyable>: ~Copyable {
  /// A string of up to 15 ASCII characters, packed into two words.
  @usableFromInline
  package struct Key {
    @usableFromInline let low: UInt64
    /// The remaining characters, with the length plus one in the top byte, so that no key matches an unused slot.
    @usableFromInline let high: UInt64

    /// Packs `text`, or returns nil if it is longer than 15 bytes or is not ASCII.
    @inlinable @inline(__always)
    package init?(_ text: String) {
      guard let short = ShortText(text) else { return nil }
      low = short.low
      high = short.high | UInt64(truncatingIfNeeded: short.count &+ 1) &<< 56
    }

    @inlinable var place: Int { Int(truncatingIfNeeded: ((low ^ high) &* 0x9E37_79B9_7F4A_7C15) &>> 54) }
  }

  @usableFromInline var entries = Buffer<(low: UInt64, high: UInt64, value: Value)>()

  @inlinable
  package init() {}

  @inlinable @inline(__always)
  package func value(for key: Key) -> Value? {
    guard entries.count > 0, case let entry = entries[key.place] else { return nil }
    return entry.low == key.low && entry.high == key.high ? entry.value : nil
  }

  /// Caches a value. The first call allocates the whole table, so it pays off only if many lookups follow.
  @inlinable @inline(__always)
  package mutating func remember(_ value: Value, for key: Key) {
    if entries.count == 0 { entries.append((0, 0, value), times: 1 << 10) }
    entries[key.place] = (key.low, key.high, value)
  }

  @inlinable
  package mutating func removeAll() { entries.truncate(to: 0) }
}
