/// Work that has to be committed first, by itself. A plan throws it, and is tried again afterwards.
struct Prerequisite: Error {
  let run: @Sendable () throws -> Void
}

/// What a plan works with.
struct CommitAttempt {
  /// The store before the commit, with hidden values and reserved records.
  let state: any StoreSnapshot
  /// Set in the first attempt, which may assume what it would read. If that is wrong, the next attempt reads.
  let assumptions: Recorder?
  /// Whether the plan may put the commit off for work that is merely due. It can do so once.
  let mayBePutOff: Bool
}

// The one commit. A plan reads the store and says what to change. Its changes are applied if all that it read still holds,
// ranges included, and otherwise it runs again.
extension Storage {
  /// What the caller has read before the commit no longer holds, so only the caller can try again.
  private struct StaleCaller: Error {}

  /// A revision can be a whole value, so a read set keeps only this many bytes of them.
  var revisionBudget: Int { canLock ? 16 << 20 : .max }

  /// - Parameters:
  ///   - earlierReads: What the changes also depend on. If that does not hold, this throws a stale read.
  ///   - lock: The lock that the caller holds, if any. The commit ends it.
  ///   - locksAtOnce: For a plan that lists ranges or is sure to meet rivals. Others try twice without the lock.
  ///   - plan: Gives the changes. It may run under the lock, so it must call no user's code.
  func commit(
    given earlierReads: ReadSet = ReadSet(), under lock: WriteLock? = nil, locksAtOnce: Bool = false,
    plan: (CommitAttempt) throws -> [StoreBatch.Change]
  ) throws {
    if lock == nil { WriteLock.makeWay(forWriteTo: self) }
    var heldLock = canLock ? lock : nil
    var mayBePutOff = heldLock == nil
    do {
      try Retry(on: self).run { retry in
        let lock = heldLock.take()
        defer { lock?.release() }
        let needsLock = locksAtOnce || retry.attempt > 2 || !earlierReads.isOnlyConditions
        do {
          if canLock, needsLock, lock == nil {
            try planUnderLock(given: earlierReads) {
              try plan(CommitAttempt(state: $0, assumptions: nil, mayBePutOff: mayBePutOff))
            }
          } else {
            try planAndCheck(given: earlierReads, under: lock) {
              try plan(CommitAttempt(state: $0, assumptions: retry.attempt == 1 ? $0 : nil, mayBePutOff: mayBePutOff))
            }
          }
        } catch let prerequisite as Prerequisite {
          lock?.release()
          mayBePutOff = false
          try prerequisite.run()
          throw StaleRead()
        }
      }
    } catch is StaleCaller {
      throw StaleRead()
    }
  }

  /// Under the lock, what the plan reads cannot change, so it needs no check.
  private func planUnderLock(given earlierReads: ReadSet, plan: (any StoreSnapshot) throws -> [StoreBatch.Change])
    throws
  {
    var hasChanges = false
    try store.applyExclusively { state in
      guard try earlierReads.holds(in: state) else { throw StaleCaller() }
      let changes = try plan(state)
      hasChanges = !changes.isEmpty
      return StoreBatch(changes: changes)
    }
    if hasChanges { didCommit() }
  }

  private func planAndCheck(
    given earlierReads: ReadSet, under lock: WriteLock?, plan: (Recorder) throws -> [StoreBatch.Change]
  ) throws {
    let recorder = Recorder(lock?.state ?? latest, keepingRevisionsUpTo: revisionBudget)
    let changes = Result { try recorder.unlessStale { try plan(recorder) } }
    var reads = recorder.reads
    reads.add(earlierReads)
    switch changes {
    case .success(let changes) where !changes.isEmpty:
      if try apply(changes, ifUnchanged: reads, under: lock) { return didCommit() }
    case .failure(let error) where !Self.isVerdict(error): throw error
    default:
      // The plan's reads were of no single state, so even a refusal counts only if they all hold.
      lock?.release()
      if try holds(reads) { return _ = try changes.get() }
    }
    throw try holds(earlierReads) ? StaleRead() : StaleCaller()
  }

  /// False if a read has become stale. A backend checks revisions by itself, and this checks the rest under its lock.
  private func apply(_ changes: [StoreBatch.Change], ifUnchanged reads: ReadSet, under lock: WriteLock?) throws -> Bool
  {
    let batch = StoreBatch(changes: changes, conditions: reads.conditions)
    func checkedBatch(in state: any StoreSnapshot) throws -> StoreBatch {
      guard try reads.holdsBeyondConditions(in: state) else { throw StaleRead() }
      return batch
    }
    do {
      if let lock {
        try lock.apply(checkedBatch)
      } else if reads.isOnlyConditions {
        try store.apply(batch)
      } else {
        try canLock ? store.applyExclusively(checkedBatch) : store.apply(checkedBatch(in: latest))
      }
      return true
    } catch is StaleRead {
      return false
    } catch let error as ArchiveError where error.kind == .conflict && !batch.conditions.isEmpty {
      return false
    }
  }

  /// Whether an error follows from what a plan has read, and is no failure of the store.
  private static func isVerdict(_ error: any Error) -> Bool {
    error is Refusals || (error as? ArchiveError).map { $0.kind != .storage } == true
  }
}
