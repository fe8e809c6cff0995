import StoreSupport

// Reserved records that are rarely written are JSON, to which `RecordWriter` adds a length and a checksum.
extension Encodable {
  func record() throws -> Data {
    let encoder = JSONEncoder()
    encoder.outputFormatting = .sortedKeys
    var writer = RecordWriter()
    ByteView.lending(try encoder.encode(self)) { writer.append(bytes: $0) }
    return writer.finish()
  }
}

extension Decodable {
  /// Decodes the result of `record()`. Returns nil if the reserved record is absent or damaged.
  init?(record: Data?) {
    guard let record, let json = RecordReader.read(record, { $0.bytes()?.data }),
      let value = try? JSONDecoder().decode(Self.self, from: json)
    else { return nil }
    self = value
  }
}
