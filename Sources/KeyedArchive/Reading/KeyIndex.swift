/// Finds values by key among a dictionary's entries, for code that asks for one key at a time.
struct KeyIndex {
  let keys: Elements
  let values: Elements
  /// Keys are mostly read in the order in which they were written, so the search starts after the last hit.
  private var next = 0
  /// Each key's position, and whether it was asked for.
  private var table: [String: (position: Int, wasAsked: Bool)]?
  /// A bit for each position that was asked for, if there is no table.
  private var asked: UInt32 = 0

  init(_ entries: ArchiveReader.Entries, in reader: ArchiveReader) throws {
    (keys, values) = entries
    guard keys.count > 24 else { return }
    table = Dictionary(try reader.texts(of: keys).enumerated().map { ($1, ($0, false)) }) { first, _ in first }
  }

  mutating func node(forKey key: String, in reader: ArchiveReader) throws -> Node? {
    if table != nil { return try node(inTableForKey: key, in: reader) }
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

  var askedCount: Int { table?.values.count(where: \.wasAsked) ?? asked.nonzeroBitCount }

  /// For an object, the key of whose class is never asked for.
  var hasUnaskedFields: Bool { askedCount + 1 < keys.count }

  func wasAsked(_ storedKey: String, at position: Int) -> Bool {
    table?[storedKey]?.wasAsked ?? (asked >> position & 1 == 1)
  }

  @inline(never)
  private mutating func node(inTableForKey key: String, in reader: ArchiveReader) throws -> Node? {
    guard let position = table?[key]?.position else { return nil }
    table?[key]?.wasAsked = true
    return try reader.element(position, of: values)
  }
}

extension ArchiveReader {
  /// In a large archive, the same few keys come again and again.
  @inline(__always)
  fileprivate func isKey(_ index: Int, equalTo key: String) throws -> Bool {
    if memo.recentWords.count > 0, memo.recentWords[index & 255].index == index {
      return memo.recentWords[index & 255].text == key
    }
    let stored = try node(index)
    guard stored.kind == .asciiString else { return try keyText(stored) == key }
    guard plist.isASCII(stored.object, equalTo: key) else { return false }
    if stored.object.count < 16, keepsWords { memo.recentWords[index & 255] = (index, key) }
    return true
  }

  func texts(of keys: Elements) throws -> [String] { try hashing { try map(keys, keyText) } }

  func keyText(_ key: Node) throws -> String {
    key.kind == .integer ? String(try integer(key) as Int128) : try string(key)
  }
}
