import StoreSupport

/// Builds the content of a reserved record from numbers and byte strings, and ends it with a CRC-32C of the whole.
///
/// A number is a varint: groups of seven bits, the lowest first. A byte string is its length and then its bytes.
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

  /// Appends the length of `more`, and then its bytes.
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

  /// The CRC-32C of everything appended so far.
  var checksum: UInt32 { CRC32C.checksum(of: bytes.view) }

  mutating func finish() -> Data {
    bytes.appendBigEndian(UInt64(checksum), width: 4)
    return bytes.view.data
  }
}

/// Parses what a `RecordWriter` has built. Each method returns nil if the record does not continue as expected.
struct RecordReader {
  private let content: ByteView
  private var position = 0

  /// Verifies the record's checksum and calls `body` to parse it. Returns nil if either fails.
  @inline(__always)
  static func read<Value>(_ record: Data, _ body: (inout RecordReader) -> Value?) -> Value? {
    ByteView.lending(record) { bytes in
      guard bytes.count >= 4 else { return nil }
      var reader = RecordReader(content: bytes.slice(0, count: bytes.count - 4))
      let checksum = bytes.load(UInt32.self, at: reader.content.count).bigEndian
      return checksum == CRC32C.checksum(of: reader.content) ? body(&reader) : nil
    }
  }

  /// Returns the text of a record from `RecordWriter.record(of:)`, or nil if the record is absent or damaged.
  static func text(in record: Data?) -> String? { record.flatMap { read($0) { $0.bytes()?.string } } }

  var isAtEnd: Bool { position == content.count }

  /// Reads a number, which is never negative.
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

  /// Reads a byte string. The view points into the record, so it is valid only inside the closure of `read(_:_:)`.
  mutating func bytes() -> ByteView? {
    guard let count = number(), count <= content.count - position else { return nil }
    defer { position += Int(count) }
    return content.slice(position, count: Int(count))
  }
}

extension Cursor.Item {
  /// Throws `unknownKey` if this reserved record is encrypted under a key that this handle lacks. Such a record is not
  /// damaged, and must not be replaced.
  func checkEncryptionKeyIsKnown() throws {
    if !isReadable, let error, error.kind == .unknownKey { throw error }
  }
}
