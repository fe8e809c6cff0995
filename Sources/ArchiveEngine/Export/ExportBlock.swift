import StoreSupport

/// The first block of an export, as JSON. It is never encrypted.
struct ExportHeader: Codable {
  /// Tells this export from all others, so that an import goes on only with the one that it has begun.
  let id: String
  let isEncrypted: Bool
  /// For showing progress. They count what is left out too.
  let recordCount: Int
  let valueCount: Int

  /// What the encryption of a block is bound to, in place of a store key. So no block passes in another's place.
  func label(ofBlock number: Int) -> String { "export \(id) \(number)" }
}

/// Any later block: entries, each of which is its kind, a name and a content.
struct ExportBlock {
  private enum Kind: Int {
    case value = 1
    case record = 2
    /// The last entry. It holds the catalog.
    case end = 3
  }

  var changes: [StoreBatch.Change] = []
  /// Set in the last block.
  var catalog: Catalog?

  init(changes: [StoreBatch.Change] = [], catalog: Catalog? = nil) {
    self.changes = changes
    self.catalog = catalog
  }

  /// Throws unless each name is one that a store can have.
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
      // Without its prefix, the name of a record is text like any key.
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
