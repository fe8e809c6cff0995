/// A state of a store without the values whose deadlines have passed. Reserved records show as they are.
///
/// Only a read shows whether the store has any reserved records. So while it seems to have none, each call reads first
/// and asks again afterwards.
final class UnexpiredState: StoreSnapshot {
  private let stored: any StoreSnapshot
  private let expiry: Expiry
  private let storage: Storage
  /// One time for the whole state.
  private lazy var now = expiry.now
  private var hasExpiredValues: Bool?

  init(_ stored: any StoreSnapshot, expiry: Expiry, storage: Storage) {
    self.stored = stored
    self.expiry = expiry
    self.storage = storage
  }

  func read(_ key: String) throws -> StoredValue? {
    if ReservedKey.contains(key) { return try stored.read(key) }
    if !storage.mayHoldRecords {
      let value = try stored.read(key)
      if value == nil || !storage.mayHoldRecords { return value }
    }
    return try read([key])[0]
  }

  func read(_ keys: [String]) throws -> [StoredValue?] {
    guard !keys.isEmpty else { return [] }
    if keys.allSatisfy(ReservedKey.contains) { return try stored.read(keys) }
    if !storage.mayHoldRecords {
      let values = try stored.read(keys)
      if !storage.mayHoldRecords { return values }
    }
    // Read each key's deadline in the same call. Reserved keys have none, so repeat the key to keep the halves aligned.
    var names: [String] = []
    names.reserveCapacity(keys.count * 2)
    names += keys
    for key in keys { names.append(ReservedKey.contains(key) ? key : Expiry.byKey[key]) }
    var values: [StoredValue?]
    do {
      values = try stored.read(names)
    } catch let error as ArchiveError where error.isAboutValue {
      // An expired value is absent, even if it is damaged.
      let expired = try Expiry.expired(among: keys, at: now, in: stored)
      guard !expired.isEmpty else { throw error }
      return try keys.map { expired.contains($0) ? nil : try read($0) }
    }
    for index in keys.indices where values[index] != nil && !ReservedKey.contains(keys[index]) {
      guard let record = values[keys.count + index] else { continue }
      guard let deadline = record.data.number() else { throw Expiry.damagedDeadline(ofKey: keys[index]) }
      if deadline <= now { values[index] = nil }
    }
    values.removeLast(keys.count)
    return values
  }

  func contains(_ key: String) throws -> Bool {
    guard try stored.contains(key) else { return false }
    return try !storage.mayHoldRecords || ReservedKey.contains(key) || !unexpired(among: [key]).isEmpty
  }

  func keys(in scan: KeyScan) throws -> [String] {
    let firstPage = try stored.keys(in: scan)
    guard let last = firstPage.last, try hasExpired(in: scan) else { return firstPage }
    var keys = try unexpired(among: firstPage)
    guard firstPage.count == scan.limit else { return keys }
    var rest = scan
    rest.limit = .max
    var cursor = Cursor(rest)
    cursor.advance(past: last)
    while keys.count < scan.limit, let page = try cursor.nextKeys(in: stored, atMost: max(scan.limit, 200)) {
      keys += try unexpired(among: page)
    }
    return Array(keys.prefix(scan.limit))
  }

  func scan(_ scan: KeyScan, visit: (String, StoredValue) throws -> Bool) throws {
    guard try !hasExpired(in: scan) else { return try scanKeyByKey(scan, visit: visit) }
    var isChecked = hasExpiredValues != nil || scan.isReserved
    var mustRestart = false
    try stored.scan(scan) { key, value in
      mustRestart = !isChecked && storage.mayHoldRecords
      isChecked = true
      return try !mustRestart && visit(key, value)
    }
    if mustRestart { try self.scan(scan, visit: visit) }
  }

  func count(in scan: KeyScan) throws -> Int {
    let count = scan.limit == 0 ? 0 : try stored.count(in: scan)
    return try count > 0 && hasExpired(in: scan) ? countKeyByKey(in: scan) : count
  }

  private func hasExpired(in scan: KeyScan) throws -> Bool {
    guard !scan.isReserved, storage.mayHoldRecords else { return false }
    hasExpiredValues = try hasExpiredValues ?? stored.hasKeys(in: Expiry.passed(by: now))
    return hasExpiredValues == true
  }

  private func unexpired(among keys: [String]) throws -> [String] {
    let expired = try Expiry.expired(among: keys, at: now, in: stored)
    return keys.filter { !expired.contains($0) }
  }
}
