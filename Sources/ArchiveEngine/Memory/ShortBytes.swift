import StoreSupport

/// Bytes that take no allocation while they are few, as those of most index values are.
struct ShortBytes: Hashable, Sendable {
  /// The bytes, then zeros, and last their number. All zero if `many` has them.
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

  static func == (left: ShortBytes, right: ShortBytes) -> Bool { left.few == right.few && left.many == right.many }

  func hash(into hasher: inout Hasher) { lending { hasher.combine(bytes: UnsafeRawBufferPointer($0.buffer)) } }
}
