/// Finds values by key among a dictionary's entries, for code that asks for one key at a time.
struct KeyIndex {
  let keys: Elements
  let values: Elements
  /// Keys are mostly read in the order in which they were written, so the search starts after the last hit.
  private var next = 0
  private var table: [String: Int]?

  init(_ entries: DecodingSession.Entries, in session: DecodingSession) throws {
    (keys, values) = entries
    guard keys.count > 24 else { return }
    table = Dictionary(try session.texts(of: keys).enumerated().map { ($1, $0) }) { first, _ in first }
  }

  mutating func node(forKey key: String, in session: DecodingSession) throws -> Node? {
    if let table { return try table[key].map { try session.element($0, of: values) } }
    for _ in 0..<keys.count {
      let position = next
      next = next + 1 == keys.count ? 0 : next + 1
      let stored = try session.element(position, of: keys)
      let isMatch =
        stored.kind == .asciiString
        ? session.plist.isASCII(stored.object, equalTo: key) : try session.keyText(stored) == key
      if isMatch { return try session.element(position, of: values) }
    }
    return nil
  }
}

extension DecodingSession {
  func texts(of keys: Elements) throws -> [String] { try hashing { try map(keys, keyText) } }

  func keyText(_ key: Node) throws -> String {
    key.kind == .integer ? String(try integer(key) as Int128) : try string(key)
  }
}
