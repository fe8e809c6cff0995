/// A plist dictionary. Unlike `Dictionary`, it keeps keys apart that differ only in Unicode normalisation.
public struct PlistDictionary: Sendable {
  /// A key and its value. Keys are text, except in unusual binary plists.
  public typealias Entry = (key: PlistValue, value: PlistValue)

  // Apart, so that the many objects of one class in an archive can share their keys.
  /// The keys, in the order in which they were read or added.
  public private(set) var keys: [PlistValue]
  /// The values, in the order of their keys.
  public private(set) var values: [PlistValue]

  /// Creates a dictionary. Of two equal keys the last one wins.
  public init(_ entries: [Entry] = []) {
    self.init(keys: entries.map(\.key), values: entries.map(\.value), firstWins: false)
  }

  init(keys: consuming [PlistValue], values: consuming [PlistValue], firstWins: Bool) {
    self.init(distinctKeys: keys, values: values)
    if self.keys.count > 64 || hasRepeatedKey() { mergeRepeatedKeys(firstWins: firstWins) }
  }

  init(distinctKeys: consuming [PlistValue], values: consuming [PlistValue]) {
    self.keys = distinctKeys
    self.values = values
  }

  /// The number of entries.
  public var count: Int { keys.count }

  /// The keys with their values.
  public var entries: [Entry] { zip(keys, values).map { ($0, $1) } }

  /// The value under a text key.
  ///
  /// - Complexity: O(*n*).
  public subscript(key: String) -> PlistValue? {
    get { keys.firstIndex(of: .string(key)).map { values[$0] } }
    set {
      switch (keys.firstIndex(of: .string(key)), newValue) {
      case (let position?, let value?): values[position] = value
      case (let position?, nil):
        keys.remove(at: position)
        values.remove(at: position)
      case (nil, let value?):
        keys.append(.string(key))
        values.append(value)
      case (nil, nil): break
      }
    }
  }

  /// Text keys in byte order, after any other keys.
  package var sortedEntries: [Entry] { keys.keyOrder.map { (keys[$0], values[$0]) } }

  private func hasRepeatedKey() -> Bool {
    // One bit for a summary of each key rules out nearly every comparison.
    var seen = SIMD8<UInt64>()
    for later in keys.indices {
      var summary: UInt64 = 0
      if case .string(let text) = keys[later] { summary = Self.summary(of: text) &* 0x9E37_79B9_7F4A_7C15 }
      let word = Int(summary >> 61)
      let bit = (1 as UInt64) &<< (summary >> 55)
      if seen[word] & bit != 0, keys[..<later].contains(keys[later]) { return true }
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
    var positions = [PlistValue: Int](minimumCapacity: keys.count)
    for (key, value) in zip(keys, values) {
      if let position = positions[key] {
        if !firstWins { values[position] = value }
      } else {
        keys[positions.count] = key
        values[positions.count] = value
        positions[key] = positions.count
      }
    }
    keys.removeLast(keys.count - positions.count)
    values.removeLast(values.count - positions.count)
  }
}

extension PlistDictionary: Equatable, ExpressibleByDictionaryLiteral {
  /// Creates a dictionary with text keys.
  public init(dictionaryLiteral elements: (String, PlistValue)...) {
    self.init(elements.map { (.string($0), $1) })
  }

  /// Compares the entries, whatever their order.
  public static func == (left: PlistDictionary, right: PlistDictionary) -> Bool {
    if left.keys == right.keys { return left.values == right.values }
    return left.count == right.count && left.sortedEntries.elementsEqual(right.sortedEntries, by: ==)
  }
}

extension [PlistValue] {
  /// The positions of these keys in the order in which they are written.
  var keyOrder: [Int] {
    indices.sorted { left, right in
      switch (self[left], self[right]) {
      case (.string(let a), .string(let b)): a.precedesInBytes(b)
      case (.string, _): false
      case (_, .string): true
      default: self[left].precedes(self[right])
      }
    }
  }
}
