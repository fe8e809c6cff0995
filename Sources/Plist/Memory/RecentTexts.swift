/// Remembers a value for some of the short texts that were met last. Finding one takes two comparisons.
@usableFromInline
package struct RecentTexts<Value: BitwiseCopyable>: ~Copyable {
  /// The place for one text, whether it is there or not.
  @usableFromInline
  package struct Key {
    @usableFromInline let low: UInt64
    /// With the length, so that it is never that of a free place.
    @usableFromInline let high: UInt64

    /// Nil for text that is long or not ASCII.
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

  /// The first call sets up a table of some kilobytes, which pays only where many texts follow.
  @inlinable @inline(__always)
  package mutating func remember(_ value: Value, for key: Key) {
    if entries.count == 0 { entries.append((0, 0, value), times: 1 << 10) }
    entries[key.place] = (key.low, key.high, value)
  }

  @inlinable
  package mutating func removeAll() { entries.truncate(to: 0) }
}
