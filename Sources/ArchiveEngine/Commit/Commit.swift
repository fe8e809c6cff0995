/// Work that has to be committed first, by itself. A plan throws it, and is tried again afterwards.
struct Prerequisite: Error {
  let run: @Sendable () throws -> Void
}

/// What a plan works with.
final class CommitAttempt {
  /// Whether the plan may assume what it would read, and make that a condition. If it is wrong, the next attempt reads.
  let mayAssume: Bool
  /// Whether the plan may put the commit off for work that is merely due. It can do so once.
  let mayBePutOff: Bool
  /// Nil under the store's lock, and as long as the plan has read nothing.
  fileprivate var recorder: Recorder?
  private let storage: Storage
  private let source: Source

  fileprivate enum Source {
    /// Under the store's own exclusive write, nothing that the plan reads can change.
    case locked(any StoreSnapshot)
    /// All that the plan reads has to be recorded, and checked.
    case unlocked(() -> any StoreSnapshot)
  }

  fileprivate init(on storage: Storage, reading source: Source, mayAssume: Bool = false, mayBePutOff: Bool) {
    self.storage = storage
    self.source = source
    self.mayAssume = mayAssume
    self.mayBePutOff = mayBePutOff
  }

  /// The store before the commit, with hidden values and reserved records.
  var state: any StoreSnapshot {
    switch source {
    case .locked(let state): return state
    case .unlocked(let makeState):
      let state = recorder ?? storage.recorder(of: makeState())
      recorder = state
      return state
    }
  }
}

// The one commit. A plan reads the store and says what to change. Its changes are applied if all that it read still holds,
// ranges included, and otherwise it runs again.
extension Storage {
  /// What the caller has read before the commit no longer holds, so only the caller can try again.
  private struct StaleEarlierReads: Error {}

  private enum Outcome {
    case applied
    /// A read has become stale. A remote store says which.
    case refused(FailedConditions?)
  }

  /// A revision can be a whole value, so a read set keeps only this many bytes of them.
  private var revisionBudget: Int { canLock ? 16 << 20 : .max }

  /// For reads that a commit will depend on.
  func recorder(of state: any StoreSnapshot) -> Recorder {
    Recorder(state, keepingRevisionsUpTo: revisionBudget, keepsRangeConditions: isRemote)
  }

  /// - Parameters:
  ///   - earlierReads: What the changes also depend on. If that does not hold, this throws a stale read.
  ///   - lock: The lock that the caller holds, if any. The commit ends it, unless it throws a ``PrecommitScan``.
  ///   - locksAtOnce: For a plan that lists ranges or is sure to meet rivals. Others take it only after a lost race.
  ///     On a remote store, no plan takes one before it has lost.
  ///   - mayGuess: Whether, on a remote store, the plan may guess at records. See ``GuessingState``.
  ///   - plan: Gives the changes, and its assumptions as conditions. It may run under the lock, so it must call no user's code.
  func commit(
    given earlierReads: ReadSet = ReadSet(), under lock: WriteLock? = nil, locksAtOnce: Bool = false,
    mayGuess: Bool = false, plan: (CommitAttempt) throws -> StoreBatch
  ) throws {
    // A write from inside a closure would wait for that closure's own lock.
    if lock == nil { WriteLock.releaseIfHeld(on: self) }
    var heldLock = canLock ? lock : nil
    var mayBePutOff = heldLock == nil
    var hasLostRace = false
    do {
      try Retry(on: self, takesLock: isRemote, expectsRivals: locksAtOnce, memory: earlierReads.memory).run { retry in
        let lock = heldLock.take() ?? retry.lock
        var keepsLock = false
        defer { if !keepsLock { lock?.release() } }
        let needsLock = !isRemote && (locksAtOnce || hasLostRace || !earlierReads.isOnlyConditions)
        do {
          if canLock, needsLock, lock == nil {
            try planUnderLock(given: earlierReads, mayBePutOff: mayBePutOff, plan: plan)
          } else {
            let keepsAllOut = lock?.keepsAllWritersOut == true
            let source = CommitAttempt.Source.unlocked { [self] in
              let state = lock?.state ?? latest
              guard let memory = retry.memory, !keepsAllOut else { return state }
              return GuessingState(stored: state, memory: memory, mayGuess: mayGuess)
            }
            // A wrong assumption would end the lock, and let in the rivals that it was taken against.
            let mayAssume = retry.attempt == 1 && !keepsAllOut
            let attempt = CommitAttempt(on: self, reading: source, mayAssume: mayAssume, mayBePutOff: mayBePutOff)
            try planAndCheck(attempt, given: earlierReads, under: lock, memory: retry.memory, plan: plan)
          }
        } catch let prerequisite as Prerequisite {
          lock?.release()
          mayBePutOff = false
          try prerequisite.run()
          retry.memory?.forget()
          throw StaleRead()
        } catch let scan as PrecommitScan {
          keepsLock = true
          throw scan
        } catch is StaleRead {
          // The first attempt may only have assumed wrongly.
          hasLostRace = retry.attempt > 1
          throw StaleRead()
        }
      }
    } catch is StaleEarlierReads {
      throw StaleRead()
    }
  }

