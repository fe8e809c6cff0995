import StoreSupport

/// Puts a record's name together in the string's own memory. A save makes several, and each would otherwise take two
/// allocations.
struct NameWriter {
  private let buffer: UnsafeMutableBufferPointer<UInt8>
  private var count = 0

  @inline(__always)
  static func name(ofAtMost capacity: Int, _ body: (inout NameWriter) -> Void) -> String {
    String(unsafeUninitializedCapacity: capacity) { buffer in
      var writer = NameWriter(buffer: buffer)
      body(&writer)
      return writer.count
    }
  }

  @inline(__always)
  mutating func append(_ byte: UInt8) {
    precondition(count < buffer.count)
    buffer.initializeElement(at: count, to: byte)
    count += 1
  }

  @inline(__always)
  mutating func append(_ bytes: ByteView) {
    precondition(bytes.count <= buffer.count - count)
    if let start = buffer.baseAddress { memcpy(start + count, bytes.base, bytes.count) }
    count += bytes.count
  }

  @inline(__always)
  mutating func append(_ text: String, droppingBytes dropped: Int = 0) {
    ByteView.lending(text) { text in
      let start = min(dropped, text.count)
      append(text.slice(start, count: text.count - start))
    }
  }
}
