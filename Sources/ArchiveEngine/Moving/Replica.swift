import StoreSupport

/// The destination of a move as a copy of its source. Each call is one step that brings it closer.
///
/// A pass walks both stores in the order of the keys. What changes behind it is in the source's notes, which may be
/// cleared once the destination has that change. So when the pass is through and no note is left, the two are equal.
final class Replica {
  /// A step of the pass that has been read from the source, and not yet written.
  private struct PassStep {
    /// How many keys the source has in it.
    let keyCount: Int
    let changes: [StoreBatch.Change]
    let lastKey: String?
  }

  /// What ends a time in which the source's writers are held back.
  struct HeldCommit {
    fileprivate(set) var changes: [StoreBatch.Change]
    /// How many notes it clears, or how many keys the pass has gone past.
    let doneCount: Int
    fileprivate(set) var isSeal = false
    fileprivate var step: StepRecord
  }

  /// How many values the passes have written or removed, and how many the notes have.
  private(set) var passedCount = 0
  private(set) var notedCount = 0
  var leftBehind = Set<String>()
  private let reader: ContentReader
  private let destination: Destination
  /// What this run has stored in the source last.
  private var step: StepRecord

  /// Noted keys lie anywhere, so a backend holds a page for each while it writes them.
  private static var maxNotedKeysInWrite: Int { 2000 }

  /// Makes this the run that works on the source. It must have acquired the destination.
  init(id: String, reader: ContentReader, destination: Destination) throws {
    self.reader = reader
    self.destination = destination
    let source = reader.source.storage
    let earlier = try StepRecord.stored(in: source.latest)
    let recordedCount = earlier?.moveID == id ? earlier?.stepCount ?? 0 : 0
    if recordedCount < destination.stepCount, destination.position != .start {
      // The source may have gone back in time, which leaves no notes.
      destination.position = .start
      try destination.write([])
    }
    // A step can have been recorded and never written. With its number, a later one would hide a restore.
    destination.skipSteps(upTo: recordedCount)
    step = StepRecord(moveID: id, runID: source.environment.makeIdentifier(), stepCount: destination.stepCount)
    try store(step, replacing: earlier)
  }

  var source: Storage { reader.source.storage }

  /// How far the pass has come.
  var position: ContentPosition {
    get { destination.position }
    set { destination.position = newValue }
  }

  /// Takes the pass one step further while writers go on. Returns how many keys the source has in that step.
  func pass(_ scan: KeyScan, stepSize: Int) throws -> Int {
    let next = try source.reading { try readPassStep(ofAtMost: stepSize, in: scan, from: $0) }
    try recordNextStep()
    try write(next)
    return next.keyCount
  }

  /// The same while they are held back, for as many steps as `keyCount` keys take. Returns the commit that records them.
  ///
  /// That commit has to depend on all that is read through `recorder`.
  func pass(keyCount: Int, stepSize: Int, heldAt recorder: Recorder) throws -> HeldCommit {
    try checkIsNotSuperseded(since: step, in: recorder)
    var doneCount = 0
    while doneCount < keyCount, let scan = position.rest {
      let next = try readPassStep(ofAtMost: stepSize, in: scan, from: recorder.stored)
      try write(next)
      doneCount += next.keyCount
    }
    return try heldCommit(of: [], doneCount: doneCount)
  }

  /// Deals with the oldest notes while writers go on. Returns their names, for the caller to clear.
  func catchUp(withAtMost keyCount: Int) throws -> [String] {
    let (catalog, notes) = try source.reading { state in
      (try Catalog(storedIn: state), try ChangeLog.page(ofAtMost: keyCount, in: state))
    }
    try copyAgain(notes, with: catalog, from: source.latest, beforeEachWrite: recordNextStep)
    return notes.names
  }

  /// The same while they are held back. Returns the commit that clears the notes. If those were all, it is the seal.
  ///
  /// That commit has to depend on all that is read through `recorder`.
  func catchUp(withAtMost keyCount: Int, heldAt recorder: Recorder) throws -> HeldCommit {
    var catalog = try checkIsNotSuperseded(since: step, in: recorder)
    let notes = try ChangeLog.page(ofAtMost: keyCount, in: recorder)
    try copyAgain(notes, with: catalog, from: recorder.stored) {}
    var commit = try heldCommit(of: ChangeLog.removals(of: notes.names), doneCount: notes.names.count)
    guard notes.isLast, position.rest == nil else { return commit }
    catalog.move?.phase = .sealed
    commit.changes += try catalog.changes()
    commit.isSeal = true
    return commit
  }

