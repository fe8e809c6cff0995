import ArchiveCore

/// The contents of a domain's file. Entries that others wrote are kept exactly as they are.
struct Domain: Sendable {
  private var entries: [PlistDictionary.Entry] = []
  /// By key, which in Swift covers all its Unicode spellings. The last spelling in the file wins.
  private var values: [String: PlistValue] = [:]
  private var format = ArchiveFormat.xml

  /// The size limit is for each value, and a domain holds many.
  static var limits: ArchiveLimits { ArchiveLimits(maxSize: .max) }

  init() {}

  init(_ data: Data) throws {
    guard case .dictionary(let dictionary) = try PlistValue(data: data, limits: Self.limits) else {
      throw ArchiveError(.corrupt, "its top level is not a dictionary")
    }
    entries = dictionary.entries
    format = DataFormat(detecting: data) == .binary ? .binary : .xml
    for entry in entries { if let key = entry.key.string { values[key] = entry.value } }
  }

  var keys: some Sequence<String> { values.keys }

  /// A data entry is an archive. Any other is offered as a plain plist.
  func value(forKey key: String) throws -> StoredValue? {
    guard let value = values[key] else { return nil }
    if case .data(let data) = value { return StoredValue(data) }
    return StoredValue(try value.encoded(as: .binary, limits: Self.limits))
  }

  mutating func apply(_ changes: [StoreBatch.Change]) {
    let changed = Set(changes.map(\.key))
    entries.removeAll { $0.key.string.map(changed.contains) ?? false }
    for change in changes {
      values[change.key] = change.data.map(PlistValue.data)
      if let data = change.data { entries.append((.string(change.key), .data(data))) }
    }
  }

  func encoded() throws -> Data {
    let plist = PlistValue.dictionary(PlistDictionary(entries))
    do {
      return try plist.encoded(as: format, limits: Self.limits)
    } catch let error as ArchiveError where error.kind == .unsupported {
      // Someone's entry has what XML cannot carry. Foundation reads a binary domain as well.
      return try plist.encoded(as: .binary, limits: Self.limits)
    }
  }
}
