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

  /// Announces reads, listings and scans that are likely to follow. A remote store sends them along with the next call.
  func prefetch(keys: [String], listings: [KeyScan], scans: [KeyScan])
}

extension StoreSnapshot {
  /// Does nothing.
  public func prefetch(keys: [String], listings: [KeyScan], scans: [KeyScan]) {}

  package func prefetch(keys: [String]) { prefetch(keys: keys, listings: [], scans: []) }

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

  package func scanKeyByKey(_ scan: KeyScan, visit: (String, StoredValue) throws -> Bool) throws {
    var cursor = Cursor(scan)
    while let keys = try cursor.nextKeys(in: self, atMost: 1000) {
      for key in keys {
        guard let value = try naming(key, { try read(key) }) else { continue }
        guard try visit(key, value) else { return }
      }
    }
  }

  package func countKeyByKey(in scan: KeyScan) throws -> Int {
    var cursor = Cursor(scan)
    var count = 0
    while let keys = try cursor.nextKeys(in: self) { count += keys.count }
    return count
  }

  package func entries(in scan: KeyScan) throws -> [StoredEntry] {
    var entries: [StoredEntry] = []
    try self.scan(scan) {
      entries.append(($0, $1))
      return true
    }
    return entries
  }

  package func hasKeys(in scan: KeyScan) throws -> Bool { try !keys(in: scan.limited(to: 1)).isEmpty }

  /// Reads some keys so that a damaged value fails alone.
  package func readEach(_ keys: [String]) throws -> [Cursor.Item] {
    guard !keys.isEmpty else { return [] }
    do {
      guard keys.count > 1 else { return [Cursor.Item(key: keys[0], value: try naming(keys[0]) { try read(keys[0]) })] }
      let values = try read(keys)
      return Array(count: min(keys.count, values.count)) { Cursor.Item(key: keys[$0], value: values[$0]) }
    } catch let error as ArchiveError where error.isAboutValue {
      guard keys.count == 1 else { return try keys.flatMap { try readEach([$0]) } }
      return [Cursor.Item(key: keys[0], error: error)]
    }
  }
}

package typealias StoredEntry = (key: String, value: StoredValue)
