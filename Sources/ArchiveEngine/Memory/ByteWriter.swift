import StoreSupport

/// Builds a short string or byte sequence in a temporary stack buffer. A save makes many names of reserved records and
/// index keys, and each would otherwise allocate an array.
struct ByteWriter {
  private let buffer: UnsafeMutableBufferPointer<UInt8>
  private var count = 0

  @inline(__always)
  static func text(ofAtMost capacity: Int, _ write: (inout ByteWriter) -> Void) -> String {
    run(capacity: capacity, write) { String(decoding: $0.buffer, as: UTF8.self) }
  }

  @inline(__always)
  static func bytes(ofAtMost capacity: Int, _ write: (inout ByteWriter) -> Void) -> ShortBytes {
    run(capacity: capacity, write) { ShortBytes($0) }
  }

  @inline(__always)
  mutating func append(_ byte: UInt8) {
    precondition(count < buffer.count)
    buffer.initializeElement(at: count, to: byte)
    count &+= 1
  }

  @inline(__always)
  mutating func append(_ bytes: ByteView) {
    precondition(bytes.count <= buffer.count - count)
    if let start = buffer.baseAddress { memcpy(start + count, bytes.base, bytes.count) }
    count += bytes.count
  }

  @inline(__always)
  mutating func append(_ text: String, droppingBytes dropped: Int = 0) {
    ByteView.lending(text) { append($0.dropFirst(dropped)) }
  }

  @inline(__always)
  mutating func append(bigEndian number: some FixedWidthInteger & BitwiseCopyable) {
    withUnsafeBytes(of: number.bigEndian) { append(ByteView($0.baseAddress, count: $0.count)) }
  }

  @inline(__always)
  mutating func removeLast(_ length: Int) {
    precondition(length <= count)
    count &-= length
  }

  @inline(__always)
  private static func run<Result>(capacity: Int, _ write: (inout ByteWriter) -> Void, keep: (ByteView) -> Result)
    -> Result
  {
    withUnsafeTemporaryAllocation(of: UInt8.self, capacity: capacity) { buffer in
      var writer = ByteWriter(buffer: buffer)
      write(&writer)
      return keep(ByteView(buffer.baseAddress, count: writer.count))
    }
  }
}

extension ByteView {
  @inline(__always)
  func prefix(_ length: Int) -> ByteView { slice(0, count: Swift.min(length, count)) }

  @inline(__always)
  func dropFirst(_ length: Int) -> ByteView {
    let start = Swift.min(length, count)
    return slice(start, count: count - start)
  }
}
