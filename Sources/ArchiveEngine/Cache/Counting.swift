/// When to look next for values that another program has deleted without updating the sizes that the cache tracks.
struct RecountSchedule {
  /// The uptime from which the next search is due.
  var next = Duration.zero
  /// In a shared folder, how many more files there were than values that the cache tracks, after the last search. A
  /// change in that number makes a search due early.
  var surplus: Int?
}

// The cache tracks each value in a `Summary.Account`. These accounts can differ from the values for two reasons: the
// store had values before it became a cache, or another program, such as a disk cleaner, has deleted values.
extension Cache {
  /// Gives a `Summary.Account` to each of the store's own values that lacks one, in short commits. Several processes
  /// can share the work.
  @Sendable func countEarlierValues(in engine: Engine) throws {
    try engine.require(.records, for: "a cache")
    var isDone = false
    while !isDone {
      try engine.commit(locksAtOnce: true) { draft in
        if draft.catalog.sizes != .counted { try countMore(in: draft) }
        isDone = draft.catalog.sizes == .counted
      }
    }
  }

  /// Removes the reserved records of values that no longer exist. The next search is scheduled so that searching takes
  /// at most a fiftieth of the time.
  @Sendable func forgetDeletedValues(in engine: Engine) throws {
    let environment = engine.storage.environment
    let start = environment.uptime
    // Postpone the schedule now, so that other threads do not start the same search meanwhile.
    recountSchedule.withLock { $0 = RecountSchedule(next: start + .seconds(60)) }
    var cursor = Cursor(Summary.family.all)
    while let deleted = try engine.storage.reading({ try nextDeletedKeys(at: &cursor, in: $0) }) {
      guard !deleted.isEmpty else { continue }
      try engine.commit(locksAtOnce: true) { draft in try draft.remove(deleted.filter { try !draft.state.contains($0) })
      }
    }
    let surplus = try engine.layers.folder == nil ? nil : engine.storage.reading(Self.surplus)
    recountSchedule.withLock { $0 = RecountSchedule(next: start + (environment.uptime - start) * 50, surplus: surplus) }
  }

  func isRecountDue(in draft: Draft) throws -> Bool {
    let schedule = recountSchedule.withLock { $0 }
    guard schedule.next > draft.engine.storage.environment.uptime else { return true }
    // Other programs often change a shared folder, and its files are quick to count. So count them between scheduled
    // searches too.
    return try schedule.surplus.map { try $0 != Self.surplus(in: draft.state) } ?? false
  }

  private static func surplus(in state: any StoreSnapshot) throws -> Int {
    try state.count(in: KeyScan()) - state.count(in: timeline.all)
  }

  private func countMore(in draft: Draft) throws {
    let pageSize = 500
    var cursor = Cursor(KeyScan())
    if let position = RecordReader.text(in: try draft.record(Self.cursorKey)) { cursor.advance(past: position) }
    let keys = try cursor.nextKeys(in: draft.state, atMost: pageSize) ?? []
    // Count only the store's own values. An app's other files get no `Summary.Account`, so they are never evicted.
    for summary in try draft.summaries(of: keys)
    where try summary.contents.account == nil && draft.engine.isOwn(summary.key) {
      let account = Summary.Account(size: try Self.size(ofKey: summary.key, in: draft.state), use: 0)
      try Self.setAccount(account, in: summary, of: draft)
    }
    let position = keys.count < pageSize ? nil : keys.last
    draft.catalog.sizes = position == nil ? .counted : .counting
    draft.set(position.map(RecordWriter.record), forRecord: Self.cursorKey)
  }

  /// Lists the next page of keys that have a `Summary`, and returns those that have no value. Returns nil at the end.
  private func nextDeletedKeys(at cursor: inout Cursor, in state: any StoreSnapshot) throws -> [String]? {
    let keys = try cursor.nextKeys(in: state)?.map(Summary.family.key).filter { Key.problem(with: $0) == nil }
    guard let keys, let first = keys.first, let last = keys.last else { return keys }
    var range = KeyScan()
    range.lowerBound = Array(first.utf8)
    range.upperBound = last.utf8 + [0]
    let present = Set(try state.keys(in: range))
    return keys.filter { !present.contains($0) }
  }
}
