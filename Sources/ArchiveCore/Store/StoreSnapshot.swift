/// One state of a store, lent to a closure and used by one thread. Two methods are required; the rest save work.
public protocol StoreSnapshot {
  /// The value under a key, or nil if there is none. A damaged value throws.
  func read(_ key: String) throws -> StoredValue?

  /// The keys of a scan, in its order. Fewer than its limit means that none follow.
  func keys(in scan: KeyScan) throws -> [String]

  /// The values under some keys, in the same order.
  func read(_ keys: [String]) throws -> [StoredValue?]

  /// Whether a key has a value, damaged or not.
  func contains(_ key: String) throws -> Bool

  /// Passes on each key of a scan with its value, until `visit` returns false. `visit` never uses the store.
  func scan(_ scan: KeyScan, visit: (_ key: String, _ value: StoredValue) throws -> Bool) throws

  /// The number of keys in a scan that has no limit.
  func count(in scan: KeyScan) throws -> Int
}

extension StoreSnapshot {
  /// Reads one after the other.
  public func read(_ keys: [String]) throws -> [StoredValue?] {
    try keys.map { key in try naming(key) { try read(key) } }
  }

  /// Reads the value to see whether there is one.
  public func contains(_ key: String) throws -> Bool { try read(key) != nil }

  /// Lists the keys and reads each.
  public func scan(_ scan: KeyScan, visit: (_ key: String, _ value: StoredValue) throws -> Bool) throws {
    try scanKeyByKey(scan, visit: visit)
  }

  /// Lists the keys, a page at a time.
  public func count(in scan: KeyScan) throws -> Int { try countKeyByKey(in: scan) }

  func scanKeyByKey(_ scan: KeyScan, visit: (String, StoredValue) throws -> Bool) throws {
    try forEachPage(of: scan, size: 1000) { keys in
      try keys.allSatisfy { key in try naming(key) { try read(key) }.map { try visit(key, $0) } ?? true }
    }
  }

  func countKeyByKey(in scan: KeyScan) throws -> Int {
    var count = 0
    try forEachPage(of: scan) {
      count += $0.count
      return true
    }
    return count
  }

  /// Lists a scan in pages, until `visit` returns false. They are large, since some backends sort all keys for each.
  func forEachPage(of scan: KeyScan, size: Int = 10_000, visit: ([String]) throws -> Bool) throws {
    var rest = scan
    while rest.limit > 0 {
      let page = try keys(in: rest.limited(to: size))
      guard let last = page.last, try visit(page), page.count == size else { return }
      rest.resume(after: last.utf8, count: page.count)
    }
  }

  func entries(in scan: KeyScan) throws -> [StoredEntry] {
    var entries: [StoredEntry] = []
    try self.scan(scan) {
      entries.append(($0, $1))
      return true
    }
    return entries
  }

  /// The start of a scan, of a size that is easy to hold. It is empty only if the scan is.
  ///
  /// A damaged value ends the chunk, and throws only when it comes first.
  func chunk(of scan: KeyScan) throws -> [StoredEntry] {
    var (entries, size): ([StoredEntry], Int) = ([], 0)
    do {
      try self.scan(scan.limited(to: 500)) { key, value in
        entries.append((key, value))
        size += value.data.count
        return size < 4 << 20
      }
    } catch let error as ArchiveError where error.isAboutValue && !entries.isEmpty {}
    return entries
  }

  /// Visits a scan's values in bounded memory. Unlike that of ``scan(_:visit:)``, this closure may use the store.
  func forEachChunk(of scan: KeyScan, _ body: ([StoredEntry]) throws -> Void) throws {
    var rest = scan
    while case let entries = try chunk(of: rest), let last = entries.last {
      try body(entries)
      rest.resume(after: last.key.utf8, count: entries.count)
    }
  }
}

typealias StoredEntry = (key: String, value: StoredValue)

extension KeyScan {
  /// A user's arguments, within a collection's prefix. They cannot reach reserved keys.
  init(in base: String, _ prefix: String = "", _ after: String? = nil, _ limit: Int = .max, _ descending: Bool = false)
  {
    let prefix = (base + prefix).composed
    let isPossible = prefix.utf8.first ?? 0x20 >= 0x20
    self.init(
      prefix: prefix, after: after.map { (base + $0).composed }, limit: isPossible ? limit : 0, descending: descending)
  }

  func limited(to most: Int) -> KeyScan {
    var scan = self
    scan.limit = min(limit, most)
    return scan
  }
}

extension ArchiveError {
  /// Whether this can be the fault of one value, in a store that is sound otherwise.
  package var isAboutValue: Bool { kind == .corrupt || kind == .limit || kind == .unknownKey || kind == .unprotected }
}

/// A store's own calls in the shape of a snapshot. Each sees the latest state.
struct LatestState: StoreSnapshot {
  let store: any ArchiveStore

  func read(_ key: String) throws -> StoredValue? { try store.read(key) }

  func contains(_ key: String) throws -> Bool { try store.contains(key) }

  func read(_ keys: [String]) throws -> [StoredValue?] {
    guard store.capabilities.contains(.snapshots) else { return try keys.map(store.read) }
    return try store.read(keys)
  }

  func keys(in scan: KeyScan) throws -> [String] {
    if store.capabilities.contains(.snapshots) { return try store.withSnapshot { try $0.keys(in: scan) } }
    // A range has a prefix and a start, and goes upwards. What the bounds share is such a prefix.
    let shared = zip(scan.lowerBound, scan.upperBound).prefix { $0 == $1 }.map(\.0)
    let prefix = String(validating: shared, as: UTF8.self) ?? ""
    let after = scan.lowerBound.last == 0 ? String(validating: scan.lowerBound.dropLast(), as: UTF8.self) : nil
    let range = KeyRange(prefix: prefix, after: after, limit: scan.isDescending ? .max : scan.limit)
    let keys = try store.keys(in: range).filter(scan.contains)
    return scan.isDescending ? keys.suffix(scan.limit).reversed() : keys
  }
}
