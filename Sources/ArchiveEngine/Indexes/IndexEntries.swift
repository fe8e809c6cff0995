import StoreSupport

/// One row of an index: an indexed value, and a key that has it. Entries sort by value and then by key.
struct IndexEntry: Equatable {
  let value: IndexKey
  let key: String

  func precedes(_ other: IndexEntry) -> Bool {
    value == other.value ? key.utf8.lexicographicallyPrecedes(other.key.utf8) : value.precedes(other.value)
  }
}

extension IndexKey {
  /// The most bytes of an index value that go into the name of an entry's reserved record.
  static var keptBytes: Int { 240 }

  /// Whether the value is too long for the name of a reserved record, which then has its first bytes and a hash. Long
  /// values with the same first bytes are adjacent, but not in order.
  var isLong: Bool { content.count > Self.keptBytes }
}

/// The layout of one index's entries as reserved records: it builds their names and contents, and parses them.
///
/// An *ordinary* record's name is the encoded value, called the *stem*, then a space and the key without its
/// collection's prefix. It is empty unless the value is long.
///
/// In a unique index, the stem alone names a record that holds the key, so two writers of one value always conflict. If
/// several keys share the value, that record holds `sharedContent`, and each key has an ordinary record.
final class IndexEntries {
  /// The result of parsing one of the index's reserved records.
  enum Reading {
    case entry(IndexEntry)
    /// The record of a unique value that several keys share.
    case shared
    case damaged
  }

  /// Builds the names of one value's ordinary records, without encoding the value again for each key.
  struct NamesOfValue {
    fileprivate let start: String
    fileprivate let keyPrefixLength: Int

    subscript(key: String) -> String {
      ByteWriter.text(ofAtMost: start.utf8.count + key.utf8.count) { name in
        name.append(start)
        name.append(key, droppingBytes: keyPrefixLength)
      }
    }
  }

  let index: StoredIndex
  private let namePrefix: String
  private let keyPrefix: String

  /// The content of a unique value's record if several keys share the value.
  static let sharedContent = {
    var writer = RecordWriter()
    writer.append(0)
    return writer.finish()
  }()

  private static var space: UInt8 { UInt8(ascii: " ") }
  private static var tilde: UInt8 { UInt8(ascii: "~") }

  init(of index: StoredIndex) {
    self.index = index
    namePrefix = RecordFamily("\(index.id)").prefix
    keyPrefix = index.definition.prefix
  }

  /// The scan of all entries. A value's first byte is below 4, so its text starts with `0`, unlike the index's other
  /// records.
  var all: KeyScan { KeyScan(prefix: RecordFamily("\(index.id)")["0"]) }

  /// Returns the stem without its hash, which is the prefix shared by all long values with the same first bytes.
  func group(of value: IndexKey) -> [UInt8] { Array(stem(of: value).prefix { $0 != Self.tilde }) }

  /// Returns the stem in a reserved record's name without its hash, or nil unless the value `isLong`.
  func group(ofLongValueIn name: String) -> String? {
    let start = name.utf8.prefix { $0 != Self.space && $0 != Self.tilde }
    return name.utf8.dropFirst(start.count).first == Self.tilde ? String(decoding: start, as: UTF8.self) : nil
  }

  /// Returns the prefix of the names of one value's records.
  func stem(of value: IndexKey) -> [UInt8] { Array(uniqueName(of: value).utf8) }

  func ordinaryRecords(of value: IndexKey) -> KeyScan { KeyScan(prefix: uniqueName(of: value) + " ") }

  func names(of value: IndexKey) -> NamesOfValue {
    NamesOfValue(start: uniqueName(of: value) + " ", keyPrefixLength: keyPrefix.utf8.count)
  }

  func uniqueName(of value: IndexKey) -> String {
    ByteWriter.text(ofAtMost: stemLength(of: value)) { appendStem(of: value, to: &$0) }
  }

  func ordinaryName(of entry: IndexEntry) -> String {
    ByteWriter.text(ofAtMost: stemLength(of: entry.value) + 1 + entry.key.utf8.count) { name in
      appendStem(of: entry.value, to: &name)
      name.append(Self.space)
      name.append(entry.key, droppingBytes: keyPrefix.utf8.count)
    }
  }

  func ordinaryContent(of entry: IndexEntry) -> Data {
    guard entry.value.isLong else { return Data() }
    var writer = RecordWriter()
    writer.append(bytes: entry.value.content)
    return writer.finish()
  }

