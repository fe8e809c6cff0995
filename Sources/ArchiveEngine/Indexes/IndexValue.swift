import StoreSupport

/// A type whose values an `ArchiveIndex` can use to order and search a collection.
///
/// Strings, numbers, dates, UUIDs, Booleans and ``IndexPair`` conform. An enum whose raw value is one of those only has
/// to declare the conformance.
public protocol IndexValue: Sendable {
  /// The encoded form in which an index stores and compares this value.
  ///
  /// To implement it, convert your value to one of the built-in conforming types and return that value's key.
  var indexKey: IndexKey { get }

  /// Creates the value that an index key encodes, or returns nil if it encodes none.
  ///
  /// The default implementation always returns nil. Implement it so that `counts(by:)` need not load any of the
  /// collection's values.
  init?(indexKey: IndexKey)
}

/// An index value encoded as bytes that sort in the same order as the values.
///
/// No key is a prefix of another key of the same type, so two keys can be joined without changing the order.
public struct IndexKey: Hashable, Sendable {
  /// The first byte of every value but NaN, which starts with the next higher byte. Ranges without an upper bound end
  /// before that, and so leave NaN out.
  static var ordinary: UInt8 { 1 }

  let content: ShortBytes

  init(content: ShortBytes) { self.content = content }

  package init(bytes: [UInt8]) { content = ShortBytes(bytes) }

  fileprivate init(_ rest: [UInt8]) { self.init(bytes: [Self.ordinary] + rest) }

  /// Encodes a number as eight big-endian bytes, after a sign byte if one is given.
  fileprivate init(sign: UInt8? = nil, number: UInt64) {
    content = ByteWriter.bytes(ofAtMost: 10) { bytes in
      bytes.append(Self.ordinary)
      if let sign { bytes.append(sign) }
      bytes.append(bigEndian: number)
    }
  }

  @usableFromInline
  init(joining first: IndexKey, _ second: IndexKey) {
    content = ByteWriter.bytes(ofAtMost: first.content.count + second.content.count) { bytes in
      first.content.lending { bytes.append($0) }
      second.content.lending { bytes.append($0) }
    }
  }

  package var bytes: [UInt8] { content.lending { Array($0.buffer) } }

  @inline(__always)
  package func precedes(_ other: IndexKey) -> Bool { content.precedes(other.content) }
}

/// A compound index value of two parts, which is ordered by the first part and then by the second.
public struct IndexPair<First: IndexValue, Second: IndexValue>: IndexValue {
  /// The value that pairs are ordered by first.
  public var first: First
  /// The value that orders pairs whose first values are equal.
  public var second: Second

  /// Creates a pair from its two values.
  @inlinable
  public init(_ first: First, _ second: Second) {
    self.first = first
    self.second = second
  }

  /// The pair's index key, which is the key of `first` followed by the key of `second`.
  @inlinable public var indexKey: IndexKey { IndexKey(joining: first.indexKey, second.indexKey) }
}

extension IndexPair: Comparable, Hashable {
  /// Hashes the pair's index key, which is what `==` compares.
  public func hash(into hasher: inout Hasher) { hasher.combine(indexKey) }

  /// Returns whether two pairs have the same index key, so that an index treats them as one value.
  public static func == (left: Self, right: Self) -> Bool { left.indexKey == right.indexKey }

  /// Returns whether the left pair comes before the right one in an index.
  public static func < (left: Self, right: Self) -> Bool { left.indexKey.precedes(right.indexKey) }
}

extension String: IndexValue {
  /// The string's index key, which is case-sensitive and sorts as `<` sorts strings.
  ///
  /// - Complexity: O(*n*), where *n* is the length of the string.
  public var indexKey: IndexKey {
    ByteView.lending(composed) { text in
      // A zero byte terminates the text, so the bytes 0 and 1 are escaped as 1 1 and 1 2.
      guard text.buffer.allSatisfy({ $0 >= 2 }) else {
        return IndexKey(text.buffer.flatMap { $0 < 2 ? [1, $0 + 1] : [$0] } + [0])
      }
      let content = ByteWriter.bytes(ofAtMost: text.count + 2) { bytes in
        bytes.append(IndexKey.ordinary)
        bytes.append(text)
        bytes.append(0)
      }
      return IndexKey(content: content)
    }
  }
}

extension IndexValue where Self: FixedWidthInteger {
  /// The integer's index key, which is the same for equal integers of any type of up to 64 bits.
  public var indexKey: IndexKey { IndexKey(sign: self < 0 ? 0 : 1, number: UInt64(truncatingIfNeeded: self)) }
}

extension Int: IndexValue {}
extension Int8: IndexValue {}
extension Int16: IndexValue {}
extension Int32: IndexValue {}
extension Int64: IndexValue {}
extension UInt: IndexValue {}
extension UInt8: IndexValue {}
extension UInt16: IndexValue {}
extension UInt32: IndexValue {}
extension UInt64: IndexValue {}

extension Double: IndexValue {
  /// The number's index key, which sorts in numeric order.
  ///
  /// Positive and negative zero have the same key. All NaNs share another key, which lies in no range.
  public var indexKey: IndexKey {
    guard !isNaN else { return IndexKey(bytes: [IndexKey.ordinary + 1]) }
    return IndexKey(number: self < 0 ? ~bitPattern : bitPattern | 1 << 63)
  }
}

extension Float: IndexValue {
  /// The number's index key, which is that of the same number as a `Double`.
  public var indexKey: IndexKey { Double(self).indexKey }
}

extension Decimal: IndexValue {
  /// The decimal's index key, which encodes its sign, its magnitude and its digits so that it sorts in numeric order.
  public var indexKey: IndexKey {
    guard !isNaN else { return Double.nan.indexKey }
    guard !isZero else { return IndexKey([1]) }
    var digits = significand.description.utf8.filter { $0 != UInt8(ascii: "-") }
    let magnitude = exponent + digits.count + 1000
    while digits.last == UInt8(ascii: "0") { digits.removeLast() }
    let content = [UInt8(magnitude >> 8), UInt8(magnitude & 0xFF)] + digits + [0]
    return IndexKey(self < 0 ? [0] + content.map(~) : [2] + content)
  }
}

extension Date: IndexValue {
  /// The date's index key, which is that of its `timeIntervalSinceReferenceDate`, so earlier dates come first.
  public var indexKey: IndexKey { timeIntervalSinceReferenceDate.indexKey }
}

extension UUID: IndexValue {
  /// The UUID's index key, which is that of its `uuidString`.
  public var indexKey: IndexKey { uuidString.indexKey }
}

extension Bool: IndexValue {
  /// The Boolean's index key, which sorts false before true.
  public var indexKey: IndexKey {
    let content = ByteWriter.bytes(ofAtMost: 2) { bytes in
      bytes.append(IndexKey.ordinary)
      bytes.append(self ? 1 : 0)
    }
    return IndexKey(content: content)
  }
}

extension IndexValue where Self: RawRepresentable, RawValue: IndexValue {
  /// The value's index key, which is that of its raw value.
  public var indexKey: IndexKey { rawValue.indexKey }
}
