import StoreSupport

/// An index in the catalog, and the layout of its records.
struct StoredIndex: Codable, Equatable, Sendable {
  /// An entry says that a key has a value.
  struct Entry: Equatable {
    let value: IndexKey
    let key: String

    init(value: IndexKey, key: String) { (self.value, self.key) = (value, key) }

    /// Nil for a damaged record.
    init?(_ record: Data) {
      let bytes = Array(record)
      guard let end = bytes.firstIndex(of: 0), let key = String(validating: bytes[..<end], as: UTF8.self),
        Key.problem(with: key) == nil
      else { return nil }
      self.init(value: IndexKey(bytes: Array(bytes[(end + 1)...])), key: key)
    }

    var record: Data { Data(key.utf8 + [0] + value.bytes) }

    /// Entries are ordered by these bytes.
    var position: [UInt8] { value.bytes + key.utf8 }

    /// Entries that share the start of a long value stand together, but in no order.
    var isLong: Bool { value.bytes.count > StoredIndex.keptBytes }
  }

  /// What was entered for a key, so that it can be taken out without the app's code.
  struct Receipt {
    /// Of the bytes that were indexed. It shows `verify` what another program has changed.
    let fingerprint: Int64
    let values: [IndexKey]

    init(for data: Data, values: [IndexKey]) { (fingerprint, self.values) = (Self.fingerprint(of: data), values) }

    /// Nil for a damaged record, and for the empty one of a key that waits to be indexed.
    init?(_ record: Data) {
      guard !record.isEmpty, case .array(let parts)? = try? PlistValue(data: record, limits: Self.limits),
        case .integer(let fingerprint) = parts.first
      else { return nil }
      self.fingerprint = fingerprint
      values = parts.compactMap { if case .data(let bytes) = $0 { IndexKey(bytes: Array(bytes)) } else { nil } }
    }

    func record() throws -> Data {
      try PlistValue.array([.integer(fingerprint)] + values.map { .data(Data($0.bytes)) })
        .encoded(as: .binary, limits: Self.limits)
    }

    /// 64-bit FNV-1a.
    static func fingerprint(of data: Data) -> Int64 {
      ByteView.lending(data) { bytes in
        Int64(bitPattern: bytes.buffer.reduce(0xCBF2_9CE4_8422_2325) { ($0 ^ UInt64($1)) &* 0x100_0000_01B3 })
      }
    }

    private static var limits: ArchiveLimits { ArchiveLimits(maxSize: .max) }
  }

  /// How much of a value goes into a record's key.
  static var keptBytes: Int { 200 }

  /// A rebuilt index gets a new one, so no old record can pass for one of its own.
  let id: Int
  let definition: IndexDefinition
  var isBuilt = false

  var entries: RecordFamily { RecordFamily("i\(id):e") }
  var receipts: RecordFamily { RecordFamily("i\(id):r") }
  /// The keys that a writer saved without knowing the index.
  var waiting: RecordFamily { RecordFamily("i\(id):w") }
  /// The last key that the build has reached.
  var cursorKey: String { RecordFamily("i\(id)")["cursor"] }

  static func allRecords(of id: Int) -> KeyScan { RecordFamily("i\(id)").all }

  /// What the records of one value start with. Hexadecimal keeps the order, and is safe from Unicode normalisation.
  func stem(of value: IndexKey) -> String {
    guard value.bytes.count > Self.keptBytes else { return entries[value.bytes.hex] }
    return group(of: value) + "~" + SHA256.hexDigest(of: value.bytes)
  }

  func group(of value: IndexKey) -> String { entries[value.bytes.prefix(Self.keptBytes).hex] }

  /// In a unique index the value alone names the record, so that two writers of it always meet.
  func recordKey(of entry: Entry) -> String { stem(of: entry.value) + (definition.isUnique ? "" : " " + entry.key) }
}

extension Catalog {
  /// Nil unless the store has this version of the index. A later version there is an error.
  func index(_ definition: IndexDefinition) throws -> StoredIndex? {
    guard let index = indexes.first(where: { $0.definition.isNamed(like: definition) }),
      index.definition.version >= definition.version
    else { return nil }
    guard index.definition.version == definition.version else {
      throw ArchiveError(
        .tooNew, "the store has version \(index.definition.version) of \(definition.title)", remedy: "Update the app.")
    }
    guard index.definition == definition else {
      throw ArchiveError(.configuration, "\(definition.title) has changed its uniqueness", remedy: "Raise its version.")
    }
    return index
  }

  /// A writer with an earlier version counts as one that does not know the index.
  func isReadyForWrites(to definition: IndexDefinition) throws -> Bool {
    if indexes.contains(where: { $0.definition.isNamed(like: definition) && $0.definition.version > definition.version }
    ) {
      return true
    }
    return try index(definition).map { $0.isBuilt || !definition.isUnique } ?? false
  }

  mutating func dropIndex(like definition: IndexDefinition) {
    droppedIndexes += indexes.filter { $0.definition.isNamed(like: definition) }.map(\.id)
    indexes.removeAll { $0.definition.isNamed(like: definition) }
  }
}
