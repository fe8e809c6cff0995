import StoreSupport

/// An index in the catalog, and the layout of its records.
struct StoredIndex: Codable, Equatable, Sendable {
  /// An entry says that a key has a value.
  struct Entry: Equatable {
    let value: IndexKey
    let key: String

    init(value: IndexKey, key: String) {
      self.value = value
      self.key = key
    }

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

    init(for data: Data, values: [IndexKey]) {
      fingerprint = Self.fingerprint(of: data)
      self.values = values
    }

    /// Nil for a damaged record, and for the empty one of a key that waits to be indexed.
    init?(_ record: Data) {
      guard !record.isEmpty, case .array(let parts)? = try? PlistValue(data: record, limits: Self.limits),
        case .integer(let fingerprint) = parts.first
      else { return nil }
      self.fingerprint = fingerprint
      values = parts.compactMap { if case .data(let bytes) = $0 { IndexKey(bytes: Array(bytes)) } else { nil } }
    }

    func isFor(_ data: Data) -> Bool { fingerprint == Self.fingerprint(of: data) }

    func record() throws -> Data {
      try PlistValue.array([.integer(fingerprint)] + values.map { .data(Data($0.bytes)) })
        .encoded(as: .binary, limits: Self.limits)
    }

    /// 64-bit FNV-1a.
    private static func fingerprint(of data: Data) -> Int64 {
      ByteView.lending(data) { bytes in
        Int64(bitPattern: bytes.buffer.reduce(0xCBF2_9CE4_8422_2325) { ($0 ^ UInt64($1)) &* 0x100_0000_01B3 })
      }
    }

    private static var limits: ArchiveLimits { ArchiveLimits(maxSize: .max) }
  }

  /// Why a key has no entries. Queries examine the values of such keys one by one.
  enum Wait: String {
    /// A writer has saved it without knowing the index.
    case unexamined = ""
    /// A build could not decode it.
    case undecodable
    /// Another key has one of its values in a unique index. Its receipt lists them.
    case duplicate

    /// A damaged record counts as unexamined.
    init(_ record: Data?) {
      self = record.flatMap { Wait(rawValue: String(decoding: $0, as: UTF8.self)) } ?? .unexamined
    }

    var record: Data { Data(rawValue.utf8) }
  }

  /// How much of a value goes into a record's key.
  static var keptBytes: Int { 200 }

  /// A rebuilt index gets a new one, so no old record can pass for one of its own.
  let id: Int
  let definition: IndexDefinition
  /// Whether the build has reached all keys and, in a unique index, none waits.
  var isBuilt = false

  var entries: RecordFamily { RecordFamily("i\(id):e") }
  var receipts: RecordFamily { RecordFamily("i\(id):r") }
  /// The keys that have no entries, each with its ``Wait``.
  var waiting: RecordFamily { RecordFamily("i\(id):w") }
  /// The last key that the build has reached.
  var cursorKey: String { RecordFamily("i\(id)")["cursor"] }

  /// The cursor of a unique index that has reached all keys, some of which wait. It comes after the collection's keys.
  var endCursor: Data { Data((definition.prefix.dropLast() + ";").utf8) }

  /// The keys that the build has not reached, given its cursor's record. Nil if it has reached them all.
  func unreached(after cursor: Data?) -> KeyScan? {
    guard !isBuilt, cursor != endCursor else { return nil }
    let position = cursor.map { String(decoding: $0, as: UTF8.self) }
    return KeyScan(prefix: definition.prefix, after: position.flatMap { definition.covers($0) ? $0 : nil })
  }

  func unreached(in state: any StoreSnapshot) throws -> KeyScan? {
    isBuilt ? nil : unreached(after: try state.readEach([cursorKey])[0].soundValue?.data)
  }

  /// Nil for each key that has none, or whose receipt is damaged.
  func receipts(of keys: [String], in state: any StoreSnapshot) throws -> [Receipt?] {
    try state.readEach(keys.map { receipts[$0] }).map { $0.soundValue.flatMap { Receipt($0.data) } }
  }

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
