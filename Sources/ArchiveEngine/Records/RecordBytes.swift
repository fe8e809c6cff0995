import StoreSupport

/// Builds a record's content: numbers in groups of seven bits, the lowest first, then bytes, and last a CRC-32C of all.
struct RecordWriter: ~Copyable {
  private var bytes = Buffer<UInt8>()

  init() { bytes.reserve(additional: 96) }

  mutating func append(_ number: UInt64) {
    var rest = number
    while rest >= 0x80 {
      bytes.append(UInt8(truncatingIfNeeded: rest) | 0x80)
      rest >>= 7
    }
    bytes.append(UInt8(rest))
  }

  mutating func append(_ number: Int) { append(UInt64(clamping: number)) }

  /// Writes their number first.
  mutating func append(bytes more: ByteView) {
    append(more.count)
    bytes.append(more)
  }

  mutating func append(bytes more: ShortBytes) { more.lending { append(bytes: $0) } }

  static func record(of text: String) -> Data {
    var writer = RecordWriter()
    ByteView.lending(text) { writer.append(bytes: $0) }
    return writer.finish()
  }

  /// Of all that has been appended.
  var checksum: UInt32 { CRC32C.checksum(of: bytes.view) }

  mutating func finish() -> Data {
    bytes.appendBigEndian(UInt64(checksum), width: 4)
    return bytes.view.data
  }
}

/// Reads what a ``RecordWriter`` has built. Each call gives nil if the record does not go on as expected.
struct RecordReader {
  private let content: ByteView
  private var position = 0

  /// Nil if the checksum shows damage.
  @inline(__always)
  static func read<Value>(_ record: Data, _ body: (inout RecordReader) -> Value?) -> Value? {
    ByteView.lending(record) { bytes in
      guard bytes.count >= 4 else { return nil }
      var reader = RecordReader(content: bytes.slice(0, count: bytes.count - 4))
      let checksum = bytes.load(UInt32.self, at: reader.content.count).bigEndian
      return checksum == CRC32C.checksum(of: reader.content) ? body(&reader) : nil
    }
  }

  /// Nil if the record is absent or damaged.
  static func text(in record: Data?) -> String? { record.flatMap { read($0) { $0.bytes()?.string } } }

  var isAtEnd: Bool { position == content.count }

  /// It is never negative.
  mutating func number() -> Int64? {
    var number: Int64 = 0
    for shift in stride(from: 0, to: 63, by: 7) where !isAtEnd {
      let byte = content[position]
      position += 1
      number |= Int64(byte & 0x7F) << shift
      if byte < 0x80 { return number }
    }
    return nil
  }

  /// They are valid for as long as the reader is.
  mutating func bytes() -> ByteView? {
    guard let count = number(), count <= content.count - position else { return nil }
    defer { position += Int(count) }
    return content.slice(position, count: Int(count))
  }
}

extension Cursor.Item {
  /// Throws for a record that needs another encryption key. That one is not damaged, and must not be given up.
  func checkKeyIsAtHand() throws {
    if !isReadable, let error, error.kind == .unknownKey { throw error }
  }
}
