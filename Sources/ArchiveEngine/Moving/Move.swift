import StoreSupport

/// What `move` did, or in a dry run would do.
public struct MoveReport: Sendable {
  /// How many values this run has copied on its way through the store. Those of an interrupted run do not count again.
  public internal(set) var copiedCount = 0
  /// How many times it has copied or removed a value once more, because that had changed meanwhile.
  public internal(set) var caughtUpCount = 0
  /// The names of what other programs keep in the source's folder: their files, subfolders and links.
  public internal(set) var leftBehind: [String] = []
  /// In a dry run, an error for each value that would stop the move. A real move throws the first.
  public internal(set) var obstacles: [ArchiveError] = []
  /// The longest time for which writers were held back.
  public internal(set) var pause = Duration.zero
  /// Whether an earlier run had sealed the source already, which left this one nothing to copy.
  public internal(set) var wasSealed = false
}

/// Takes a store that is in use to another one: begins, finishes or cancels a move, from wherever an earlier run has stopped.
package struct Move {
  package typealias Progress = (TransferProgress) throws -> Void

  private let source: Engine
  private let destination: Destination
  private let check: MoveCheck

  package init(from source: Engine, to destination: Engine) {
    self.source = source
    self.destination = Destination(destination)
    check = MoveCheck(source: source, destination: destination)
  }

  /// With `limits`, bytes that are no sound archive or property list within them stop it.
  package func run(isDryRun: Bool, checkingWithin limits: ArchiveLimits?, allowsPlaintext: Bool, progress: Progress)
    throws
    -> MoveReport
  {
    try check.checkStoresSuit(allowsPlaintext: allowsPlaintext)
    if !isDryRun { try checkAreWritable() }
    if case .sealed(let id) = try check.situation() {
      if !isDryRun { try destination.open(id: id) }
      return MoveReport(wasSealed: true)
    }
    let unlistedItems = try source.checkCanBeCarried()
    try source.storage.reading { try destination.engine.checkCanHoldIndexes(of: source, in: $0) }
    let reader = ContentReader(source: source, destination: destination.engine, limits: limits)
    var report = try isDryRun ? rehearse(with: reader, progress: progress) : carryOut(with: reader, progress: progress)
    report.leftBehind = (report.leftBehind + unlistedItems).sorted()
    return report
  }

  /// Returns whether the destination was that of the source's last move, and has been emptied.
  package func cancel() throws -> Bool {
    try checkAreWritable()
    guard let id = try endNoting() else { return try releaseStrayClaim() }
    try removeNotes()
    guard let move = try destination.engine.moveState(), move.id == id, move.refusal != nil else { return false }
    try abandonDestination(id: id)
    return true
  }

  private func checkAreWritable() throws {
    try source.checkWritable()
    try destination.engine.checkWritable()
    WriteLock.releaseIfHeld(on: source.storage)
  }

  private func rehearse(with reader: ContentReader, progress: Progress) throws -> MoveReport {
    var report = MoveReport()
    try reader.readAll(in: nil, progress: progress) { reading in
      report.copiedCount += reading.changes.valueCount
      report.obstacles += reading.obstacles
      report.leftBehind += reading.leftBehind
    }
    return report
  }

  private func carryOut(with reader: ContentReader, progress: Progress) throws -> MoveReport {
    let id = try beginOrResume()
    let mover = Mover(id: id, reader: reader, destination: destination)
    try mover.copyAndSeal(progress: progress)
    try destination.open(id: id)
    return mover.report
  }

  /// Returns the id, once both stores have it and this is the run that may write.
  private func beginOrResume() throws -> String {
    switch try check.situation() {
    case .new(let earlier):
      if earlier?.phase == .claimed { try destination.checkIsIdle() }
      return try begin(replacing: earlier)
    case .cancelled(let id):
      try abandonDestination(id: id)
      return try begin(replacing: nil)
    case .underWay(let id, let isClaimed):
      try destination.checkIsIdle()
      try destination.acquire(id: id)
      if isClaimed { try beginFilling(id: id) }
      return id
    case .sealed: throw Destination.rivalError
    }
  }

  /// The destination gets the id first. So a source that has one always has a destination, which no other can claim.
  private func begin(replacing earlier: MoveState?) throws -> String {
    try source.upgradeIfNeeded()
    try check.checkEmptyStoresDiffer()
    let id = source.storage.environment.makeIdentifier()
    try destination.claim(as: MoveState(id: id, phase: .claimed), replacing: earlier)
    try changeSource { move in
      if move?.phase == .noting { throw MoveCheck.secondMoveError }
      if let refusal = move?.refusal { throw refusal }
      move = MoveState(id: id, phase: .noting, origin: move?.origin)
    }
    try destination.acquire(id: id)
    try beginFilling(id: id)
    return id
  }

  private func beginFilling(id: String) throws {
    // A store without values can still have records, such as a list of indexes.
    try destination.empty()
    try destination.write(destination.changes(adopting: Catalog(), move: MoveState(id: id, phase: .filling)))
  }

  /// Returns the id of the move that is cancelled, now or earlier. Nil if there is none.
  private func endNoting() throws -> String? {
    guard try source.moveState() != nil else { return nil }
    var id: String?
    try changeSource { move in
      guard move?.phase != .sealed else {
        throw ArchiveError(
          .moved, "it is too late to cancel: the destination has taken over",
          remedy: "To go back, move the destination to an empty store.")
      }
      if move?.phase == .noting { move?.phase = .cancelled }
      id = move?.phase == .cancelled ? move?.id : nil
    }
    return id
  }

  private func removeNotes() throws {
    func firstNotes(in state: any StoreSnapshot) throws -> [String] {
      // Those of a later move are not ours to remove.
      guard try Catalog(storedIn: state).move?.phase == .cancelled else { return [] }
      return try state.keys(in: ChangeLog.family.all.limited(to: 2000))
    }
    while case let names = try source.storage.reading(firstNotes), !names.isEmpty {
      try ChangeLog.clear(names, in: source.storage)
    }
  }

  /// A run that was killed between its first two commits has left a claim that no source knows of.
  private func releaseStrayClaim() throws -> Bool {
    guard let move = try destination.engine.moveState(), move.phase == .claimed else { return false }
    try destination.checkIsIdle()
    try abandonDestination(id: move.id)
    return true
  }

  private func abandonDestination(id: String) throws {
    try destination.acquire(id: id)
    try destination.empty()
    try destination.release(with: Catalog())
  }

  private func changeSource(_ change: (inout MoveState?) throws -> Void) throws {
    try source.storage.commit(locksAtOnce: true) { attempt in
      let stored = try Catalog(storedIn: attempt.state)
      var catalog = stored
      try change(&catalog.move)
      return StoreBatch(changes: catalog == stored ? [] : try catalog.changes())
    }
  }
}

extension [StoreBatch.Change] {
  /// How many of them write a user's value.
  var valueCount: Int { count { $0.data != nil && !ReservedKey.contains($0.key) } }
}
