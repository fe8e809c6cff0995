import StoreSupport

/// Schedules the steps of a move that has begun, which `Replica` carries out.
///
/// First comes the *pass*, a walk that copies all keys while writers go on. Then the mover copies the keys in the
/// `ChangeLog` again. Last come *holds*, short periods in which the source's writers are locked out. The hold that
/// empties the change log *seals* the source, which from then on refuses all calls.
final class Mover {
  /// The number of keys to process in one hold, a period in which writers are locked out. Writers run between two
  /// holds, so the number doubles until a hold clears more than twice as much as the writers add in between.
  private struct HoldSize {
    private(set) var keyCount: Int
    var earlierBacklog: Int?

    mutating func adjust(afterDoing doneCount: Int, leaving backlog: Int) {
      let isGaining = earlierBacklog.map { $0 - backlog > doneCount / 2 } ?? true
      if !isGaining { keyCount = min(keyCount * 2, .max / 4) }
      earlierBacklog = backlog
    }
  }

  private let replica: Replica
  private let progress: ProgressHandler
  /// Whether other programs can change the source without writing change-log entries, as in a folder or a defaults
  /// domain.
  private let hasOutsideWriters: Bool
  /// The number of keys in one step of the copying pass. It starts small, so that a store that cannot be moved fails
  /// early.
  private var stepSize = 1
  private var clearedCount = 0
  private var longestHold = Duration.zero
  /// How long the lock on the source's writers lasts without a read of the source, so that a hung destination cannot
  /// block the writers.
  private var lease = Duration.seconds(1)

  private static var maxStepSize: Int { 8000 }
  /// The most keys in one round of catching up. It is large because a key that occurs in many change-log entries is
  /// copied only once for each round.
  private static var keysInCatchUp: Int { 20_000 }
  private static var keysInFirstHold: Int { 1000 }
  /// The number of change-log entries that is small enough to process with the source's writers locked out.
  private static var fewNotes: Int { 8 }

  init(of replica: Replica, hasOutsideWriters: Bool, progress: @escaping ProgressHandler) {
    self.replica = replica
    self.hasOutsideWriters = hasOutsideWriters
    self.progress = progress
  }

  private var source: Storage { replica.source }

  func copyAndSeal() throws -> MoveReport {
    try finishPass(as: .values)
    let copiedCount = replica.passedCount
    if hasOutsideWriters {
      replica.leftBehind = []
      replica.position = .startOfValues
      try finishPass(as: .comparison)
    }
    try catchUpWhileThatHelps()
    try holdUntilSealed()
    return MoveReport(
      copiedCount: copiedCount, caughtUpCount: replica.passedCount - copiedCount + replica.notedCount,
      leftBehind: Array(replica.leftBehind), pause: longestHold)
  }

  private func finishPass(as stageOfValues: TransferProgress.Stage) throws {
    var start: TransferProgress?
    var doneCount = 0
    var holdSize = HoldSize(keyCount: Self.maxStepSize)
    while let scan = replica.position.rest {
      let stage = scan.isReserved ? .records : stageOfValues
      if start?.stage != stage {
        start = try progressSoFar(of: stage, before: scan)
        doneCount = start?.doneCount ?? 0
      }
      let total = start?.totalCount ?? 0
      // Writers that add keys ahead of the copying pass, faster than it advances, would keep the pass from ending. In
      // that case, lock the writers out during each further step.
      let isOutrun = doneCount > 2 * total + 4 * Self.maxStepSize
      let keyCount = try isOutrun ? passInHold(of: &holdSize) : passBesideWriters(in: scan)
      doneCount += keyCount
      if keyCount > 0 { try report(TransferProgress(stage, done: doneCount, of: total)) }
      stepSize = min(stepSize * 2, Self.maxStepSize)
    }
  }

  /// Makes one step of the copying pass while writers go on, and processes the change log if that has grown long.
  /// Returns the number of source keys that the step covered.
  private func passBesideWriters(in scan: KeyScan) throws -> Int {
    let keyCount = try replica.pass(scan, stepSize: stepSize)
    // Clear the change log early. An entry for a key that has not been copied yet can simply be deleted now, but would
    // cost a second copy later.
    if try hasNotes(atLeast: max(stepSize / 4, 1)) { try catchUp() }
    return keyCount
  }

