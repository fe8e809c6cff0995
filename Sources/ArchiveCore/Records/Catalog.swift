import StoreSupport

/// The first reserved record of a store, which says what the others are. Every write depends on its revision.
struct Catalog: Codable, Equatable, Sendable {
  enum Sizes: String, Codable { case counting, counted }

  static let key = ReservedKey.prefix + "catalog"

  var format = 1
  var hasDeadlines = false
  var indexes: [StoredIndex] = []
  /// The identifiers of indexes whose records are still to be removed.
  var droppedIndexes: [Int] = []
  var lastIndexID = 0
  /// Set once the store has been used as a cache.
  var sizes: Sizes?

  init() {}

  init(_ data: Data) throws {
    struct Header: Decodable { let format: Int }
    if let layer = MissingLayer(formOf: data) { throw layer.error }
    do {
      guard try JSONDecoder().decode(Header.self, from: data).format == 1 else {
        throw ArchiveError(.tooNew, "the store's catalog has a later format", remedy: "Update ArchiveKit.")
      }
      self = try JSONDecoder().decode(Catalog.self, from: data)
    } catch is DecodingError {
      throw ArchiveError(
        .corrupt, "the store's catalog of indexes and deadlines is unreadable",
        remedy: "Open the store with the layers that wrote it, or copy its values to a new one.")
    }
  }

  /// Whether a reserved key is the catalog or one of the records that it describes, and not a record of some layer.
  static func describes(_ key: String) -> Bool {
    let name = key.dropFirst().prefix { $0 != ":" }
    let isOfIndex = name.first == "i" && Int(name.dropFirst()) != nil
    return isOfIndex || [Self.key, Cache.totalKey, Cache.cursorKey].contains(key)
      || [Deadline.byKey, Deadline.byTime, Cache.byKey, Cache.byUse].contains { key.utf8.starts(with: $0.prefix.utf8) }
  }

  func encoded() throws -> Data {
    let encoder = JSONEncoder()
    encoder.outputFormatting = .sortedKeys
    return try encoder.encode(self)
  }
}

/// A family of reserved records, one for each key or for each key and time.
struct RecordFamily: Sendable {
  let prefix: String

  init(_ name: String) { prefix = ReservedKey.prefix + name + ":" }

  var all: KeyScan { KeyScan(prefix: prefix) }

  subscript(key: String) -> String { prefix + key }

  /// These sort by time, which must not be negative.
  subscript(time: Int64, key: String) -> String { prefix + Data(numbers: time).hex + " " + key }

  func key(of record: String) -> String { record.droppingBytes(prefix.utf8.count) }

  func timeAndKey(of record: String) -> (time: Int64, key: String) {
    let digits = String(decoding: record.utf8.dropFirst(prefix.utf8.count).prefix(16), as: UTF8.self)
    return (Int64(digits, radix: 16) ?? 0, record.droppingBytes(prefix.utf8.count + 17))
  }
}

extension Data {
  /// Eight big-endian bytes each.
  init(numbers: Int64...) { self.init(numbers.flatMap { UInt64(bitPattern: $0).bigEndianBytes }) }

  /// Nil unless this is `count` numbers, none of them negative.
  func number(_ position: Int = 0, of count: Int = 1) -> Int64? {
    guard self.count == count * 8 else { return nil }
    let number = ByteView.lending(self) { $0.load(Int64.self, at: position * 8).bigEndian }
    return number < 0 ? nil : number
  }
}

extension UInt64 {
  var bigEndianBytes: [UInt8] { Array(count: 8) { UInt8(truncatingIfNeeded: self >> (56 - 8 * $0)) } }
}

extension String {
  /// `dropFirst` would count a separator and a combining mark after it as one character.
  func droppingBytes(_ count: Int) -> String {
    ByteView.lending(self) { String(decoding: $0.buffer.dropFirst(count), as: UTF8.self) }
  }
}
