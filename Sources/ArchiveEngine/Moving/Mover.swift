import StoreSupport

/// Paces a move that has begun: the copy, the catching up, and the holding back of writers that ends with the seal.
final class Mover {
  private let replica: Replica
  private let progress: ProgressHandler
  /// Whether other programs can change the source without leaving notes, as they can a folder or a domain.
  private let hasOutsideWriters: Bool
  /// How many keys a step of the pass takes. It starts small, so that a store that cannot be moved fails soon.
  private var stepSize = 1
  private var clearedCount = 0
  private var longestHold = Duration.zero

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
    try replica.startAgainIfSourceIsBehind()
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
    var last: TransferProgress?
    while let scan = replica.position.rest {
      let stage = scan.isReserved ? .records : stageOfValues
      if last?.stage != stage { last = nil }
      let before = try last ?? progressSoFar(of: stage, before: scan)
      let count = try replica.pass(over: stepSize, in: scan)
      let after = TransferProgress(stage, done: before.doneCount + count, of: before.totalCount)
      last = after
      if count > 0 { try report(after) }
      // A note on a key that the pass has yet to reach costs nothing now, and a second copy later.
      if try hasNotes(atLeast: max(stepSize / 4, 1)) { try catchUp() }
      stepSize = min(stepSize * 2, Self.maxStepSize)
    }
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
    let (catalog, notes) = try source.reading { state in
      (try Catalog(storedIn: state), try ChangeLog.page(ofAtMost: Self.keysInCatchUp, in: state))
    }
    try replica.copyAgain(notes, with: catalog)
    try ChangeLog.clear(notes.names, in: source)
    clearedCount += notes.names.count
    return !notes.names.isEmpty
  }

  /// Writers get a turn between two holds. The holds grow until each clears twice as many notes as such a turn adds.
  private func holdUntilSealed() throws {
    var size = Self.keysInFirstHold
    var backlog: Int?
    while true {
      let clearedBefore = clearedCount
      if try hold(forAtMost: size) { return }
      let cleared = clearedCount - clearedBefore
      let remaining = try countNotes()
      if let backlog, backlog - remaining < cleared / 2 + 1 { size = min(size * 2, .max / 4) }
      backlog = remaining
      try report(TransferProgress(.changes, done: clearedCount, of: clearedCount + remaining))
      try finishPass(as: .comparison)
    }
  }

  /// Holds the writers back, and deals with some notes. If those were all, the commit that clears them is the seal.
  private func hold(forAtMost keyCount: Int) throws -> Bool {
    try Retry(on: source).run { retry in
      // If the destination hangs, the writers go on after this long. The commit then fails for their notes.
      let lock = try WriteLock(on: source, lease: .seconds(1 << min(retry.attempt - 1, 5)))
      let start = source.environment.uptime
      defer {
        lock.release()
        longestHold = max(longestHold, source.environment.uptime - start)
      }
      let (catalog, notes, reads) = try source.withOneState(under: lock) { state in
        let recorder = source.recorder(of: state)
        let catalog = try Catalog(storedIn: recorder)
        let notes = try ChangeLog.page(ofAtMost: keyCount, in: recorder)
        try replica.copyAgain(notes, with: catalog, from: state)
        return (catalog, notes, recorder.reads)
      }
      let isComplete = notes.isLast && replica.position.rest == nil
      let ending = try isComplete ? seal(catalog) : [replica.recordOfLastStep()]
      try source.commit(given: reads, under: lock) { _ in
        StoreBatch(changes: ChangeLog.removals(of: notes.names) + ending)
      }
      clearedCount += notes.names.count
      return isComplete
    }
  }

  private func seal(_ catalog: Catalog) throws -> [StoreBatch.Change] {
    var sealed = catalog
    sealed.move?.phase = .sealed
    return try sealed.changes()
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
