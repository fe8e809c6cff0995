import StoreSupport

/// A run of keys, in either direction. The bounds are compared with the keys' UTF-8 bytes.
///
/// A scan covers users' keys or reserved ones, never both.
public struct KeyScan: Hashable, Sendable {
  /// No key is below this. It is never empty.
  public package(set) var lowerBound: [UInt8]
  /// All keys are below this.
  public package(set) var upperBound: [UInt8]
  /// Whether the greatest key comes first.
  public let isDescending: Bool
  /// The greatest number of keys.
  public var limit: Int

  /// The keys that start with `prefix` and, in the scan's direction, come after `after`.
  public init(prefix: String = "", after: String? = nil, limit: Int = .max, descending: Bool = false) {
    // UTF-8 has no byte 0xFF, and no user's key starts below a space.
    lowerBound = prefix.isEmpty ? [0x20] : Array(prefix.utf8)
    upperBound = prefix.utf8 + [0xFF]
    isDescending = descending
    self.limit = max(limit, 0)
    if let after { resume(after: after.utf8, count: 0) }
  }

  /// The scan that gives a range's page.
  public init(_ range: KeyRange) {
    let isPossible = range.prefix.utf8.first ?? 0x20 >= 0x20
    self.init(prefix: range.prefix, after: range.after, limit: isPossible ? range.limit : 0)
  }

  /// Whether this covers reserved keys.
  public var isReserved: Bool { lowerBound[0] < 0x20 }

  /// Whether a name is a valid key in NFC, and lies between the bounds.
  public func contains(_ name: String) -> Bool {
    place(of: name) == 0 && (isReserved || Key.problem(with: name) == nil && name.isComposed)
  }

  /// Leaves out the `count` keys that were seen, the last of which is `key`.
  public mutating func resume(after key: some Collection<UInt8>, count: Int) {
    limit -= count
    if isDescending {
      if key.lexicographicallyPrecedes(upperBound) { upperBound = Array(key) }
    } else if !key.lexicographicallyPrecedes(lowerBound) {
      lowerBound = Array(key) + [0]
    }
  }

  /// The parts that lie outside and inside ``ReservedKey/packedPrefix``, in the scan's order. Each has the whole limit.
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

  /// Negative below the bounds, positive above them.
  func place(of name: String) -> Int {
    ByteView.lending(name) { $0.precedes(lowerBound) ? -1 : $0.precedes(upperBound) ? 0 : 1 }
  }
}

/// A list of keys that answers scans by bisection, for a backend that has its names in no order.
public struct SortedKeys: Sendable {
  private var keys: SortedMap<Void>

  /// Sorts some names, in any Unicode spelling. Those that are no valid keys are left out.
  public init(_ names: some Sequence<String>) {
    // In NFC, the order of strings is that of their bytes.
    let sorted = names.map(\.composed).filter(Self.isValid).sorted()
    keys = SortedMap(
      sorted: sorted.indices.compactMap { $0 > 0 && sorted[$0] == sorted[$0 - 1] ? nil : (sorted[$0], ()) })
  }

  /// The keys of a scan.
  public func keys(in scan: KeyScan) -> [String] { keys.entries(in: scan).map(\.key) }

  /// The number of keys in a scan that has no limit.
  public func count(in scan: KeyScan) -> Int { keys.count(in: scan) }

  /// Adds or removes a name. That takes little time, even while a copy of the list is in use.
  public mutating func set(_ name: String, isPresent: Bool) {
    if case let key = name.composed, Self.isValid(key) { keys[key] = isPresent ? () : nil }
  }

  private static func isValid(_ key: String) -> Bool { ReservedKey.contains(key) || Key.problem(with: key) == nil }
}

extension Array {
  /// The first index at which `isReached` holds. It must hold from there on.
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
