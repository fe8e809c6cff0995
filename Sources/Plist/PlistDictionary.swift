/// A dictionary in a property list.
///
/// Unlike `Dictionary`, it keeps the order of its entries, and treats keys that differ only in Unicode normalisation as
/// different. Looking up a key takes linear time.
public struct PlistDictionary: Sendable {
  /// A key and its value. Keys are text, except in unusual binary plists.
  public typealias Entry = (key: PlistValue, value: PlistValue)

  /// The keys, in the order in which they were read or added.
  ///
  /// They are stored apart from the values, so that the many objects of one class in an archive can share one array.
  public private(set) var keys: [PlistValue]
  /// The values, in the order of their keys.
  public private(set) var values: [PlistValue]

  /// Creates a dictionary from key-value pairs. If a key is repeated, its last value wins.
  ///
  /// - Complexity: O(*n*) on average, where *n* is the number of entries.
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

  /// The key-value pairs, in the order of ``keys``.
  ///
  /// - Complexity: O(*n*), since each access builds a new array.
  public var entries: [Entry] { zip(keys, values).map { ($0, $1) } }

  /// Accesses the value for a text key, which is nil if the key is absent. Assigning nil removes the entry.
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

  /// The entries in the order in which they are written: keys that are not text first, then text keys in byte order.
  package var sortedEntries: [Entry] { keys.keyOrder.map { (keys[$0], values[$0]) } }

  private func hasRepeatedKey() -> Bool {
    // A 512-bit Bloom filter of the keys so far. A key is compared with the earlier ones only if its bit is set.
    var seen = SIMD8<UInt64>()
    for later in keys.indices {
      var hash: UInt64 = 0
      if case .string(let text) = keys[later] { hash = Self.quickHash(of: text) &* 0x9E37_79B9_7F4A_7C15 }
      let word = Int(hash >> 61)
      let bit = (1 as UInt64) &<< (hash >> 55)
      if seen[word] & bit != 0, keys[..<later].contains(keys[later]) { return true }
      seen[word] |= bit
    }
    return false
  }

  /// A cheap hash of a key: the sum of its first eight bytes, read as one number, and its length.
  @inline(__always)
  private static func quickHash(of text: String) -> UInt64 {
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

  /// Returns whether two dictionaries have the same entries, in any order.
  ///
  /// - Complexity: O(*n*) comparisons if the keys are in the same order, and otherwise O(*n* log *n*).
  public static func == (left: PlistDictionary, right: PlistDictionary) -> Bool {
    if left.keys == right.keys { return left.values == right.values }
    return left.count == right.count && left.sortedEntries.elementsEqual(right.sortedEntries, by: ==)
  }
}

extension [PlistValue] {
  /// The indices of these keys, sorted into the order in which the keys are written.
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
