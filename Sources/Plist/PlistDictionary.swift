/// A plist dictionary. Unlike `Dictionary`, it keeps keys apart that differ only in Unicode normalisation.
public struct PlistDictionary: Sendable {
  /// A key and its value. Keys are text, except in unusual binary plists.
  public struct Entry: Equatable, Sendable {
    /// The key.
    public var key: PlistValue
    /// The value.
    public var value: PlistValue

    /// Creates an entry.
    public init(key: PlistValue, value: PlistValue) {
      self.key = key
      self.value = value
    }
  }

  /// The entries, in the order in which they were read or added.
  public private(set) var entries: [Entry]

  /// Creates a dictionary. Of two equal keys the last one wins.
  public init(_ entries: [Entry] = []) {
    self.init(entries, firstWins: false)
  }

  init(_ entries: consuming [Entry], firstWins: Bool) {
    self.entries = entries
    if self.entries.count > 64 || hasRepeatedKey() { mergeRepeatedKeys(firstWins: firstWins) }
  }

  /// The value under a text key.
  ///
  /// - Complexity: O(*n*).
  public subscript(key: String) -> PlistValue? {
    get { position(of: key).map { entries[$0].value } }
    set {
      switch (position(of: key), newValue) {
      case (let position?, let value?): entries[position].value = value
      case (let position?, nil): entries.remove(at: position)
      case (nil, let value?): entries.append(Entry(key: .string(key), value: value))
      case (nil, nil): break
      }
    }
  }

  /// Text keys in byte order, after any other keys.
  package var sortedEntries: [Entry] {
    entries.sorted { left, right in
      switch (left.key, right.key) {
      case (.string(let a), .string(let b)): a.precedesInBytes(b)
      case (.string, _): false
      case (_, .string): true
      default: "\(left.key)" < "\(right.key)"
      }
    }
  }

  private func position(of key: String) -> Int? {
    entries.firstIndex { $0.key == .string(key) }
  }

  private func hasRepeatedKey() -> Bool {
    // One bit for a summary of each key rules out nearly every comparison.
    var seen = SIMD8<UInt64>()
    for later in entries.indices {
      var summary: UInt64 = 0
      if case .string(let text) = entries[later].key { summary = Self.summary(of: text) &* 0x9E37_79B9_7F4A_7C15 }
      let (word, bit) = (Int(summary >> 61), (1 as UInt64) &<< (summary >> 55))
      if seen[word] & bit != 0, (0..<later).contains(where: { entries[$0].key == entries[later].key }) { return true }
      seen[word] |= bit
    }
    return false
  }

  /// The first eight bytes and the length.
  @inline(__always)
  private static func summary(of text: String) -> UInt64 {
    if let short = ShortText(text) { return short.low &+ UInt64(truncatingIfNeeded: short.count) }
    return ByteView.lending(text) { bytes in
      (0..<8).reduce(UInt64(bytes.count)) { $0 &+ UInt64(bytes.peek($1)) &<< UInt64(8 * $1) }
    }
  }

  private mutating func mergeRepeatedKeys(firstWins: Bool) {
    var positions = [PlistValue: Int](minimumCapacity: entries.count)
    for entry in entries {
      if let position = positions[entry.key] {
        if !firstWins { entries[position].value = entry.value }
      } else {
        entries[positions.count] = entry
        positions[entry.key] = positions.count
      }
    }
    entries.removeLast(entries.count - positions.count)
  }
}

extension PlistDictionary: Equatable, ExpressibleByDictionaryLiteral {
  /// Creates a dictionary with text keys.
  public init(dictionaryLiteral elements: (String, PlistValue)...) {
    self.init(elements.map { Entry(key: .string($0), value: $1) })
  }

  /// Compares the entries, whatever their order.
  public static func == (left: PlistDictionary, right: PlistDictionary) -> Bool {
    left.entries.count == right.entries.count && left.sortedEntries == right.sortedEntries
  }
}
