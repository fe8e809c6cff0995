import StoreSupport

/// The destination of a move as a copy of its source. Each call is one step that brings it closer.
///
/// A pass walks both stores in the order of the keys. What changes behind it is in the source's notes, which may be
/// cleared once the destination has that change. So when the pass is through and no note is left, the two are equal.
final class Replica {
  /// How many values the passes have written or removed, and how many the notes have.
  private(set) var passedCount = 0
  private(set) var notedCount = 0
  var leftBehind = Set<String>()
  private let id: String
  private let reader: ContentReader
  private let destination: Destination

  /// In the source: the number of the destination's last step.
  static let stepKey = MoveState.recordPrefix + "-step"

  /// Noted keys lie anywhere, so a backend holds a page for each while it writes them.
  private static var maxNotedKeysInWrite: Int { 2000 }

  init(id: String, reader: ContentReader, destination: Destination) {
    self.id = id
    self.reader = reader
    self.destination = destination
  }

  var source: Storage { reader.source.storage }

  /// How far the pass has come.
  var position: ContentPosition {
    get { destination.position }
    set { destination.position = newValue }
  }

  /// A source that is restored from a backup, or loses commits to a power cut, goes back in time and leaves no note of that.
  func startAgainIfSourceIsBehind() throws {
    let record = try source.latest.readEach([Self.stepKey])[0].soundValue?.data
    guard Int(record: record) ?? 0 < destination.stepCount, position != .start else { return }
    position = .start
    try destination.write([])
  }

  /// Makes the next keys of the pass equal. Returns how many the source has among them.
  func pass(over count: Int, in scan: KeyScan) throws -> Int {
    let (page, reading) = try source.reading { state in
      let page = try PairedPage(of: scan, count: count, in: state) { span, count in
        try destination.engine.storage.reading { try $0.firstItems(of: span, count: count) }
      }
      return (page, try reader.read(page.items, from: state))
    }
    let surplus = page.surplusKeys.map { StoreBatch.Change(key: $0, data: nil) }
    let changes = try (changes(in: reading) + surplus).filter { change in
      guard let present = page.others[change.key] else { return change.data != nil }
      guard change.data != nil else { return try destination.mayHaveWritten(change.key) }
      return !change.gives(present.soundValue)
    }
    position.advance(past: page.lastKey)
    try write(changes)
    passedCount += changes.count { !ReservedKey.contains($0.key) }
    return page.items.count
  }

  /// Gives the destination what some noted keys hold now, and the catalog of the state that the notes are from.
  ///
  /// It writes at least once, which shows that no other run had taken over when the notes were read.
  /// With `lockedState`, the source's writers are being held back, and so is any commit of this run.
  func copyAgain(_ notes: ChangeLog.Page, with catalog: Catalog, from lockedState: (any StoreSnapshot)? = nil) throws {
    guard catalog.move?.id == id, catalog.move?.phase == .noting else { throw Destination.supersededError }
    // Only a new pass finds the keys that a damaged note stood for.
    if notes.hasDamage { position = .start }
    let state = lockedState ?? source.latest
    let write = lockedState == nil ? write : destination.write
    var pending: [StoreBatch.Change] = []
    var pendingSize = 0
    let keys = notes.keys.filter(position.hasPassed).sorted()
    try state.readInSteps(keys) { items in
      let changes = try changes(in: reader.read(items, from: state))
      pending += changes
      pendingSize += changes.reduce(0) { $0 + ($1.data?.count ?? 0) }
      guard pending.count >= Self.maxNotedKeysInWrite || pendingSize >= 4 << 20 else { return }
      try write(pending)
      pending = []
      pendingSize = 0
    }
    try write(pending + destination.changes(adopting: catalog, move: MoveState(id: id, phase: .filling)))
    notedCount += keys.count { !ReservedKey.contains($0) }
  }

  /// For the commit that ends a hold, since the steps under it could not be recorded one by one.
  func recordOfLastStep() throws -> StoreBatch.Change {
    .init(key: Self.stepKey, data: try destination.stepCount.record())
  }

  /// The source records each step after its read and before its write. So one that has the number has all that was read.
  private func write(_ changes: [StoreBatch.Change]) throws {
    let nextStep = StoreBatch.Change(key: Self.stepKey, data: try (destination.stepCount + 1).record())
    try source.store.apply(StoreBatch(changes: [nextStep]))
    try destination.write(changes)
  }

  private func changes(in reading: ContentReader.Reading) throws -> [StoreBatch.Change] {
    if let obstacle = reading.obstacles.first { throw obstacle }
    leftBehind.formUnion(reading.leftBehind)
    return try destination.adopting(reading.changes)
  }
}
