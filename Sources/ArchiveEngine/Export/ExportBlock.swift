import StoreSupport

/// The first block of an export, as JSON. It is never encrypted.
struct ExportHeader: Codable {
  /// A random identifier, so that an interrupted import resumes only with the export that it began with.
  let id: String
  let isEncrypted: Bool
  /// This and `valueCount` are the totals for showing progress. They include items that the export left out.
  let recordCount: Int
  let valueCount: Int

  /// Returns the text that a block's encryption is bound to, in place of a store key. It prevents one block from being
  /// substituted for another.
  func label(ofBlock number: Int) -> String { "export \(id) \(number)" }
}

/// Any block of an export after the header. It is a list of entries, each with a kind, a name and a content.
struct ExportBlock {
  private enum Kind: Int {
    case value = 1
    case record = 2
    /// The last entry. It holds the catalog.
    case end = 3
  }

  var changes: [StoreBatch.Change] = []
  /// The source's catalog, which only the last block has.
  var catalog: Catalog?

  init(changes: [StoreBatch.Change] = [], catalog: Catalog? = nil) {
    self.changes = changes
    self.catalog = catalog
  }

  /// Parses a block. Throws if it is malformed, or has a name that is not valid for a user's key or a reserved record.
  init(_ data: Data) throws {
    guard let entries = RecordReader.read(data, Self.entries) else { throw Self.malformed }
    for (kind, name, content) in entries {
      guard catalog == nil, let name = String(validating: name, as: UTF8.self) else { throw Self.malformed }
      switch kind {
      case .end: catalog = try Catalog(content)
      case .value where KeyScan().contains(name): changes.append(.init(key: name, data: content))
      case .record where Self.isRecordName(name): changes.append(.init(key: ReservedKey.prefix + name, data: content))
      case .value, .record: throw Self.malformed
      }
    }
  }

  static var malformed: ArchiveError {
    ArchiveError(.corrupt, "the export matches its checksums, but is malformed", remedy: "Export the store again.")
  }

  func encoded() throws -> Data {
    var writer = RecordWriter()
    func append(_ kind: Kind, _ name: String, _ content: Data) {
      writer.append(kind.rawValue)
      ByteView.lending(name) { writer.append(bytes: $0) }
      ByteView.lending(content) { writer.append(bytes: $0) }
    }
    for change in changes {
      guard let data = change.data else { continue }
      // Drop the reserved prefix, so that a reserved record's name is ordinary text like any key.
      if ReservedKey.contains(change.key) {
        append(.record, change.key.droppingBytes(1), data)
      } else {
        append(.value, change.key, data)
      }
    }
    if let catalog { append(.end, "", try catalog.encoded()) }
    return writer.finish()
  }

  private static func entries(from reader: inout RecordReader) -> [(Kind, Data, Data)]? {
    var entries: [(Kind, Data, Data)] = []
    while !reader.isAtEnd {
      guard let kind = reader.number().flatMap({ Kind(rawValue: Int(clamping: $0)) }), let name = reader.bytes(),
        let content = reader.bytes()
      else { return nil }
      entries.append((kind, name.data, content.data))
    }
    return entries
  }

  private static func isRecordName(_ name: String) -> Bool {
    let key = ReservedKey.prefix + name
    return name.utf8.count <= 2000 && name.utf8.allSatisfy { $0 >= 0x20 && $0 != 0x7F } && name.isComposed
      && Contents.recordScansOfAnyFormat.contains { $0.contains(key) }
  }
}