  func uniqueContent(of entry: IndexEntry) -> Data {
    var writer = RecordWriter()
    if entry.value.isLong { writer.append(bytes: entry.value.content) }
    ByteView.lending(entry.key) { writer.append(bytes: $0.dropFirst(keyPrefix.utf8.count)) }
    return writer.finish()
  }

  /// Returns the full key from the name of an ordinary record.
  func key(inOrdinaryName name: String) -> String {
    keyPrefix + String(decoding: name.utf8.drop { $0 != Self.space }.dropFirst(), as: UTF8.self)
  }

  /// Parses reserved records into entries. Returns nil if one is damaged.
  func entries(in records: [Cursor.Item]) -> [IndexEntry]? {
    var entries: [IndexEntry] = []
    entries.reserveCapacity(records.count)
    for position in records.indices {
      switch reading(of: records[position]) {
      case .entry(let entry): entries.append(entry)
      case .shared: break
      case .damaged: return nil
      }
    }
    return entries
  }

  /// Parses entries from record names alone. Returns nil if a record's content is needed, as for a long or a unique
  /// value.
  func entries(named names: [String]) -> [IndexEntry]? {
    var entries: [IndexEntry] = []
    entries.reserveCapacity(names.count)
    for name in names {
      guard case .entry(let entry) = reading(of: name, content: nil) else { return nil }
      entries.append(entry)
    }
    return entries
  }

  /// Parses entries from the names of one known value's records, which is quicker since the value need not be decoded.
  /// Returns nil if a name is damaged.
  func entries(of value: IndexKey, named names: [String]) -> [IndexEntry]? {
    let stemLength = stemLength(of: value)
    var entries: [IndexEntry] = []
    entries.reserveCapacity(names.count)
    for name in names {
      let reading = ByteView.lending(name) { name in
        name.peek(stemLength) == Self.space ? entry(value: value.content, ownKey: name.dropFirst(stemLength + 1)) : nil
      }
      // A name without a key is the reserved record which says that several keys share a unique value. It is not an
      // entry.
      guard let reading else { continue }
      guard case .entry(let entry) = reading else { return nil }
      entries.append(entry)
    }
    return entries
  }

  @inline(__always)
  func reading(of record: Cursor.Item) -> Reading { reading(of: record.key, content: record.soundValue?.data) }

  /// Parses one reserved record. `content` is nil if it has not been read or is unreadable.
  func reading(of name: String, content: Data?) -> Reading {
    ByteView.lending(name) { name in
      let text = name.dropFirst(namePrefix.utf8.count)
      let (kept, length) = SortableText.bytes(atStartOf: text)
      let rest = text.dropFirst(length)
      let isLong = rest.peek(0) == Self.tilde
      let ownKey = rest.buffer.firstIndex { $0 == Self.space }.map { rest.dropFirst($0 + 1) }
      if let ownKey, !isLong { return entry(value: kept, ownKey: ownKey) }
      guard let content, ownKey != nil || index.definition.isUnique else { return .damaged }
      if ownKey == nil, content == Self.sharedContent { return .shared }
      let parsed: Reading? = RecordReader.read(content) { reader in
        guard let value = isLong ? reader.bytes().map(ShortBytes.init) : kept, let ownKey = ownKey ?? reader.bytes()
        else { return nil }
        return entry(value: value, ownKey: ownKey)
      }
      return parsed ?? .damaged
    }
  }

  private func stemLength(of value: IndexKey) -> Int {
    let keptLength = SortableText.length(forBytes: min(value.content.count, IndexKey.keptBytes))
    let hashLength = value.isLong ? 1 + SortableText.length(forBytes: 32) : 0
    return namePrefix.utf8.count + keptLength + hashLength
  }

  private func appendStem(of value: IndexKey, to name: inout ByteWriter) {
    name.append(namePrefix)
    value.content.lending { SortableText.append($0.prefix(IndexKey.keptBytes), to: &name) }
    guard value.isLong else { return }
    name.append(Self.tilde)
    ShortBytes(SHA256.digest(of: value.bytes)).lending { SortableText.append($0, to: &name) }
  }

  private func entry(value: ShortBytes, ownKey: ByteView) -> Reading {
    let key = ByteWriter.text(ofAtMost: keyPrefix.utf8.count + ownKey.count) { key in
      key.append(keyPrefix)
      key.append(ownKey)
    }
    return Key.problem(with: key) == nil ? .entry(IndexEntry(value: IndexKey(content: value), key: key)) : .damaged
  }
}
