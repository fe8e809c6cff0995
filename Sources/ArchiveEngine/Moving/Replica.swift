import StoreSupport

/// Makes the destination of a move equal to its source, one step at a time. `Mover` decides which step comes next.
///
/// The *pass* walks both stores in key order, and copies what differs. Changes to keys that it has already passed are
/// in the source's `ChangeLog`, whose entries may be deleted once the destination has those changes. So when the pass
/// is finished and the log is empty, the stores are equal.
final class Replica {
  /// A step of the copying pass that has been read from the source, and not yet written.
  private struct PassStep {
    /// The number of source keys that the step covers.
    let keyCount: Int
    let changes: [StoreBatch.Change]
    let lastKey: String?
  }

  /// The commit to the source that ends a hold, a period in which the source's writers are locked out.
  struct HeldCommit {
    fileprivate(set) var changes: [StoreBatch.Change]
    /// The number of change-log entries that the commit deletes, or of keys that the copying pass has covered.
    let doneCount: Int
    fileprivate(set) var isSeal = false
    fileprivate var step: StepRecord
  }

  /// The number of values that copying passes have written or removed. `notedCount` counts the values that were
  /// recopied because the change log listed them.
  private(set) var passedCount = 0
  private(set) var notedCount = 0
  var leftBehind = Set<String>()
  private let reader: ContentReader
  private let destination: Destination
  /// The `StepRecord` that this run last stored in the source.
  private var step: StepRecord

  /// The most keys from the change log in one write. These keys are scattered, so a backend keeps a page in memory for
  /// each while it writes.
  private static var maxNotedKeysInWrite: Int { 2000 }

  /// Registers this run in the source as the active one. The caller must have acquired the destination.
  init(id: String, reader: ContentReader, destination: Destination) throws {
    self.reader = reader
    self.destination = destination
    let source = reader.source.storage
    let earlier = try StepRecord.stored(in: source.latest)
    let recordedCount = earlier?.moveID == id ? earlier?.stepCount ?? 0 : 0
    if recordedCount < destination.stepCount, destination.position != .start {
      // The source knows of fewer steps than the destination, so it may have been restored from a backup. A restore
      // writes no change-log entries, so compare all keys again from the start.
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

  /// How far the copying pass has come.
  var position: ContentPosition {
    get { destination.position }
    set { destination.position = newValue }
  }

  /// Makes one step of the copying pass while writers go on. Returns the number of source keys that it covered.
  func pass(_ scan: KeyScan, stepSize: Int) throws -> Int {
    let next = try source.reading { try readPassStep(ofAtMost: stepSize, in: scan, from: $0) }
    try recordNextStep()
    try write(next)
    return next.keyCount
  }

  /// With the source's writers locked out, makes steps of the copying pass until they cover `keyCount` keys. Returns
  /// the commit that counts those steps in the source's `StepRecord`.
  ///
  /// The caller must apply that commit only if nothing read through `recorder` has changed.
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

  /// While writers go on, recopies the keys in the oldest change-log entries. Returns the names of those entries, for
  /// the caller to delete.
  func catchUp(withAtMost keyCount: Int) throws -> [String] {
    let (catalog, notes) = try source.reading { state in
      (try Catalog(storedIn: state), try ChangeLog.page(ofAtMost: keyCount, in: state))
    }
    try copyAgain(notes, with: catalog, from: source.latest, beforeEachWrite: recordNextStep)
    return notes.names
  }

  /// With the source's writers locked out, recopies the keys in the oldest change-log entries, and returns a commit
  /// that deletes those entries. If everything has now been copied, the commit also puts the source in the phase
  /// `sealed`, in which it refuses all calls.
  ///
  /// The caller must apply that commit only if nothing read through `recorder` has changed.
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

  /// Returns a commit of `changes` and the updated `StepRecord`. While the source's writers are locked out, this run
  /// cannot commit to the source either, so the steps made under the lock are recorded afterwards, by this commit.
  private func heldCommit(of changes: [StoreBatch.Change], doneCount: Int) throws -> HeldCommit {
    var latest = step
    latest.stepCount = destination.stepCount
    return HeldCommit(changes: changes + [try latest.change], doneCount: doneCount, step: latest)
  }

  /// Compares the next keys of both stores, and returns the changes that make the destination equal to the source for
  /// those keys.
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

  /// Recopies the keys that are listed in the change-log entries `notes`, except those that the copying pass has yet to
  /// reach. It also copies `catalog`, which was read together with the entries.
  ///
  /// It always writes at least once. That write checks the run's fencing token (see `Destination`), and so proves that
  /// no other run had taken over when the entries were read.
  private func copyAgain(
    _ notes: ChangeLog.Page, with catalog: Catalog, from state: any StoreSnapshot, beforeEachWrite: () throws -> Void
  ) throws {
    try checkIsNoting(catalog)
    // The keys in a damaged change-log entry are unknown, so compare all keys again from the start.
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

  /// Throws if the move has ended, or if another run has recorded a step. Otherwise returns the source's catalog.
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
