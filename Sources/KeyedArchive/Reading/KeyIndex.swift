/// Looks up the values of one stored dictionary or object by key, and remembers which keys were asked for.
///
/// It serves code that asks for one key at a time, such as `init(from:)` and `init(coder:)`. Up to 24 keys are searched
/// linearly, and more through a hash table.
struct KeyIndex {
  let keys: Elements
  let values: Elements
  /// Where the next linear search starts: after the last hit, since keys are mostly read in the order written.
  private var next = 0
  /// Each key's position, and whether it was asked for. Nil if the keys are searched linearly.
  private var table: [String: (position: Int, wasAsked: Bool)]?
  /// One bit for each position that was asked for. Used only when `table` is nil.
  private var asked: UInt32 = 0

  init(_ entries: ArchiveReader.Entries, in reader: ArchiveReader) throws {
    keys = entries.keys
    values = entries.values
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

  /// Whether an object has fields that were never asked for. Its `$class` key does not count, since nobody asks for it.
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
  /// Whether the plist object at `index` is the text `key`. Short keys are cached, since a large archive repeats the
  /// same few.
  @inline(__always)
  fileprivate func isKey(_ index: Int, equalTo key: String) throws -> Bool {
    if memo.shortStrings.count > 0, memo.shortStrings[index & 255].index == index {
      return memo.shortStrings[index & 255].text == key
    }
    let stored = try node(index)
    guard stored.kind == .asciiString else { return try keyText(stored) == key }
    guard plist.isASCII(stored.object, equalTo: key) else { return false }
    if stored.object.count < 16, cachesShortStrings { memo.shortStrings[index & 255] = (index, key) }
    return true
  }

  func texts(of keys: Elements) throws -> [String] { try hashing { try map(keys, keyText) } }

  /// Returns a key as text. An integer key gives its decimal digits.
  func keyText(_ key: Node) throws -> String {
    key.kind == .integer ? String(try integer(key) as Int128) : try string(key)
  }
}
