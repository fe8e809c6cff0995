/// Finds values by key among a dictionary's entries, for code that asks for one key at a time.
struct KeyIndex {
  let keys: Elements
  let values: Elements
  /// Keys are mostly read in the order in which they were written, so the search starts after the last hit.
  private var next = 0
  private var table: [String: Int]?
  /// A bit for each position that was asked for. With a table, they are in `askedInTable`.
  private var asked: UInt32 = 0
  private var askedInTable: Set<Int>?

  init(_ entries: ArchiveReader.Entries, in reader: ArchiveReader) throws {
    (keys, values) = entries
    guard keys.count > 24 else { return }
    table = Dictionary(try reader.texts(of: keys).enumerated().map { ($1, $0) }) { first, _ in first }
  }

  mutating func node(forKey key: String, in reader: ArchiveReader) throws -> Node? {
    if let table {
      guard let position = table[key] else { return nil }
      if askedInTable?.insert(position) == nil { askedInTable = [position] }
      return try reader.element(position, of: values)
    }
    for _ in 0..<keys.count {
      let position = next
      next = next + 1 == keys.count ? 0 : next + 1
      if try reader.isKey(reader.elementIndex(position, of: keys), equalTo: key) {
        asked |= 1 &<< UInt32(truncatingIfNeeded: position)
        return try reader.element(position, of: values)
      }
    }
    return nil
  }

  var askedCount: Int { askedInTable?.count ?? asked.nonzeroBitCount }

  func wasAsked(_ position: Int) -> Bool { askedInTable?.contains(position) ?? (asked >> position & 1 == 1) }
}

extension ArchiveReader {
  /// In a large archive, the same few keys come again and again.
  @inline(__always)
  fileprivate func isKey(_ index: Int, equalTo key: String) throws -> Bool {
    if recentWords.count > 0, recentWords[index & 255].index == index { return recentWords[index & 255].text == key }
    let stored = try node(index)
    guard stored.kind == .asciiString else { return try keyText(stored) == key }
    guard plist.isASCII(stored.object, equalTo: key) else { return false }
    if stored.object.count < 16, keepsWords { recentWords[index & 255] = (index, key) }
    return true
  }

  func texts(of keys: Elements) throws -> [String] { try hashing { try map(keys, keyText) } }

  func keyText(_ key: Node) throws -> String {
    key.kind == .integer ? String(try integer(key) as Int128) : try string(key)
  }
}
