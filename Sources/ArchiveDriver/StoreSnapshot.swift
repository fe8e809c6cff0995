/// A read-only view of one state of a store, which a backend passes to a closure.
///
/// A snapshot is valid only during that closure, and is used by one thread. Only reading one key and listing keys are
/// required. The other methods have defaults, which a backend can replace with faster ones.
///
/// Any method may throw `storage` if the disk or server fails, or `conflict` if the store could not keep the state.
public protocol StoreSnapshot {
  /// Returns the value under a key, or nil if there is none.
  ///
  /// - Throws: A `corrupt` error if the value is damaged.
  func read(_ key: String) throws -> StoredValue?

  /// Returns the keys in a scan, in its order.
  ///
  /// Return fewer keys than the scan's limit only if no more follow.
  ///
  /// - Throws: A `storage` or `conflict` error, as described under ``StoreSnapshot``.
  func keys(in scan: KeyScan) throws -> [String]

  /// Returns the values under several keys in the order of the keys, with nil for each absent key.
  ///
  /// - Throws: A `corrupt` error if one of the values is damaged.
  func read(_ keys: [String]) throws -> [StoredValue?]

  /// Returns whether a key has a value, even a damaged one.
  ///
  /// - Throws: A `storage` or `conflict` error, as described under ``StoreSnapshot``. The default implementation reads
  ///   the value, and so also throws `corrupt` if the value is damaged.
  func contains(_ key: String) throws -> Bool

  /// Calls `visit` with each key of a scan and its value, until `visit` returns false.
  ///
  /// `visit` never calls back into the store.
  ///
  /// - Throws: Whatever `visit` throws, or a `corrupt` error at the first damaged value.
  func scan(_ scan: KeyScan, visit: (_ key: String, _ value: StoredValue) throws -> Bool) throws

  /// Returns the number of keys in a scan. Callers pass only scans without a limit.
  ///
  /// - Throws: A `storage` or `conflict` error, as described under ``StoreSnapshot``.
  func count(in scan: KeyScan) throws -> Int

  /// Announces reads that are likely to follow, so that a remote store can fetch them with its next round trip.
  ///
  /// - Parameters:
  ///   - keys: Keys whose values are likely to be read.
  ///   - listings: Scans whose keys are likely to be listed.
  ///   - scans: Scans whose keys and values are likely to be read.
  func prefetch(keys: [String], listings: [KeyScan], scans: [KeyScan])
}

extension StoreSnapshot {
  /// Fetches nothing in advance, which suits a store without round trips.
  public func prefetch(keys: [String], listings: [KeyScan], scans: [KeyScan]) {}

  package func prefetch(keys: [String]) { prefetch(keys: keys, listings: [], scans: []) }

  /// Reads the keys one at a time.
  ///
  /// - Throws: The error of the first read that fails.
  public func read(_ keys: [String]) throws -> [StoredValue?] {
    try keys.map { key in try naming(key) { try read(key) } }
  }

  /// Returns whether a key has a value, by reading the whole value.
  ///
  /// - Throws: Whatever that read throws, such as `corrupt` for a damaged value.
  public func contains(_ key: String) throws -> Bool { try read(key) != nil }

  /// Lists the scan's keys 1,000 at a time, and reads each value separately.
  ///
  /// - Throws: The first error of a listing, a read or `visit`.
  public func scan(_ scan: KeyScan, visit: (_ key: String, _ value: StoredValue) throws -> Bool) throws {
    try scanKeyByKey(scan, visit: visit)
  }

  /// Counts the scan's keys by listing all of them, a page at a time.
  ///
  /// - Throws: The first error of a listing.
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

  /// Reads several keys, and returns a damaged value's error in its item instead of throwing it. If reading all keys
  /// together meets such a value, they are read again one at a time.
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
