import StoreSupport

/// Paces a move that has begun: the copy, the catching up, and the holding back of writers that ends with the seal.
final class Mover {
  /// How many keys a hold takes on. Writers get a turn between two holds, so this grows until each hold does twice as much
  /// as such a turn adds.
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
  /// Whether other programs can change the source without leaving notes, as they can a folder or a domain.
  private let hasOutsideWriters: Bool
  /// How many keys a step of the pass takes. It starts small, so that a store that cannot be moved fails soon.
  private var stepSize = 1
  private var clearedCount = 0
  private var longestHold = Duration.zero
  /// A hold that reads nothing for this long ends by itself, so that a destination that hangs cannot stop the writers.
  private var lease = Duration.seconds(1)

  private static var maxStepSize: Int { 8000 }
  /// A key that is in many notes is copied once for all that are taken together.
  private static var keysInCatchUp: Int { 20_000 }
  private static var keysInFirstHold: Int { 1000 }
  /// With no more notes than this, it is time to hold the writers back.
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
      // Writers that add keys just ahead of the pass, and faster than it goes, would keep it from ending.
      let isOutrun = doneCount > 2 * total + 4 * Self.maxStepSize
      let keyCount = try isOutrun ? passInHold(of: &holdSize) : passBesideWriters(in: scan)
      doneCount += keyCount
      if keyCount > 0 { try report(TransferProgress(stage, done: doneCount, of: total)) }
      stepSize = min(stepSize * 2, Self.maxStepSize)
    }
  }

  /// Returns how many keys the pass has gone past.
  private func passBesideWriters(in scan: KeyScan) throws -> Int {
    let keyCount = try replica.pass(scan, stepSize: stepSize)
    // A note on a key that the pass has yet to reach costs nothing now, and a second copy later.
    if try hasNotes(atLeast: max(stepSize / 4, 1)) { try catchUp() }
    return keyCount
  }

  /// Returns how many keys the pass has gone past.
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

  /// It gives up after three rounds in which the notes have hardly got fewer.
  private func catchUpWhileThatHelps() throws {
    var backlog = try countNotes()
    var roundsInVain = 0
    while backlog > Self.fewNotes, roundsInVain < 3 {
      let goal = clearedCount + backlog
      while clearedCount < goal, try catchUp() { try report(TransferProgress(.changes, done: clearedCount, of: goal)) }
      let earlierBacklog = exchange(&backlog, with: try countNotes())
      if backlog > earlierBacklog - earlierBacklog / 4 { roundsInVain += 1 }
    }
  }

  /// Deals with the oldest notes. False if there were none.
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

  /// Does some work while the writers are held back, and makes the commit that it gives.
  private func hold(for work: (Recorder) throws -> Replica.HeldCommit) throws -> Replica.HeldCommit {
    try Retry(on: source).run { _ in
      // If the writers go on too early, a seal fails for their notes.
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

  /// Work that takes longer than the lease may have lost its lock, so later holds get twice as long a lease.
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
