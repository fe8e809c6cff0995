import StoreSupport

/// The work of a move that has begun: it makes the destination equal to the source while programs write, and seals.
///
/// A pass walks both stores in the order of the keys. What changes behind it is in the source's notes, which are cleared
/// only once the destination has that change. So when the pass is through and no note is left, the two are equal.
final class Mover {
  private(set) var report = MoveReport()
  private let id: String
  private let reader: ContentReader
  private let destination: Destination
  private var leftBehind = Set<String>()
  /// How many keys a step takes. It starts small, so that a store that cannot be moved fails soon.
  private var stepSize = 1

  private static var maxStepSize: Int { 8000 }
  /// With no more notes than this, it is time to hold the writers back.
  private static var fewNotes: Int { 8 }
  /// How many keys are copied while they are held back. If there are more, they get a turn in between.
  private static var keysInHold: Int { 1000 }

  init(id: String, reader: ContentReader, destination: Destination) {
    self.id = id
    self.reader = reader
    self.destination = destination
  }

  private var source: Storage { reader.source.storage }

  /// Noted keys lie anywhere, so a backend holds a page for each while it writes them.
  private var catchUpSize: Int { min(stepSize, 2000) }

  func copyAndSeal(progress: Move.Progress) throws {
    try finishPass(isComparison: false, progress: progress)
    // Other programs change a folder or a domain without leaving notes.
    if reader.source.layers.folder != nil || source.capabilities.contains(.nativeValues) {
      leftBehind = []
      destination.position = .startOfValues
      try finishPass(isComparison: true, progress: progress)
    }
    try catchUpUntilFewAreLeft(progress: progress)
    while try !sealIfCaughtUp() {
      try StoreCall.checkCancellation()
      try finishPass(isComparison: true, progress: progress)
    }
    report.leftBehind = Array(leftBehind)
  }

  private func finishPass(isComparison: Bool, progress: Move.Progress) throws {
    var last: TransferProgress?
    while let scan = destination.position.rest {
      try StoreCall.checkCancellation()
      let stage: TransferProgress.Stage = scan.isReserved ? .records : isComparison ? .comparison : .values
      let before = try last.flatMap { $0.stage == stage ? $0 : nil } ?? progressSoFar(of: stage, before: scan)
      let count = try copyNextKeys(of: scan, isComparison: isComparison)
      let after = TransferProgress(stage, done: before.doneCount + count, of: before.totalCount)
      last = after
      if count > 0 { try progress(after) }
      // A note on a key that the pass has yet to reach costs nothing now, and a second copy later.
      let noteCount = try source.reading { try $0.keys(in: ChangeLog.family.all.limited(to: catchUpSize)).count }
      if noteCount == catchUpSize { try catchUp() }
      stepSize = min(stepSize * 2, Self.maxStepSize)
    }
  }

  private func progressSoFar(of stage: TransferProgress.Stage, before rest: KeyScan) throws -> TransferProgress {
    let scans = rest.isReserved ? Contents.recordScans : [KeyScan()]
    var passed = scans[0]
    passed.upperBound = rest.lowerBound
    return try source.reading { TransferProgress(stage, done: try $0.count(in: [passed]), of: try $0.count(in: scans)) }
  }

  /// Returns how many keys of the source it has passed.
  private func copyNextKeys(of scan: KeyScan, isComparison: Bool) throws -> Int {
    let (page, reading) = try source.reading { state in
      let page = try PairedPage(of: scan, count: stepSize, in: state) { span, count in
        try destination.engine.storage.reading { try $0.firstItems(of: span, count: count) }
      }
      return (page, try reader.read(page.items, from: state))
    }
    var changes = try changes(in: reading)
    changes.removeAll { change in
      guard let other = page.others[change.key] else { return change.data == nil }
      return other.isReadable && change.gives(other.soundValue)
    }
    changes += page.surplusKeys.map { StoreBatch.Change(key: $0, data: nil) }
    destination.position.advance(past: page.lastKey)
    try destination.write(changes)
    if isComparison {
      report.caughtUpCount += changes.count { !ReservedKey.contains($0.key) }
    } else {
      report.copiedCount += changes.valueCount
    }
    return page.items.count
  }

