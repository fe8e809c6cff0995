import Foundation

/// A read-only view of bytes that something else owns, with every access checked against the bounds.
///
/// A view does not keep its bytes alive. One that `lending(_:to:)` passes to a closure is valid only inside that
/// closure.
@usableFromInline
package struct ByteView {
  @usableFromInline package let base: UnsafeRawPointer
  @usableFromInline package let count: Int

  @inlinable
  package init(_ base: UnsafeRawPointer?, count: Int) {
    self.base = base ?? UnsafeRawPointer(bitPattern: 64).unsafelyUnwrapped
    self.count = base == nil ? 0 : count
  }

  @inlinable
  package init(_ literal: StaticString) {
    self.init(literal.utf8Start, count: literal.utf8CodeUnitCount)
  }

  @inlinable @inline(__always)
  package static func lending<Result>(_ data: Data, to body: (ByteView) throws -> Result) rethrows -> Result {
    try data.withUnsafeBytes { try body(ByteView($0.baseAddress, count: $0.count)) }
  }

  @inlinable @inline(__always)
  package static func lending<Result>(_ text: String, to body: (ByteView) throws -> Result) rethrows -> Result {
    // Unlike `withUTF8`, this needs no copy of the string. It returns nil for a string bridged from Objective-C.
    let result = try text.utf8.withContiguousStorageIfAvailable { try body(ByteView($0.baseAddress, count: $0.count)) }
    if let result { return result }
    var text = text
    return try text.withUTF8 { try body(ByteView($0.baseAddress, count: $0.count)) }
  }

  @inlinable @inline(__always)
  package subscript(index: Int) -> UInt8 {
    precondition(UInt(bitPattern: index) < UInt(bitPattern: count))
    return base.load(fromByteOffset: index, as: UInt8.self)
  }

  /// The byte at `index`, or zero past the end.
  @inlinable @inline(__always)
  package func peek(_ index: Int) -> UInt8 {
    UInt(bitPattern: index) < UInt(bitPattern: count) ? base.load(fromByteOffset: index, as: UInt8.self) : 0
  }

  @inlinable @inline(__always)
  package func slice(_ start: Int, count length: Int) -> ByteView {
    precondition(start >= 0 && length >= 0 && length <= count &- start)
    return ByteView(base + start, count: length)
  }

  @inlinable @inline(__always)
  package func load<Word: FixedWidthInteger & BitwiseCopyable>(_: Word.Type, at start: Int) -> Word {
    precondition(start >= 0 && start <= count &- MemoryLayout<Word>.size)
    return base.loadUnaligned(fromByteOffset: start, as: Word.self)
  }

  /// Reads a big-endian number of 1 to 8 bytes. It always loads eight bytes from `start`, so that many must be in
  /// bounds. In a binary plist eight always are, because the 32-byte trailer follows all contents.
  @inlinable @inline(__always)
  package func bigEndian(at start: Int, width: Int) -> UInt64 {
    load(UInt64.self, at: start).bigEndian &>> UInt64(truncatingIfNeeded: 64 &- 8 &* width)
  }

  @inlinable @inline(__always)
  package func matches(_ literal: StaticString, at start: Int = 0) -> Bool {
    let length = literal.utf8CodeUnitCount
    return start >= 0 && length <= count &- start && memcmp(base + start, literal.utf8Start, length) == 0
  }

  @inlinable @inline(__always)
  package func equals(_ other: ByteView) -> Bool {
    count == other.count && memcmp(base, other.base, count) == 0
  }

  /// Whether these bytes sort before `other` in lexicographical order, in which a prefix comes first.
  @inlinable @inline(__always)
  package func precedes(_ other: ByteView) -> Bool {
    let order = memcmp(base, other.base, Swift.min(count, other.count))
    return order < 0 || order == 0 && count < other.count
  }

  @inlinable @inline(__always)
  package func equals(_ literal: StaticString) -> Bool { count == literal.utf8CodeUnitCount && matches(literal) }

  @inlinable @inline(__always)
  package func equals(text: String) -> Bool { count == text.utf8.count && Self.lending(text) { equals($0) } }

  @inlinable @inline(__always)
  package var isASCII: Bool {
    var bits: UInt64 = 0
    if count >= 8 {
      var index = 0
      while index &+ 8 < count {
        bits |= base.loadUnaligned(fromByteOffset: index, as: UInt64.self)
        index &+= 8
      }
      bits |= base.loadUnaligned(fromByteOffset: count &- 8, as: UInt64.self)
    } else if count >= 4 {
      bits = UInt64(load(UInt32.self, at: 0) | load(UInt32.self, at: count &- 4))
    } else {
      bits = UInt64(peek(0) | peek(1) | peek(2))
    }
    return bits & 0x8080_8080_8080_8080 == 0
  }

  @inlinable package var data: Data { Data(bytes: base, count: count) }

  /// The text, or nil if the bytes are not valid UTF-8.
  @inlinable @inline(__always)
  package var string: String? {
    isASCII ? String(decoding: buffer, as: UTF8.self) : String(validating: buffer, as: UTF8.self)
  }

  package func hash(into hasher: inout Hasher) { hasher.combine(bytes: UnsafeRawBufferPointer(buffer)) }

  @inlinable
  package var buffer: UnsafeBufferPointer<UInt8> {
    UnsafeBufferPointer(start: base.assumingMemoryBound(to: UInt8.self), count: count)
  }
}
