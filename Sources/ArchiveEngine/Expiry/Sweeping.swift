/// Decides when a save first sweeps, that is, removes expired values, so that not every save pays for the search.
struct SweepSchedule {
  private let savesBetweenSweeps: Int
  private let microsecondsBetweenSweeps: Int64
  private var saves = 0
  private var lastSweep: Int64 = 0

  /// A sweep is due after 16 saves, or at a save one second after the last sweep. On a remote store even an empty
  /// search costs a round trip, so the limits are 256 saves and a minute.
  init(isRemote: Bool) {
    savesBetweenSweeps = isRemote ? 256 : 16
    microsecondsBetweenSweeps = isRemote ? 60_000_000 : 1_000_000
  }

  mutating func note(saves count: Int) { saves += count }

  /// Returns how many expired values to remove now, and restarts the schedule. Returns zero if no sweep is due. The
  /// result is otherwise at least twice the number saved since the last sweep, so that sweeping catches up.
  mutating func allowance(at now: Int64) -> Int {
    guard saves >= savesBetweenSweeps || saves > 0 && abs(now - lastSweep) >= microsecondsBetweenSweeps else {
      return 0
    }
    lastSweep = now
    return max(64, exchange(&saves, with: 0) * 2)
  }
}

extension Expiry {
  /// Counts saves, and postpones the commit for a sweep of expired values if one is due. The sweep runs first, so that
  /// an error from it still means that the write was not made.
  func sweepIfDue(before draft: Draft, saving count: Int) {
    guard count > 0 else { return }
    sweepSchedule.withLock { $0.note(saves: count) }
    // A sweep would change ranges that a transaction has listed. In that case, leave the sweep to the start of the next
    // transaction.
    guard draft.mayBePutOff, !draft.dependsOnRanges, let sweep = dueSweep() else { return }
    draft.putOff(until: sweep)
  }

  func dueSweep() -> (@Sendable (Engine) throws -> Void)? {
    let now = now
    let allowance = sweepSchedule.withLock { $0.allowance(at: now) }
    guard allowance > 0 else { return nil }
    return { engine in
      do {
        try engine.removeExpired(atMost: allowance)
      } catch let error as ArchiveError where error.isAboutValue {
        // A value that cannot be swept must not stop the saves of others. `removeExpired` and `verify` report it.
      }
    }
  }

  /// Removes `records`, which are entries of the `Timeline` whose deadlines have passed, and the values that they refer
  /// to, except for keys that the draft changes. Returns the number of values removed.
  @discardableResult
  func sweep(_ records: [String], in draft: Draft) throws -> Int {
    let due = records.filter { !draft.isChanging(Self.timeline.timeAndKey(of: $0).key) }
    let scheduled = due.map(Self.timeline.timeAndKey)
    // A `Timeline` entry whose time is not the deadline in its key's `Summary` is left over from damage. Remove that
    // entry, but keep the user's value.
    let summaries = try draft.summaries(of: scheduled.map(\.key))
    let expired = zip(scheduled, summaries).filter { $0.time == $1.contents.deadline }.map(\.0.key)
    for record in due { draft.set(nil, forRecord: record) }
    try draft.remove(expired)
    return expired.count
  }

  func sweep(in draft: Draft, while needsRoom: () throws -> Bool) throws {
    var cursor = Cursor(Self.timeline.through(now))
    while try needsRoom(), let records = try cursor.nextKeys(in: draft.state, atMost: 32) {
      try sweep(records, in: draft)
    }
  }
}

extension Engine {
  /// Removes expired values in short commits, examining at most `limit` deadlines. Returns the number of values
  /// removed.
  @discardableResult
  package func removeExpired(atMost limit: Int = .max) throws -> Int {
    try checkWritable()
    guard storage.keepsRecords else { return 0 }
    try upgradeIfNeeded()
    let due = Expiry.timeline.through(expiry.now)
    var examinedCount = 0
    var removedCount = 0
    try removeInSteps { size in
      guard examinedCount < limit, try storage.reading({ try $0.hasKeys(in: due) }) else { return false }
      let step = min(size, limit - examinedCount)
      var removedNow = 0
      try commit(locksAtOnce: true) { draft in
        removedNow = try expiry.sweep(draft.state.keys(in: due.limited(to: step)), in: draft)
      }
      examinedCount += step
      removedCount += removedNow
      return true
    }
    return removedCount
  }
}
