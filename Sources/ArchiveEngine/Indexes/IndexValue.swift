import StoreSupport

/// What an `ArchiveIndex` can order records by.
///
/// Text, numbers, dates, UUIDs, Booleans and ``IndexPair``s conform. An enum with such a raw value only has to say so.
public protocol IndexValue: Sendable {
  /// The value as it is stored and compared. Return that of one of the built-in types.
  var indexKey: IndexKey { get }

  /// The value that has a key, or nil if there is none. With it, `counts(by:)` needs to load no record.
  init?(indexKey: IndexKey)
}

/// An index value as bytes that sort as the values do. None is the start of another, so they can be joined.
public struct IndexKey: Hashable, Sendable {
  /// The first byte of every value. Ranges without an upper bound stop after it, and so leave NaN out.
  static var ordinary: UInt8 { 1 }

  let content: ShortBytes

  init(content: ShortBytes) { self.content = content }

  package init(bytes: [UInt8]) { content = ShortBytes(bytes) }

  fileprivate init(_ rest: [UInt8]) { self.init(bytes: [Self.ordinary] + rest) }

  /// A number's eight bytes, after a byte for its sign if it needs one.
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

/// Two values, ordered by the first and then by the second.
public struct IndexPair<First: IndexValue, Second: IndexValue>: IndexValue {
  /// The value that counts most.
  public var first: First
  /// The value that orders pairs with the same first.
  public var second: Second

  /// Creates a pair.
  @inlinable
  public init(_ first: First, _ second: Second) {
    self.first = first
    self.second = second
  }

  /// Both keys, joined.
  @inlinable public var indexKey: IndexKey { IndexKey(joining: first.indexKey, second.indexKey) }
}

extension IndexPair: Comparable, Hashable {
  /// Hashes what `==` compares.
  public func hash(into hasher: inout Hasher) { hasher.combine(indexKey) }

  /// Whether an index takes the two for the same.
  public static func == (left: Self, right: Self) -> Bool { left.indexKey == right.indexKey }

  /// The order of an index.
  public static func < (left: Self, right: Self) -> Bool { left.indexKey.precedes(right.indexKey) }
}

extension String: IndexValue {
  /// Ordered as `<` orders strings. Case matters.
  public var indexKey: IndexKey {
    ByteView.lending(composed) { text in
      // A zero ends the text, so the two lowest bytes are escaped.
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
  /// The same for equal integers of any type of up to 64 bits.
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
  /// The two zeros are one value. So are all NaNs, which lie in no range.
  public var indexKey: IndexKey {
    guard !isNaN else { return IndexKey(bytes: [IndexKey.ordinary + 1]) }
    return IndexKey(number: self < 0 ? ~bitPattern : bitPattern | 1 << 63)
  }
}

extension Float: IndexValue {
  /// That of the `Double`.
  public var indexKey: IndexKey { Double(self).indexKey }
}

extension Decimal: IndexValue {
  /// The sign, the magnitude and the digits.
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
  /// That of the time interval.
  public var indexKey: IndexKey { timeIntervalSinceReferenceDate.indexKey }
}

extension UUID: IndexValue {
  /// That of the text.
  public var indexKey: IndexKey { uuidString.indexKey }
}

extension Bool: IndexValue {
  /// False comes first.
  public var indexKey: IndexKey {
    let content = ByteWriter.bytes(ofAtMost: 2) { bytes in
      bytes.append(IndexKey.ordinary)
      bytes.append(self ? 1 : 0)
    }
    return IndexKey(content: content)
  }
}

extension IndexValue where Self: RawRepresentable, RawValue: IndexValue {
  /// That of the raw value.
  public var indexKey: IndexKey { rawValue.indexKey }
}
