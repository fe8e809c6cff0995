import StoreSupport

/// Moves a store that is in use to another store. It begins a new move, or resumes where an earlier run stopped.
///
/// This type checks the two stores and changes their phases. `Mover` and `Replica` do the copying.
package struct Move {
  private let source: Engine
  private let destination: Destination
  private let check: MoveCheck
  /// The store that the source's programs will switch to once the move has finished, if that is known.
  private let next: Engine?

  package init(from source: Engine, to destination: Engine, next: Engine?) {
    self.source = source
    self.destination = Destination(destination)
    self.next = next
    check = MoveCheck(source: source, destination: destination)
  }

  /// Runs or rehearses the move. With `checksValues`, a value that fails `Engine.checkIsSound` within `limits` makes a
  /// real move throw, and is listed in a dry run's `obstacles`.
  package func run(
    isDryRun: Bool, limits: ArchiveLimits, checksValues: Bool, allowsPlaintext: Bool,
    progress: @escaping ProgressHandler
  ) throws -> MoveReport {
    try check.checkStoresSuit(allowsPlaintext: allowsPlaintext)
    try source.checkWritable()
    try destination.engine.checkWritable()
    WriteLock.releaseIfHeld(on: source.storage)
    if case .sealed(let id) = try check.situation() {
      if !isDryRun { try destination.open(id: id) }
      return MoveReport(wasSealed: true)
    }
    if let next { try check.checkCanBeDestination(next) }
    let unlistedItems = try source.checkCanBeCarried()
    try source.storage.reading { try destination.engine.checkCanHoldIndexes(of: source, in: $0) }
    let reader = ContentReader(
      source: source, destination: destination.engine, limits: limits, checksValues: checksValues)
    var report = try isDryRun ? rehearse(with: reader, progress: progress) : carryOut(with: reader, progress: progress)
    report.leftBehind = (report.leftBehind + unlistedItems).sorted()
    return report
  }

  private func rehearse(with reader: ContentReader, progress: ProgressHandler) throws -> MoveReport {
    var report = MoveReport()
    try reader.readAll(in: nil, progress: progress) { reading in
      report.copiedCount += reading.changes.valueCount
      report.obstacles += reading.obstacles
      report.leftBehind += reading.leftBehind
    }
    return report
  }

  private func carryOut(with reader: ContentReader, progress: @escaping ProgressHandler) throws -> MoveReport {
    let id = try beginIfNeeded()
    let report: MoveReport
    do {
      report = try fillAndSeal(id: id, with: reader, progress: progress)
    } catch let error as ArchiveError where error.kind == .conflict {
      try Cancellation(of: source).endIfStranded(id: id, at: destination.engine)
      throw error
    } catch var error as ArchiveError {
      let ownRemedy = error.kind == .outcomeUnknown ? nil : error.remedy
      error.remedy = (ownRemedy.map { $0 + " " } ?? "") + "The move is unfinished: run it again, or cancel it."
      throw error
    }
    try destination.open(id: id)
    return report
  }

  private func fillAndSeal(id: String, with reader: ContentReader, progress: @escaping ProgressHandler) throws
    -> MoveReport
  {
    let phase = try destination.acquire(id: id, in: [.claimed, .filling])
    if phase == .claimed {
      // A store without values can still have reserved records, such as a list of indexes.
      try destination.empty()
      try destination.write(destination.changes(adopting: Catalog(), in: .filling))
    }
    let replica = try Replica(id: id, reader: reader, destination: destination)
    let hasOutsideWriters = source.layers.folder != nil || source.isDomain
    return try Mover(of: replica, hasOutsideWriters: hasOutsideWriters, progress: progress).copyAndSeal()
  }

  /// Begins a move unless one is under way. Returns the move's id, which the source and the destination then have. What
  /// a cancelled move left in the destination is removed first.
  private func beginIfNeeded() throws -> String {
    switch try check.situation() {
    case .new(let from, let to):
      if to?.phase == .claimed { try destination.checkIsIdle() }
      return try begin(replacing: from, and: to)
    case .cancelled(let id):
      try Cancellation(of: source).empty(destination, filledByMoveWithID: id)
      return try beginIfNeeded()
    case .underWay(let id):
      try destination.checkIsIdle()
      try checkNextIsDestination(id: id)
      return id
    case .sealed: throw Destination.supersededError
    }
  }

  /// Gives both stores a new move id. The destination gets it first, so wherever a run is killed, a source with an id
  /// has a destination.
  ///
  /// Throws unless each store still has the `MoveState` that `MoveCheck` saw.
  private func begin(replacing sourceState: MoveState?, and destinationState: MoveState?) throws -> String {
    try source.upgradeIfNeeded()
    try check.checkEmptyStoresDiffer()
    let id = source.storage.environment.makeIdentifier()
    try destination.claim(id: id, in: .claimed, replacing: destinationState)
    do {
      try checkNextIsDestination(id: id)
      try source.changeMoveState { move in
        guard move == sourceState else { throw MoveCheck.secondMoveError }
        move = MoveState(id: id, phase: .noting, origin: move?.origin)
      }
    } catch let refusal as ArchiveError where refusal.kind == .configuration || refusal.kind == .conflict {
      let cancellation = Cancellation(of: source)
      // This run has replaced another run's claim. That run may have begun its move in the source meanwhile, and can
      // never finish it.
      var hasEndedRival = false
      if let rival = destinationState, rival.phase == .claimed {
        hasEndedRival = try cancellation.endIfStranded(id: rival.id, at: destination.engine)
      }
      try cancellation.empty(destination, filledByMoveWithID: id, in: [.claimed])
      guard hasEndedRival else { throw refusal }
      return try beginIfNeeded()
    }
    return id
  }

  /// Throws unless `next` has the move's id. Different URLs can name the same store, so only the id proves that `next`
  /// is the destination.
  private func checkNextIsDestination(id: String) throws {
    if let next, try next.readableMoveState()?.id != id { throw MoveCheck.otherNextError }
  }
}

extension Engine {
  func changeMoveState(_ change: (inout MoveState?) throws -> Void) throws {
    try storage.commit(locksAtOnce: true) { attempt in
      let stored = try Catalog(storedIn: attempt.state)
      var catalog = stored
      try change(&catalog.move)
      return StoreBatch(changes: catalog == stored ? [] : try catalog.changes())
    }
  }
}

extension StoreBatch.Change {
  /// Whether this saves a user's value, as opposed to removing one or changing a reserved record.
  var writesValue: Bool { data != nil && !ReservedKey.contains(key) }
}

extension [StoreBatch.Change] {
  /// The number of changes that save a user's value.
  var valueCount: Int { count(where: \.writesValue) }
}
