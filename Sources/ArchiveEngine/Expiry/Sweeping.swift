/// Spaces the sweeps that writes make, so that a look for expired values does not come with each.
struct SweepSchedule {
  private var saves = 0
  private var lastSweep: Int64 = 0

  /// How many values to remove now. It is more than were saved, so that sweeping catches up.
  mutating func allowance(afterSaving count: Int, at now: Int64) -> Int {
    saves += count
    guard saves >= 16 || abs(now - lastSweep) >= 1_000_000 else { return 0 }
    lastSweep = now
    return max(64, exchange(&saves, with: 0) * 2)
  }
}

extension Expiry {
  /// The sweep comes before the write, so that a failure means that the write was not made.
  func sweepIfDue(before draft: Draft, saving count: Int) {
    guard count > 0, draft.mayBePutOff else { return }
    let now = now
    let allowance = sweepSchedule.withLock { $0.allowance(afterSaving: count, at: now) }
    if allowance > 0 { draft.putOff { try $0.removeExpired(atMost: allowance) } }
  }

  /// Removes the values that some passed deadlines are of, and returns how many.
  @discardableResult
  func sweep(_ records: [String], in draft: Draft) throws -> Int {
    let due = records.filter { !draft.isChanging(Self.byTime.timeAndKey(of: $0).key) }
    let scheduled = due.map(Self.byTime.timeAndKey)
    // A record that disagrees with the key's own deadline is left from damage, and goes alone.
    let deadlines = try draft.records(scheduled.map { Self.byKey[$0.key] })
    let expired = zip(scheduled, deadlines).filter { $0.time == $1?.number() }.map(\.0.key)
    for record in due { draft.set(nil, forRecord: record) }
    try draft.remove(expired)
    return expired.count
  }

  func sweep(in draft: Draft, while needsRoom: () throws -> Bool) throws {
    var cursor = Cursor(Self.passed(by: now))
    while try needsRoom(), let records = try cursor.nextKeys(in: draft.state, atMost: 32) {
      try sweep(records, in: draft)
    }
  }
}

extension Engine {
  /// Returns how many values it has removed.
  @discardableResult
  package func removeExpired(atMost limit: Int = .max) throws -> Int {
    try checkWritable()
    guard storage.keepsRecords else { return 0 }
    let due = Expiry.passed(by: expiry.now)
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
