/// Thrown by the plan closure of `Storage.commit` to ask for other work, such as an index build, that has to be
/// committed separately first.
///
/// `Storage.commit` calls `run`, and then runs the plan again.
struct Prerequisite: Error {
  let run: @Sendable () throws -> Void
}

/// One run of the plan closure that is passed to `Storage.commit`: the snapshot that the closure reads, and the
/// shortcuts that it may take.
final class CommitAttempt {
  /// Whether the plan may skip a read by assuming its result, which it must then add to its batch as a condition. If
  /// the assumption is wrong, the commit is refused and the next attempt reads.
  let mayAssume: Bool
  /// Whether the plan may postpone the commit for optional work that is due, such as removing expired values. It is
  /// false once the commit has been postponed, or if the caller holds a `WriteLock`.
  let mayBePutOff: Bool
  /// Records the plan's reads. It is nil under the store's exclusive write, and until the plan first asks for `state`.
  fileprivate var recorder: Recorder?
  private let storage: Storage
  private let source: Source

  fileprivate enum Source {
    /// The plan runs inside the store's exclusive write, so nothing that it reads can change.
    case locked(any StoreSnapshot)
    /// Other writers may run, so the plan's reads are recorded and checked when the batch is applied.
    case unlocked(() -> any StoreSnapshot)
  }

  fileprivate init(on storage: Storage, reading source: Source, mayAssume: Bool = false, mayBePutOff: Bool) {
    self.storage = storage
    self.source = source
    self.mayAssume = mayAssume
    self.mayBePutOff = mayBePutOff
  }

  /// The store as it is before this commit, including expired values and reserved records.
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

// The engine's optimistic commit. A *plan* is a closure that reads the store and returns changes. The changes are
// applied if everything that the plan read is unchanged, including the ranges that it listed. Otherwise the plan runs
// again.
extension Storage {
  /// Something that the caller read before the commit has changed. Running the plan again cannot help, so this error
  /// leaves the retry loop and reaches the caller as a `StaleRead`.
  private struct StaleEarlierReads: Error {}

  private enum Outcome {
    case applied
    /// Something that was read has changed. A remote store says which conditions failed.
    case refused(FailedConditions?)
  }

  /// The most bytes of revisions that a `ReadSet` keeps, since a revision can be as large as its value. Further reads
  /// are kept as digests. Digests can only be checked under an exclusive write, so there is no limit for a store that
  /// lacks exclusive writes.
  private var revisionBudget: Int { canLock ? 16 << 20 : .max }

  /// Returns a recorder for reads of `state` that a commit will depend on.
  func recorder(of state: any StoreSnapshot) -> Recorder {
    Recorder(state, keepingRevisionsUpTo: revisionBudget, keepsRangeConditions: isRemote)
  }

  /// Runs `plan` and applies its batch atomically, and retries if something that the plan read has changed.
  ///
  /// - Parameters:
  ///   - earlierReads: Reads that the caller has made, and on which the changes also depend. If one of them is out of
  ///     date, this throws `StaleRead`.
  ///   - lock: The lock that the caller holds, if any. The commit releases it, unless it throws a `PrecommitScan`.
  ///   - locksAtOnce: Whether the first attempt already takes the store's exclusive write. Pass true for a plan that
  ///     lists ranges or is sure to compete with other writers. Other plans lock only after losing a race. On a remote
  ///     store, no plan locks before it has lost one.
  ///   - mayGuess: Whether, on a remote store, the plan may guess the contents of reserved records. See
  ///     `GuessingState`.
  ///   - plan: Returns the changes, with its assumptions as conditions. It may run under the store's lock, so it must
  ///     not call the app's code.
  func commit(
    given earlierReads: ReadSet = ReadSet(), under lock: WriteLock? = nil, locksAtOnce: Bool = false,
    mayGuess: Bool = false, plan: (CommitAttempt) throws -> StoreBatch
  ) throws {
    // If a user's closure writes to the store while it holds a `WriteLock`, the write would wait for that very lock.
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
            // A wrong assumption would fail the commit and release the lock, which lets the competing writers in again.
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
          // A failed first attempt may only mean a wrong assumption, so it does not count as a lost race.
          hasLostRace = retry.attempt > 1
          throw StaleRead()
        }
      }
    } catch is StaleEarlierReads {
      throw StaleRead()
    }
  }

  /// Runs the plan and applies its batch inside the store's exclusive write.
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

  /// Runs the plan outside the store's exclusive write, and applies its batch on condition that nothing that was read
  /// has changed. Otherwise this throws `StaleRead`, or `StaleEarlierReads` if `earlierReads` are out of date.
  private func planAndCheck(
    _ attempt: CommitAttempt, given earlierReads: ReadSet, under lock: WriteLock?, memory: CallMemory?,
    plan: (CommitAttempt) throws -> StoreBatch
  ) throws {
    var batch = StoreBatch()
    var planError: (any Error)?
    do {
      batch = try plan(attempt)
    } catch  where Self.followsFromReads(error) {
      // The error may come from a wrong assumption. Try again with real reads before believing it.
      guard !attempt.mayAssume else { throw StaleRead() }
      planError = error
    }
    var reads = earlierReads
    if let recorder = attempt.recorder { reads.add(recorder.reads) }
    if batch.changes.isEmpty {
      // There is nothing to write, but the plan's reads may have seen the store at different times. So the plan's
      // outcome, even an error, is valid only if all those reads are still current.
      lock?.release()
      reads.keys += batch.conditions.map { ($0.key, .revision($0.revision)) }
      if try holds(reads) {
        if let planError { throw planError }
        return
      }
      memory?.forget()
    } else {
      let outcome = try apply(batch, ifUnchanged: reads, under: lock, memory: memory)
      guard case .refused(let failed) = outcome else {
        didCommit()
        return
      }
      if let failed {
        // A key can fail because of the plan's assumption although the caller read it correctly. Retry here in that
        // case, since a retry by the caller would make the same assumption again.
        let hasAssumedWrongly = attempt.mayAssume && batch.conditions.contains { failed.keys.contains($0.key) }
        throw earlierReads.overlaps(failed) && !hasAssumedWrongly ? StaleEarlierReads() : StaleRead()
      }
    }
    throw try holds(earlierReads) ? StaleRead() : StaleEarlierReads()
  }

  /// Applies `planned` if nothing in `reads` has changed.
  ///
  /// Every backend checks revisions itself, and a remote one also checks ranges. This checks the remaining reads
  /// itself, under the store's exclusive write if the store has one.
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

  /// Whether `error` is a conclusion that a commit's plan closure drew from its reads, as opposed to a failure of the
  /// store.
  private static func followsFromReads(_ error: any Error) -> Bool {
    error is Refusals || (error as? ArchiveError).map { $0.kind != .storage } == true
  }
}
