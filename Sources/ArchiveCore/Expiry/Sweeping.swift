/// Spaces the sweeps that writes make, so that a look for expired values does not come with each.
struct SweepSchedule {
  private var changes = 0
  private var lastSweep: Int64 = 0

  /// How many values to remove now. It is more than were written, so that sweeping catches up.
  mutating func allowance(after count: Int, at now: Int64) -> Int {
    changes += count
    guard changes >= 16 || abs(now - lastSweep) >= 1_000_000 else { return 0 }
    lastSweep = now
    return max(64, exchange(&changes, with: 0) * 2)
  }
}

extension RecordKeeper {
  /// It comes before the write, so that a failure means that the write was not made.
  func sweepIfDue(writing count: Int) throws {
    guard try (knownCatalog.withLock { $0?.catalog } ?? catalog(in: LatestState(store: store)).catalog).hasDeadlines
    else {
      return
    }
    let now = now
    _ = try removeExpired(atMost: sweeping.withLock { $0.allowance(after: count, at: now) })
  }

  func removeExpired(atMost limit: Int) throws -> Int {
    var (examined, removed, now) = (0, 0, now)
    while examined < limit, keepsRecords {
      let due = Deadline.passed(by: now, limit: min(limit - examined, 1000))
      guard try !store.withSnapshot({ try $0.keys(in: due.limited(to: 1)).isEmpty }) else { break }
      // The deadlines are read again under the lock, so a value that was just refreshed stays.
      let counts = try write { draft in
        let records = try draft.stored.keys(in: due)
        let entries = records.map(Deadline.byTime.timeAndKey)
        let deadlines = try draft.records(entries.map { Deadline.byKey[$0.key] })
        let expired = zip(entries, deadlines).filter { $0.time == $1?.number() }
        for record in records { draft.set(nil, forRecord: record) }
        try draft.add(Commit(StoreBatch(changes: expired.map { .init(key: $0.0.key, data: nil) })))
        return (examined: records.count, removed: expired.count)
      }
      (examined, removed) = (examined + counts.examined, removed + counts.removed)
    }
    return removed
  }
}
