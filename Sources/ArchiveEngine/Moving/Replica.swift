import StoreSupport

/// Makes the destination of a move equal to its source, one step at a time. `Mover` decides which step comes next.
///
/// A pass walks both stores in key order. Changes behind the pass are in the source's `ChangeLog`, whose notes may be
/// removed once the destination has those changes. So when the pass is finished and no note is left, the stores are
/// equal.
final class Replica {
  /// A step of the pass that has been read from the source, and not yet written.
  private struct PassStep {
    /// The number of source keys that the step covers.
    let keyCount: Int
    let changes: [StoreBatch.Change]
    let lastKey: String?
  }

  /// The commit to the source that ends a hold, a period in which its writers are locked out.
  struct HeldCommit {
    fileprivate(set) var changes: [StoreBatch.Change]
    /// The number of notes that the commit removes, or of keys that the pass has covered.
    let doneCount: Int
    fileprivate(set) var isSeal = false
    fileprivate var step: StepRecord
  }

  /// The number of values that passes have written or removed. `notedCount` counts those copied again for notes.
  private(set) var passedCount = 0
  private(set) var notedCount = 0
  var leftBehind = Set<String>()
  private let reader: ContentReader
  private let destination: Destination
  /// The step record that this run last stored in the source.
  private var step: StepRecord

  /// The most noted keys in one write. They are scattered, so a backend keeps a page in memory for each while it
  /// writes.
  private static var maxNotedKeysInWrite: Int { 2000 }

  /// Registers this run in the source as the active one. The caller must have acquired the destination.
  init(id: String, reader: ContentReader, destination: Destination) throws {
    self.reader = reader
    self.destination = destination
    let source = reader.source.storage
    let earlier = try StepRecord.stored(in: source.latest)
    let recordedCount = earlier?.moveID == id ? earlier?.stepCount ?? 0 : 0
    if recordedCount < destination.stepCount, destination.position != .start {
      // The source knows of fewer steps than the destination, so it may have been restored from a backup. That leaves
      // no notes, so start the pass again.
      destination.position = .start
      try destination.write([])
    }
    // A step can be recorded in the source and never written. Do not reuse its number, which could hide a later
    // restore.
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

  /// Makes one step of the pass while writers go on. Returns the number of source keys that it covered.
  func pass(_ scan: KeyScan, stepSize: Int) throws -> Int {
    let next = try source.reading { try readPassStep(ofAtMost: stepSize, in: scan, from: $0) }
    try recordNextStep()
    try write(next)
    return next.keyCount
  }

  /// Makes steps of the pass during a hold, until they cover `keyCount` keys. Returns the commit that records them.
  ///
  /// That commit has to depend on everything read through `recorder`.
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

  /// Copies the keys of the oldest notes again while writers go on. Returns the notes' names, for the caller to remove.
  func catchUp(withAtMost keyCount: Int) throws -> [String] {
    let (catalog, notes) = try source.reading { state in
      (try Catalog(storedIn: state), try ChangeLog.page(ofAtMost: keyCount, in: state))
    }
    try copyAgain(notes, with: catalog, from: source.latest, beforeEachWrite: recordNextStep)
    return notes.names
  }

  /// Copies the keys of the oldest notes again during a hold, and returns the commit that removes the notes. If they
  /// were the last and the pass is finished, that commit also seals the source.
  ///
  /// That commit has to depend on everything read through `recorder`.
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

  /// Returns the commit that ends a hold. The lock keeps this run from committing to the source too, so the hold's
  /// steps are recorded here, afterwards.
  private func heldCommit(of changes: [StoreBatch.Change], doneCount: Int) throws -> HeldCommit {
    var latest = step
    latest.stepCount = destination.stepCount
    return HeldCommit(changes: changes + [try latest.change], doneCount: doneCount, step: latest)
  }

  /// Compares the next keys of both stores, and returns the changes that make the destination equal there.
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

  /// Copies the current values of the noted keys that the pass is past, and `catalog`, which was read together with the
  /// notes.
  ///
  /// It always writes at least once. That write checks the run's token, and so proves that no other run had taken over
  /// when the notes were read.
  private func copyAgain(
    _ notes: ChangeLog.Page, with catalog: Catalog, from state: any StoreSnapshot, beforeEachWrite: () throws -> Void
  ) throws {
    try checkIsNoting(catalog)
    // The keys of a damaged note are unknown, so only a new pass can find them.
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

  /// Throws if the move has ended, or if another run has recorded a step. Returns the catalog, which it reads for that
  /// check.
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