  private func planUnderLock(given earlierReads: ReadSet, mayBePutOff: Bool, plan: (CommitAttempt) throws -> StoreBatch)
    throws
  {
    var hasChanges = false
    try store.applyExclusively { state in
      guard try earlierReads.holds(in: state) else { throw StaleEarlierReads() }
      let batch = try plan(CommitAttempt(on: self, reading: .locked(state), mayBePutOff: mayBePutOff))
      hasChanges = !batch.changes.isEmpty
      return batch
    }
    if hasChanges { didCommit() }
  }

  private func planAndCheck(
    _ attempt: CommitAttempt, given earlierReads: ReadSet, under lock: WriteLock?, memory: CallMemory?,
    plan: (CommitAttempt) throws -> StoreBatch
  ) throws {
    var batch = StoreBatch()
    var planError: (any Error)?
    do {
      batch = try plan(attempt)
    } catch  where Self.followsFromReads(error) {
      // It may rest on an assumption, which an attempt that reads can do without.
      guard !attempt.mayAssume else { throw StaleRead() }
      planError = error
    }
    var reads = earlierReads
    if let recorder = attempt.recorder { reads.add(recorder.reads) }
    if batch.changes.isEmpty {
      // The plan's reads were of no single state, so even a refusal counts only if they all hold.
      lock?.release()
      reads.keys += batch.conditions.map { ($0.key, .revision($0.revision)) }
      if try holds(reads) {
        if let planError { throw planError }
        return
      }
      memory?.forget()
    } else {
      guard case .refused(let failed) = try apply(batch, ifUnchanged: reads, under: lock, memory: memory) else {
        return didCommit()
      }
      if let failed {
        // The caller may have read a key rightly that the plan has assumed wrongly. Its retry would assume it again.
        let hasAssumedWrongly = attempt.mayAssume && batch.conditions.contains { failed.keys.contains($0.key) }
        throw earlierReads.overlaps(failed) && !hasAssumedWrongly ? StaleEarlierReads() : StaleRead()
      }
    }
    throw try holds(earlierReads) ? StaleRead() : StaleEarlierReads()
  }

  /// A backend checks revisions by itself, and a remote one also ranges. This checks the rest under the store's lock.
  private func apply(_ planned: StoreBatch, ifUnchanged reads: ReadSet, under lock: WriteLock?, memory: CallMemory?)
    throws -> Outcome
  {
    let keepsAllOut = lock?.keepsAllWritersOut == true
    let complete = isRemote && !keepsAllOut ? reads.conditioning(planned) : nil
    let batch =
      complete
      ?? (reads.keys.isEmpty
        ? planned : StoreBatch(changes: planned.changes, conditions: planned.conditions + reads.conditions))
    let storeChecksAll = complete != nil || reads.isOnlyConditions
    func checkedBatch(in state: any StoreSnapshot) throws -> StoreBatch {
      guard try storeChecksAll || reads.holdsBeyondConditions(in: state) else { throw StaleRead() }
      return batch
    }
    var failed: FailedConditions?
    memory?.sendTimes.append(environment.uptime)
    do {
      if let lock, keepsAllOut || storeChecksAll {
        try lock.apply(checkedBatch)
      } else if storeChecksAll {
        try store.apply(batch)
      } else {
        lock?.release()
        try canLock ? store.applyExclusively(checkedBatch) : store.apply(checkedBatch(in: latest))
      }
      return .applied
    } catch is StaleRead {
      failed = nil
    } catch let error as ArchiveError where error.kind == .conflict {
      guard isRemote || !batch.conditions.isEmpty else { throw error }
      failed = error.failedConditions
    }
    memory?.noteRefusal(of: batch, failed)
    return .refused(failed)
  }

  /// Whether an error follows from what a plan has read, and is no failure of the store.
  private static func followsFromReads(_ error: any Error) -> Bool {
    error is Refusals || (error as? ArchiveError).map { $0.kind != .storage } == true
  }
}
