import StoreSupport

// A record that is rarely written can be JSON. It gets the same length and checksum as any other.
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
  /// Nil for a record that is absent or damaged.
  init?(record: Data?) {
    guard let record, let json = RecordReader.read(record, { $0.bytes()?.data }),
      let value = try? JSONDecoder().decode(Self.self, from: json)
    else { return nil }
    self = value
  }
}
