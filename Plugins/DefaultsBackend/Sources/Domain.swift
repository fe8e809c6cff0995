import ArchiveBackendKit

/// The parsed contents of a domain's plist file, which also serve ``DefaultsStore`` as a snapshot.
///
/// Entries that other programs wrote are kept exactly as they are.
struct Domain: StoreSnapshot, Sendable {
  /// The name of the one entry that holds all reserved records. It is valid in XML, but is not a valid user's key.
  private static var recordsEntry: String { "\u{7F}ArchiveKit" }

  /// The file's entries as they will be written back, without `recordsEntry`.
  private var entries: [PlistDictionary.Entry] = []
  /// Maps each user's key to its value. Swift treats all Unicode spellings of a key as equal, so if the file has
  /// several, the last one wins.
  private var values: [String: PlistValue] = [:]
  /// Maps the key of each reserved record, without the reserved prefix, to its bytes.
  private var records: [String: Data] = [:]
  /// All keys in order, sorted on first use. `apply` replaces the monitor, since copies of this value share it.
  private var listing = Monitor<SortedKeys?>(nil)
  private var format = ArchiveFormat.xml

  /// The limits for the whole file. They have no maximum size, since the store's size limit applies to each value.
  static var limits: ArchiveLimits { ArchiveLimits(maxSize: .max) }

  init() {}

  init(_ data: Data) throws {
    guard case .dictionary(let dictionary) = try PlistValue(data: data, limits: Self.limits) else {
      throw ArchiveError(.corrupt, "its top level is not a dictionary")
    }
    entries = dictionary.entries.filter { $0.key.string != Self.recordsEntry }
    format = DataFormat(detecting: data) == .binary ? .binary : .xml
    for entry in entries { if let key = entry.key.string, !ReservedKey.contains(key) { values[key] = entry.value } }
    guard let reserved = dictionary[Self.recordsEntry] else { return }
    let mark = Data((reserved["format"]?.string ?? "").utf8)
    guard try LayoutMarker.hasReservedRecords(mark, at: "the domain"),
      case .dictionary(let stored) = reserved["records"]
    else {
      throw ArchiveError(.corrupt, "its reserved records are missing")
    }
    for case (.string(let name), .data(let data)) in stored.entries { records[name] = data }
  }

  var hasRecords: Bool { !records.isEmpty }
  var hasMoveMark: Bool { records[String(ReservedKey.moveMark.dropFirst())] != nil }
  var isEmpty: Bool { entries.isEmpty && records.isEmpty }

  /// Reads a value. A data entry is returned as it is, and any other entry as a binary plist that is marked as native.
  func read(_ key: String) throws -> StoredValue? {
    if ReservedKey.contains(key) { return records[String(key.dropFirst())].map { StoredValue($0) } }
    guard let value = values[key] else { return nil }
    if case .data(let data) = value { return StoredValue(data) }
    var stored = StoredValue(try value.encoded(as: .binary, limits: Self.limits))
    stored.isNative = true
    return stored
  }

  func keys(in scan: KeyScan) -> [String] {
    listing.withLock { listing in
      let sorted = listing ?? SortedKeys(values.keys + records.keys.map { ReservedKey.prefix + $0 })
      listing = sorted
      return sorted
    }.keys(in: scan)
  }

  mutating func apply(_ changes: [StoreBatch.Change]) throws {
    let changed = Set(changes.map(\.key))
    entries.removeAll { $0.key.string.map(changed.contains) ?? false }
    listing = Monitor(nil)
    for change in changes {
      guard !ReservedKey.contains(change.key) else {
        records[String(change.key.dropFirst())] = change.data
        continue
      }
      let value = try change.data.map { change.isNative ? try PlistValue(data: $0, limits: Self.limits) : .data($0) }
      values[change.key] = value
      if let value { entries.append((.string(change.key), value)) }
    }
  }

  func encoded() throws -> Data {
    let stored = PlistValue.dictionary(PlistDictionary(records.map { (.string($0), .data($1)) }))
    let reserved = PlistValue.dictionary(["format": .string(LayoutMarker.reservedRecords), "records": stored])
    let plist = PlistValue.dictionary(
      PlistDictionary(entries + (hasRecords ? [(.string(Self.recordsEntry), reserved)] : [])))
    return try plist.encoded(preferring: format, limits: Self.limits)
  }
}
