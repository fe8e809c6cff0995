/// A state of a store without the values whose deadlines have passed. Reserved records show as they are.
///
/// The store's flag for records is only good after a read, so each call reads first and looks at it then.
final class LiveState: StoreSnapshot {
  let keeper: RecordKeeper
  private let stored: any StoreSnapshot
  /// One time for the whole state.
  private(set) lazy var now = keeper.now
  private var knowsOfExpired: Bool?

  init(_ stored: any StoreSnapshot, keeper: RecordKeeper) { (self.stored, self.keeper) = (stored, keeper) }

  func read(_ key: String) throws -> StoredValue? {
    if ReservedKey.contains(key) { return try stored.read(key) }
    if !keeper.mayHoldRecords {
      let value = try stored.read(key)
      if value == nil || !keeper.mayHoldRecords { return value }
    }
    return try read([key])[0]
  }

  func read(_ keys: [String]) throws -> [StoredValue?] {
    guard !keys.isEmpty else { return [] }
    if !keeper.mayHoldRecords || keys.allSatisfy(ReservedKey.contains) {
      let values = try stored.read(keys)
      if !keeper.mayHoldRecords || keys.allSatisfy(ReservedKey.contains) { return values }
    }
    var names = keys
    // A reserved key has no deadline, and stands in for one.
    for key in keys { names.append(ReservedKey.contains(key) ? key : Deadline.byKey[key]) }
    var values = try stored.read(names)
    for index in keys.indices where values[index] != nil && !ReservedKey.contains(keys[index]) {
      if let deadline = try Deadline.time(in: values[keys.count + index], forKey: keys[index]), deadline <= now {
        values[index] = nil
      } else {
        keeper.cache?.noteUse(of: keys[index])
      }
    }
    values.removeLast(keys.count)
    return values
  }

  func contains(_ key: String) throws -> Bool {
    try stored.contains(key) && (!keeper.mayHoldRecords || ReservedKey.contains(key) || !living(among: [key]).isEmpty)
  }

  func keys(in scan: KeyScan) throws -> [String] {
    var (keys, rest): ([String], KeyScan) = ([], scan)
    while true {
      let page = try stored.keys(in: rest)
      guard let last = page.last, try hasExpired(in: scan) else { return keys + page }
      keys += try living(among: page)
      guard page.count == rest.limit, keys.count < scan.limit else { return Array(keys.prefix(scan.limit)) }
      rest.resume(after: last.utf8, count: 0)
      rest.limit = max(rest.limit, 200)
    }
  }

  func scan(_ scan: KeyScan, visit: (String, StoredValue) throws -> Bool) throws {
    guard try !hasExpired(in: scan) else { return try scanKeyByKey(scan, visit: visit) }
    var (isChecked, mustRestart) = (knowsOfExpired != nil || scan.isReserved, false)
    try stored.scan(scan) { key, value in
      mustRestart = !isChecked && keeper.mayHoldRecords
      isChecked = true
      return try !mustRestart && visit(key, value)
    }
    if mustRestart { try self.scan(scan, visit: visit) }
  }

  func count(in scan: KeyScan) throws -> Int {
    let count = scan.limit == 0 ? 0 : try stored.count(in: scan)
    return try count > 0 && hasExpired(in: scan) ? countKeyByKey(in: scan) : count
  }

  /// The first deadline after a moment that has just passed.
  func nextDeadline(since start: ContinuousClock.Instant) throws -> Int64? {
    guard keeper.mayHoldRecords else { return nil }
    let time = keeper.time(after: start - .now)
    var later = Deadline.byTime.all.limited(to: 1)
    later.lowerBound = Deadline.passed(by: time, limit: 1).upperBound
    return try stored.keys(in: later).first.map { Deadline.byTime.timeAndKey(of: $0).time }
  }

  private func hasExpired(in scan: KeyScan) throws -> Bool {
    guard !scan.isReserved, keeper.mayHoldRecords else { return false }
    knowsOfExpired = try knowsOfExpired ?? !stored.keys(in: Deadline.passed(by: now, limit: 1)).isEmpty
    return knowsOfExpired == true
  }

  /// A key whose deadline is damaged stays, so that `verify` finds it.
  private func living(among keys: [String]) throws -> [String] {
    try zip(keys, stored.read(keys.map { Deadline.byKey[$0] })).filter { $1?.data.number() ?? .max > now }.map(\.0)
  }
}
