import StoreSupport

/// A byte string that stores up to 23 bytes inline, so that most index values need no allocation.
struct ShortBytes: Hashable, Sendable {
  /// The inline storage: the bytes, zero padding, and the count in the last byte. It is all zero if `many` is used.
  private var few: (UInt64, UInt64, UInt64) = (0, 0, 0)
  private var many: [UInt8]?

  private static var lastPlace: Int { 23 }

  @inline(__always)
  init(_ bytes: ByteView) {
    guard bytes.count <= Self.lastPlace else {
      many = Array(bytes.buffer)
      return
    }
    withUnsafeMutableBytes(of: &few) { few in
      few.baseAddress?.copyMemory(from: bytes.base, byteCount: bytes.count)
      few[Self.lastPlace] = UInt8(bytes.count)
    }
  }

  init(_ bytes: [UInt8]) { self = bytes.withUnsafeBytes { ShortBytes(ByteView($0.baseAddress, count: $0.count)) } }

  var count: Int { lending(\.count) }

  @inline(__always)
  func lending<Result>(_ body: (ByteView) -> Result) -> Result {
    if let many { return many.withUnsafeBytes { body(ByteView($0.baseAddress, count: $0.count)) } }
    return withUnsafeBytes(of: few) { body(ByteView($0.baseAddress, count: Int($0[Self.lastPlace]))) }
  }

  /// Whether these bytes sort before `other` in lexicographic order.
  @inline(__always)
  func precedes(_ other: ShortBytes) -> Bool {
    guard case (.none, .none) = (many, other.many) else { return precedesSlowly(other) }
    // Whole words can be compared: the zero padding and the final count make a prefix sort before its extensions.
    if few.0 != other.few.0 { return few.0.bigEndian < other.few.0.bigEndian }
    if few.1 != other.few.1 { return few.1.bigEndian < other.few.1.bigEndian }
    return few.2.bigEndian < other.few.2.bigEndian
  }

  private func precedesSlowly(_ other: ShortBytes) -> Bool {
    lending { own in other.lending { own.precedes($0) } }
  }

  static func == (left: ShortBytes, right: ShortBytes) -> Bool { left.few == right.few && left.many == right.many }

  func hash(into hasher: inout Hasher) { lending { hasher.combine(bytes: UnsafeRawBufferPointer($0.buffer)) } }
}
