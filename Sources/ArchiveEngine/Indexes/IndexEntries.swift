import StoreSupport

/// Says that a key has a value in an index.
struct IndexEntry: Equatable {
  let value: IndexKey
  let key: String

  func precedes(_ other: IndexEntry) -> Bool {
    value == other.value ? key.utf8.lexicographicallyPrecedes(other.key.utf8) : value.precedes(other.value)
  }
}

extension IndexKey {
  /// How much of a value goes into a record's name.
  static var keptBytes: Int { 240 }

  /// Long values that start alike stand together, but in no order.
  var isLong: Bool { content.count > Self.keptBytes }
}

/// The records in which one index keeps its entries.
///
/// An ordinary record is named by the value and the key, and is empty. In a unique index the value alone, its stem,
/// names a record that holds the key, so that two writers of a value always meet. If several keys share the value, that
/// record only says so, and each of them has an ordinary one.
final class IndexEntries {
  /// What a record says.
  enum Reading {
    case entry(IndexEntry)
    case shared
    case damaged
  }

  /// Names the ordinary records of one value.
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

  /// What a unique record holds in place of a key, if several share its value.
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

  /// The first byte of a value is below 4, so its text starts with a zero.
  var all: KeyScan { KeyScan(prefix: RecordFamily("\(index.id)")["0"]) }

  /// What the records of all long values start with that have the same first bytes as this one.
  func group(of value: IndexKey) -> [UInt8] { Array(stem(of: value).prefix { $0 != Self.tilde }) }

  /// The same for the value in a record's name. Nil unless it is long.
  func group(ofLongValueIn name: String) -> String? {
    let start = name.utf8.prefix { $0 != Self.space && $0 != Self.tilde }
    return name.utf8.dropFirst(start.count).first == Self.tilde ? String(decoding: start, as: UTF8.self) : nil
  }

  /// What the records of one value start with.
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

  /// The key in the name of one of a value's ordinary records.
  func key(inOrdinaryName name: String) -> String {
    keyPrefix + String(decoding: name.utf8.drop { $0 != Self.space }.dropFirst(), as: UTF8.self)
  }

  /// Nil if a record is damaged.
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

  /// The same from their names alone. Nil if one has to be read, as that of a long or a unique value has.
  func entries(named names: [String]) -> [IndexEntry]? {
    var entries: [IndexEntry] = []
    entries.reserveCapacity(names.count)
    for name in names {
      guard case .entry(let entry) = reading(of: name, content: nil) else { return nil }
      entries.append(entry)
    }
    return entries
  }

  /// The same from the names of the ordinary records of one value, which is quicker.
  func entries(of value: IndexKey, named names: [String]) -> [IndexEntry]? {
    let stemLength = stemLength(of: value)
    var entries: [IndexEntry] = []
    entries.reserveCapacity(names.count)
    for name in names {
      let reading = ByteView.lending(name) { name in
        name.peek(stemLength) == Self.space ? entry(value: value.content, ownKey: name.dropFirst(stemLength + 1)) : nil
      }
      // The other name is that of a unique value's record, which says that it is shared.
      guard let reading else { continue }
      guard case .entry(let entry) = reading else { return nil }
      entries.append(entry)
    }
    return entries
  }

  @inline(__always)
  func reading(of record: Cursor.Item) -> Reading { reading(of: record.key, content: record.soundValue?.data) }

  /// `content` is nil if it could not be read.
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
