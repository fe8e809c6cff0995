/// Finds values by key among a dictionary's entries, for code that asks for one key at a time.
struct KeyIndex {
  let keys: Elements
  let values: Elements
  /// Keys are mostly read in the order in which they were written, so the search starts after the last hit.
  private var next = 0
  private var table: [String: Int]?

  init(_ entries: ArchiveReader.Entries, in reader: ArchiveReader) throws {
    (keys, values) = entries
    guard keys.count > 24 else { return }
    table = Dictionary(try reader.texts(of: keys).enumerated().map { ($1, $0) }) { first, _ in first }
  }

  mutating func node(forKey key: String, in reader: ArchiveReader) throws -> Node? {
    if let table { return try table[key].map { try reader.element($0, of: values) } }
    for _ in 0..<keys.count {
      let position = next
      next = next + 1 == keys.count ? 0 : next + 1
      let stored = try reader.element(position, of: keys)
      let isMatch =
        stored.kind == .asciiString
        ? reader.plist.isASCII(stored.object, equalTo: key) : try reader.keyText(stored) == key
      if isMatch { return try reader.element(position, of: values) }
    }
    return nil
  }
}

extension ArchiveReader {
  func texts(of keys: Elements) throws -> [String] { try hashing { try map(keys, keyText) } }

  func keyText(_ key: Node) throws -> String {
    key.kind == .integer ? String(try integer(key) as Int128) : try string(key)
  }
}
