// A commit takes the cheapest of three ways that is open to it:
// 1. Where there is no catalog, the batch goes to the store as it is, on the condition that there is still none.
// 2. The records are read without a lock, and all that was read becomes conditions. Such writes run side by side.
// 3. Under the store's exclusive lock. This can check ranges, and cannot lose a race.
extension RecordKeeper {
  private static let noCatalog = [StoreBatch.Condition(key: Catalog.key, revision: nil)]

  /// Throws a stale read if `reads` no longer hold.
  func apply(_ commit: Commit, reads: ReadSet? = nil, turn: Turn? = nil) throws {
    if commit.needsRecords { try require(.records, for: commit.indexes.isEmpty ? "a deadline" : "an index") }
    if !commit.indexes.isEmpty { try checkAllowsIndexes() }
    if commit.batch.changes.isEmpty, capabilities.contains(.snapshots) {
      return try ReadSet.check(commit.batch.conditions, in: read(commit.batch.conditions.map(\.key)))
    }
    var turn = turn
    while true {
      do {
        try attempt(commit, reads: reads, turn: turn.take())
        return Observers.noteWrite()
      } catch is Draft.Unprepared {
        for index in commit.indexes { try prepareForWrites(to: index) }
        if cache != nil { try countSizes() }
      }
    }
  }

  private func attempt(_ commit: Commit, reads: ReadSet?, turn: Turn?) throws {
    func draft(on state: any StoreSnapshot) throws -> StoreBatch {
      var draft = try Draft(state, keeper: self)
      guard try reads?.holds(in: draft.live) != false else { throw ArchiveError.staleRead }
      try ReadSet.check(commit.batch.conditions, in: draft.live.read(commit.batch.conditions.map(\.key)))
      try draft.add(commit, cache: cache)
      return try draft.batch()
    }
    if try turn?.commit(draft) == true { return }
    let hasRanges = reads?.hasRanges == true
    // A layer's records, such as the list of an encrypted store's keys, come without a catalog.
    let hasCatalog = mayHoldRecords && knownCatalog.withLock { $0 != nil }
    if !hasRanges, cache == nil, !commit.needsRecords, !hasCatalog, try applyPlainly(commit.batch, reads: reads) {
      return
    }
    if mayHoldRecords { try sweepIfDue(writing: commit.batch.changes.count) }
    if !hasRanges, cache == nil {
      do {
        let recorder = Recorder(LatestState(store: store))
        let changes = try draft(on: recorder).changes
        if !recorder.reads.hasRanges {
          return try store.apply(StoreBatch(changes: changes, conditions: recorder.reads.conditions))
        }
      } catch let error as ArchiveError where !error.isStaleRead && (error.kind == .conflict || error.isAboutValue) {
        // These reads were of no single state, so only the lock can tell.
      }
    }
    try require(.exclusiveWrites, for: "a transaction that lists keys")
    try store.applyExclusively(draft)
  }

  /// False if the store has turned out to have records.
  private func applyPlainly(_ batch: StoreBatch, reads: ReadSet?) throws -> Bool {
    var batch = batch
    if let reads { batch.conditions += reads.conditions }
    if keepsRecords { batch.conditions = batch.conditions.isEmpty ? Self.noCatalog : Self.noCatalog + batch.conditions }
    do {
      try store.apply(batch)
      return true
    } catch let error as ArchiveError where error.kind == .conflict {
      if keepsRecords, try store.contains(Catalog.key) { return false }
      throw reads == nil ? error : .staleRead
    }
  }
}
