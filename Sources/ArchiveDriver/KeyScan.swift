import StoreSupport

/// A range of keys to list or read from a snapshot, in ascending or descending order of their UTF-8 bytes.
///
/// A scan covers either users' keys or reserved keys (see ``ReservedKey``), never both.
public struct KeyScan: Hashable, Sendable {
  /// The inclusive lower bound, as bytes. It is never empty.
  public package(set) var lowerBound: [UInt8]
  /// The exclusive upper bound, as bytes. It need not be valid UTF-8.
  public package(set) var upperBound: [UInt8]
  /// Whether the greatest key comes first.
  public let isDescending: Bool
  /// The maximum number of keys to return.
  public var limit: Int

  /// Creates a scan of the keys that start with `prefix` and, in the scan's direction, come after `after`.
  public init(prefix: String = "", after: String? = nil, limit: Int = .max, descending: Bool = false) {
    // Users' keys never start with a byte below 0x20, so that bound leaves out the reserved keys. UTF-8 never contains
    // 0xFF, so appending it gives a bound above every key with the prefix.
    lowerBound = prefix.isEmpty ? [0x20] : Array(prefix.utf8)
    upperBound = prefix.utf8 + [0xFF]
    isDescending = descending
    self.limit = max(limit, 0)
    if let after { resume(after: after.utf8, count: 0) }
  }

  /// Creates an ascending scan of the same keys as `range`. It never includes reserved keys.
  public init(_ range: KeyRange) {
    let isPossible = range.prefix.utf8.first ?? 0x20 >= 0x20
    self.init(prefix: range.prefix, after: range.after, limit: isPossible ? range.limit : 0)
  }

  /// Whether the scan covers reserved keys instead of users' keys.
  public var isReserved: Bool { lowerBound[0] < 0x20 }

  /// Returns whether `name` lies between the bounds and, unless the scan is reserved, is a valid key in Unicode NFC.
  public func contains(_ name: String) -> Bool {
    place(of: name) == 0 && (isReserved || Key.problem(with: name) == nil && name.isComposed)
  }

  /// Narrows the scan to what follows a page that has been read.
  ///
  /// - Parameters:
  ///   - key: The UTF-8 bytes of the page's last key.
  ///   - count: The number of keys in the page, which is subtracted from ``limit``.
  public mutating func resume(after key: some Collection<UInt8>, count: Int) {
    limit -= count
    if isDescending {
      if key.lexicographicallyPrecedes(upperBound) { upperBound = Array(key) }
    } else if !key.lexicographicallyPrecedes(lowerBound) {
      lowerBound = Array(key) + [0]
    }
  }

  /// The scan split into the parts inside and outside ``ReservedKey/packedPrefix``, for a backend that stores the
  /// reserved records with that prefix separately.
  ///
  /// The parts are in the scan's order, and each keeps the scan's full limit.
  public var partsByPacking: [(scan: KeyScan, isPacked: Bool)] {
    guard isReserved else { return [(self, false)] }
    let borders = [lowerBound, Self.packed.lowerBound, Self.packed.upperBound, upperBound]
    let parts = (0..<3).compactMap { position -> (scan: KeyScan, isPacked: Bool)? in
      var part = self
      if lowerBound.lexicographicallyPrecedes(borders[position]) { part.lowerBound = borders[position] }
      if borders[position + 1].lexicographicallyPrecedes(upperBound) { part.upperBound = borders[position + 1] }
      return part.isEmpty ? nil : (part, position == 1)
    }
    return isDescending ? parts.reversed() : parts
  }

  private static let packed = KeyScan(prefix: ReservedKey.packedPrefix)

  package var isEmpty: Bool { !lowerBound.lexicographicallyPrecedes(upperBound) }

  package func limited(to most: Int) -> KeyScan {
    var scan = self
    scan.limit = min(limit, most)
    return scan
  }

  /// Returns -1 if `name` is below the bounds, 0 if it is between them, and 1 if it is above them.
  func place(of name: String) -> Int {
    ByteView.lending(name) { $0.precedes(lowerBound) ? -1 : $0.precedes(upperBound) ? 0 : 1 }
  }
}

/// A sorted set of keys that answers scans by binary search, for a backend that cannot list its keys in order.
public struct SortedKeys: Sendable {
  private var keys: SortedMap<Void>

  /// Creates the set from unordered names.
  ///
  /// Names are converted to Unicode NFC. Those that are neither valid nor reserved keys are left out.
  ///
  /// - Complexity: O(*n* log *n*), where *n* is the number of names.
  public init(_ names: some Sequence<String>) {
    // For strings in NFC, Swift's `<` gives the same order as comparing UTF-8 bytes.
    let sorted = names.map(\.composed).filter(Self.isValid).sorted()
    keys = SortedMap(
      sorted: sorted.indices.compactMap { $0 > 0 && sorted[$0] == sorted[$0 - 1] ? nil : (sorted[$0], ()) })
  }

  /// Returns the keys in a scan, in its order and up to its limit.
  ///
  /// - Complexity: A binary search, plus the number of keys returned.
  public func keys(in scan: KeyScan) -> [String] { keys.entries(in: scan).map(\.key) }

  /// Returns the number of keys between a scan's bounds, ignoring its limit.
  ///
  /// - Complexity: A binary search, plus one step for each chunk of up to 256 keys in the scan.
  public func count(in scan: KeyScan) -> Int { keys.count(in: scan) }

  /// Adds a name to the set, or removes it if `isPresent` is false.
  ///
  /// - Complexity: A binary search and a change to one chunk of up to 256 keys. While a copy of the set is in use, only
  ///   that chunk and the list of chunks are duplicated.
  public mutating func set(_ name: String, isPresent: Bool) {
    if case let key = name.composed, Self.isValid(key) { keys[key] = isPresent ? () : nil }
  }

  private static func isValid(_ key: String) -> Bool { ReservedKey.contains(key) || Key.problem(with: key) == nil }
}

extension Array {
  /// Returns the first index at which `isReached` is true, or `count` if there is none, by binary search. The predicate
  /// must also be true for all later elements.
  @inline(__always)
  package func bisect(_ isReached: (Element) -> Bool) -> Int {
    var low = 0
    var high = count
    while low < high {
      let middle = (low + high) / 2
      if isReached(self[middle]) { high = middle } else { low = middle + 1 }
    }
    return low
  }

  /// The part of a sorted array that lies between a scan's bounds.
  func indices(in scan: KeyScan, key: (Element) -> String) -> Range<Int> {
    bisect { scan.place(of: key($0)) >= 0 }..<bisect { scan.place(of: key($0)) > 0 }
  }
}

extension ByteView {
  @inline(__always)
  fileprivate func precedes(_ bound: [UInt8]) -> Bool {
    bound.withUnsafeBytes { precedes(ByteView($0.baseAddress, count: $0.count)) }
  }
}