  /// It gives up once the notes no longer get fewer. Holding the writers back then slows them down.
  private func catchUpUntilFewAreLeft(progress: Move.Progress) throws {
    var doneCount = 0
    var smallestBacklog = Int.max
    var roundsInVain = 0
    while roundsInVain < 3 {
      let backlog = try source.reading { try $0.count(in: ChangeLog.family.all) }
      guard backlog > Self.fewNotes else { return }
      if backlog >= smallestBacklog - smallestBacklog / 4 { roundsInVain += 1 }
      smallestBacklog = min(smallestBacklog, backlog)
      let total = doneCount + backlog
      while doneCount < total, case let count = try catchUp(), count > 0 {
        try StoreCall.checkCancellation()
        doneCount += count
        stepSize = min(stepSize * 2, Self.maxStepSize)
        try progress(TransferProgress(.changes, done: doneCount, of: total))
      }
    }
  }

  /// Deals with the oldest notes, and returns how many.
  @discardableResult
  private func catchUp() throws -> Int {
    let (catalog, notes) = try source.reading {
      (try Catalog(storedIn: $0), try ChangeLog.page(ofAtMost: catchUpSize, in: $0))
    }
    try copyAgain(notes, from: source.latest, with: catalog)
    try ChangeLog.clear(notes.names, in: source)
    return notes.names.count
  }

  /// Holds the writers back, and deals with some notes. If those were all, the commit that clears them is the seal.
  private func sealIfCaughtUp() throws -> Bool {
    try Retry(on: source).run { retry in
      // If the destination hangs, the writers go on after this long. The seal then fails for their notes.
      let lock = try WriteLock(on: source, lease: .seconds(1 << min(retry.attempt - 1, 5)))
      let start = source.environment.uptime
      defer {
        lock.release()
        report.pause = max(report.pause, source.environment.uptime - start)
      }
      var batch = StoreBatch()
      var isSealing = false
      let reads = try source.withOneState(under: lock) { state in
        let recorder = source.recorder(of: state)
        var catalog = try Catalog(storedIn: recorder)
        let notes = try ChangeLog.page(ofAtMost: Self.keysInHold, in: recorder)
        try copyAgain(notes, from: state, with: catalog)
        isSealing = notes.isLast && destination.position.rest == nil
        catalog.move?.phase = .sealed
        batch.changes = try ChangeLog.removals(of: notes.names) + (isSealing ? catalog.changes() : [])
        return recorder.reads
      }
      try source.commit(given: reads, under: lock) { _ in batch }
      return isSealing
    }
  }

  /// Gives the destination what the noted keys hold now, and the catalog of the state that the notes are from.
  ///
  /// It writes at least once, which shows that no other run had taken over when the notes were read.
  private func copyAgain(_ notes: ChangeLog.Page, from state: any StoreSnapshot, with catalog: Catalog) throws {
    guard catalog.move?.id == id, catalog.move?.phase == .noting else {
      throw ArchiveError(.conflict, "another run has cancelled or finished the move")
    }
    // Only a new pass finds the keys that a damaged note stood for.
    if notes.hasDamage { destination.position = .start }
    var pending: [StoreBatch.Change] = []
    var pendingSize = 0
    let keys = notes.keys.filter(destination.position.hasPassed).sorted()
    try state.readInSteps(keys) { items in
      let changes = try changes(in: reader.read(items, from: state))
      pending += changes
      pendingSize += changes.reduce(0) { $0 + ($1.data?.count ?? 0) }
      guard pendingSize >= 4 << 20 else { return }
      try destination.write(exchange(&pending, with: []))
      pendingSize = 0
    }
    try destination.write(pending + destination.changes(adopting: catalog, move: MoveState(id: id, phase: .filling)))
    report.caughtUpCount += keys.count { !ReservedKey.contains($0) }
  }

  private func changes(in reading: ContentReader.Reading) throws -> [StoreBatch.Change] {
    if let obstacle = reading.obstacles.first { throw obstacle }
    leftBehind.formUnion(reading.leftBehind)
    return try destination.adopting(reading.changes)
  }
}