  /// Makes steps of the copying pass with the source's writers locked out. Returns the number of source keys that the
  /// steps covered.
  private func passInHold(of size: inout HoldSize) throws -> Int {
    let commit = try hold { try replica.pass(keyCount: size.keyCount, stepSize: stepSize, heldAt: $0) }
    if let rest = replica.position.rest {
      size.adjust(afterDoing: commit.doneCount, leaving: try source.reading { try $0.count(in: rest) })
    }
    return commit.doneCount
  }

  private func progressSoFar(of stage: TransferProgress.Stage, before rest: KeyScan) throws -> TransferProgress {
    let scans = rest.isReserved ? Contents.recordScans : [KeyScan()]
    var passed = scans[0]
    passed.upperBound = rest.lowerBound
    return try source.reading { TransferProgress(stage, done: try $0.count(in: [passed]), of: try $0.count(in: scans)) }
  }

  /// Processes change-log entries while writers go on, until few are left or three rounds have failed to cut their
  /// number by a quarter.
  private func catchUpWhileThatHelps() throws {
    var backlog = try countNotes()
    var fruitlessRounds = 0
    while backlog > Self.fewNotes, fruitlessRounds < 3 {
      let goal = clearedCount + backlog
      while clearedCount < goal {
        let hadNotes = try catchUp()
        guard hadNotes else { break }
        try report(TransferProgress(.changes, done: clearedCount, of: goal))
      }
      let earlierBacklog = exchange(&backlog, with: try countNotes())
      if backlog > earlierBacklog - earlierBacklog / 4 { fruitlessRounds += 1 }
    }
  }

  /// Recopies the keys in the oldest change-log entries, and deletes those entries. Returns false if the log was empty.
  @discardableResult
  private func catchUp() throws -> Bool {
    let names = try replica.catchUp(withAtMost: Self.keysInCatchUp)
    try ChangeLog.clear(names, in: source)
    clearedCount += names.count
    return !names.isEmpty
  }

  private func holdUntilSealed() throws {
    var size = HoldSize(keyCount: Self.keysInFirstHold)
    while true {
      let commit = try hold { try replica.catchUp(withAtMost: size.keyCount, heldAt: $0) }
      if commit.isSeal { return }
      clearedCount += commit.doneCount
      let backlog = try countNotes()
      size.adjust(afterDoing: commit.doneCount, leaving: backlog)
      try report(TransferProgress(.changes, done: clearedCount, of: clearedCount + backlog))
      try finishPass(as: .comparison)
    }
  }

  /// Runs `work` while the source's writers are locked out, and applies the commit that it returns. `work` runs again
  /// if what it read has changed.
  private func hold(for work: (Recorder) throws -> Replica.HeldCommit) throws -> Replica.HeldCommit {
    try Retry(on: source).run { _ in
      // Losing the lock early is safe: writers then add change-log entries, which make the commit that would finish the
      // move fail.
      try holdingWritersBack { lock in
        let (commit, reads) = try source.withOneState(under: lock) { state in
          let recorder = source.recorder(of: state)
          let commit = try work(recorder)
          return (commit, recorder.reads)
        }
        try source.commit(given: reads, under: lock) { _ in StoreBatch(changes: commit.changes) }
        replica.didCommit(commit)
        return commit
      }
    }
  }

  /// Runs `work` under a `WriteLock`. Work that outlasts the lease may have lost the lock, so that doubles the lease of
  /// later locks, up to 32 seconds.
  private func holdingWritersBack<Result>(_ work: (WriteLock) throws -> Result) throws -> Result {
    let lock = try WriteLock(on: source, lease: lease)
    let start = source.environment.uptime
    defer {
      lock.release()
      let duration = source.environment.uptime - start
      longestHold = max(longestHold, duration)
      if duration >= lease { lease = min(lease * 2, .seconds(32)) }
    }
    return try work(lock)
  }

  private func hasNotes(atLeast count: Int) throws -> Bool {
    try source.reading { try $0.keys(in: ChangeLog.family.all.limited(to: count)).count } == count
  }

  private func countNotes() throws -> Int { try source.reading { try $0.count(in: ChangeLog.family.all) } }

  private func report(_ step: TransferProgress) throws {
    try progress(step)
    try StoreCall.checkCancellation()
  }
}
