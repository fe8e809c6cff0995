/// A plist dictionary. Unlike `Dictionary`, it keeps keys apart that differ only in Unicode normalisation.
public struct PlistDictionary: Sendable {
  /// A key and its value. Keys are text, except in unusual binary plists.
  public typealias Entry = (key: PlistValue, value: PlistValue)

  /// The entries, in the order in which they were read or added.
  public private(set) var entries: [Entry]

  /// Creates a dictionary. Of two equal keys the last one wins.
  public init(_ entries: [Entry] = []) {
    self.init(entries, firstWins: false)
  }

  init(_ entries: consuming [Entry], firstWins: Bool) {
    self.entries = entries
    if self.entries.count > 12 || hasRepeatedKey() { mergeRepeatedKeys(firstWins: firstWins) }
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
      case (nil, let value?): entries.append((.string(key), value))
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
    // One bit for each key's length and ends rules out nearly every comparison.
    var seen: UInt64 = 0
    for later in entries.indices {
      var summary = 0
      if case .string(let text) = entries[later].key {
        summary = text.utf8.count &* 11 &+ Int(text.utf8.first ?? 0) &* 3 &+ Int(text.utf8.last ?? 0)
      }
      let bit: UInt64 = 1 &<< UInt64(truncatingIfNeeded: summary)
      if seen & bit != 0, (0..<later).contains(where: { entries[$0].key == entries[later].key }) { return true }
      seen |= bit
    }
    return false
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
    self.init(elements.map { (.string($0), $1) })
  }

  /// Compares the entries, whatever their order.
  public static func == (left: PlistDictionary, right: PlistDictionary) -> Bool {
    left.entries.count == right.entries.count && left.sortedEntries.elementsEqual(right.sortedEntries, by: ==)
  }
}