  func didCommit(_ commit: HeldCommit) { step = commit.step }

  /// This run cannot commit to the source during a hold either, so the steps that it makes then are recorded afterwards.
  private func heldCommit(of changes: [StoreBatch.Change], doneCount: Int) throws -> HeldCommit {
    var latest = step
    latest.stepCount = destination.stepCount
    return HeldCommit(changes: changes + [try latest.change], doneCount: doneCount, step: latest)
  }

  /// Finds what it takes to make the next keys of the pass equal.
  private func readPassStep(ofAtMost count: Int, in scan: KeyScan, from state: any StoreSnapshot) throws -> PassStep {
    let page = try PairedPage(of: scan, count: count, in: state) { span, count in
      try destination.engine.storage.reading { try $0.firstItems(of: span, count: count) }
    }
    let reading = try reader.read(page.items, from: state)
    let surplus = page.surplusKeys.map { StoreBatch.Change(key: $0, data: nil) }
    let changes = try (changes(in: reading) + surplus).filter { change in
      guard let present = page.others[change.key] else { return change.data != nil }
      guard change.data != nil else { return try destination.mayHaveWritten(change.key) }
      return !change.gives(present.soundValue)
    }
    return PassStep(keyCount: page.items.count, changes: changes, lastKey: page.lastKey)
  }

  private func write(_ next: PassStep) throws {
    position.advance(past: next.lastKey)
    try destination.write(next.changes)
    passedCount += next.changes.count { !ReservedKey.contains($0.key) }
  }

  /// Gives the destination what some noted keys hold now, and the catalog of the state that the notes are from.
  ///
  /// It writes at least once, which shows that no other run had taken over when the notes were read.
  private func copyAgain(
    _ notes: ChangeLog.Page, with catalog: Catalog, from state: any StoreSnapshot, beforeEachWrite: () throws -> Void
  ) throws {
    try checkIsNoting(catalog)
    // Only a new pass finds the keys that a damaged note stood for.
    if notes.hasDamage { position = .start }
    var pending: [StoreBatch.Change] = []
    var pendingSize = 0
    let keys = notes.keys.filter(position.hasPassed).sorted()
    try state.readInSteps(keys) { items in
      let changes = try changes(in: reader.read(items, from: state))
      pending += changes
      pendingSize += changes.reduce(0) { $0 + ($1.data?.count ?? 0) }
      guard pending.count >= Self.maxNotedKeysInWrite || pendingSize >= 4 << 20 else { return }
      try beforeEachWrite()
      try destination.write(pending)
      pending = []
      pendingSize = 0
    }
    try beforeEachWrite()
    try destination.write(pending + destination.changes(adopting: catalog, in: .filling))
    notedCount += keys.count { !ReservedKey.contains($0) }
  }

  private func recordNextStep() throws {
    var next = step
    next.stepCount = destination.stepCount + 1
    try store(next, replacing: step)
    step = next
  }

  private func store(_ record: StepRecord, replacing expected: StepRecord?) throws {
    try source.commit(locksAtOnce: true) { attempt in
      try checkIsNotSuperseded(since: expected, in: attempt.state)
      return StoreBatch(changes: [try record.change])
    }
  }

  /// Throws if the move has ended, or another run has recorded a step. Returns the catalog that it has read for that.
  @discardableResult
  private func checkIsNotSuperseded(since expected: StepRecord?, in state: any StoreSnapshot) throws -> Catalog {
    let catalog = try Catalog(storedIn: state)
    try checkIsNoting(catalog)
    guard try StepRecord.stored(in: state) == expected else { throw Destination.supersededError }
    return catalog
  }

  private func checkIsNoting(_ catalog: Catalog) throws {
    guard catalog.move?.id == step.moveID, catalog.move?.phase == .noting else { throw Destination.supersededError }
  }

  private func changes(in reading: ContentReader.Reading) throws -> [StoreBatch.Change] {
    if let obstacle = reading.obstacles.first { throw obstacle }
    leftBehind.formUnion(reading.leftBehind)
    return try destination.adopting(reading.changes)
  }
}
