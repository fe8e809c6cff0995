/// Cancels a move whose source is not yet sealed (see `MoveState.Phase`), and empties its destination.
///
/// The source is returned to ordinary use first, so that step works even if the destination is unavailable.
package struct Cancellation {
  private let source: Engine

  package init(of source: Engine) { self.source = source }

  /// Cancels the move, and empties `destination` if one is given. Returns false if there was nothing to cancel or to
  /// empty. Throws `moved` if the destination has already taken over.
  package func run(emptying destination: Engine?) throws -> Bool {
    try source.checkWritable()
    WriteLock.releaseIfHeld(on: source.storage)
    let wasUnderWay = try endNoting()
    try removeNotes()
    guard let destination else { return wasUnderWay }
    guard wasUnderWay else { return try emptyIfAbandoned(Destination(destination)) }
    do {
      let hasEmptied = try emptyIfAbandoned(Destination(destination))
      if hasEmptied { return true }
    } catch let error as ArchiveError {
      throw Self.afterCancelling(error)
    }
    throw Self.afterCancelling(
      ArchiveError(
        .configuration, "this store holds nothing of that move",
        remedy: "Cancel again with its destination, or delete that."))
  }

  /// Adds to an error from the destination that the move has been cancelled all the same.
  package static func afterCancelling(_ failure: ArchiveError) -> ArchiveError {
    var error = failure
    error.message = "the move is cancelled, but its destination was not emptied: " + failure.message
    return error
  }

  /// Removes what a move has copied, and returns the destination to ordinary use. Call this only for a move that can no
  /// longer finish.
  func empty(
    _ destination: Destination, filledByMoveWithID id: String, in phases: [MoveState.Phase] = [.claimed, .filling]
  ) throws {
    let phase = try destination.acquire(id: id, in: phases)
    let hasCopies = phase == .filling
    try destination.empty { key in
      try hasCopies && (destination.hasSurelyWritten(key) || source.storage.store.contains(key))
    }
    try destination.release(with: Catalog())
  }

  /// Cancels a move that has lost its claim on `destination`, and so could never finish. Returns whether it was
  /// cancelled.
  ///
  /// That happens when a run pauses between claiming the destination and its first commit to the source, and another
  /// run takes the claim.
  @discardableResult
  func endIfStranded(id: String, at destination: Engine) throws -> Bool {
    guard try destination.moveState()?.isBeingFilled(byMoveWithID: id) != true else { return false }
    // Look first, because even an empty commit would create a store that does not exist yet.
    guard try source.moveState()?.id == id else { return false }
    var isStranded = false
    try source.changeMoveState { move in
      isStranded = move?.id == id && move?.phase == .noting
      if isStranded { move?.phase = .cancelled }
    }
    return isStranded
  }

  private func endNoting() throws -> Bool {
    // Look first, because even an empty commit would create a store that does not exist yet.
    guard try source.moveState() != nil else { return false }
    var wasNoting = false
    try source.changeMoveState { move in
      wasNoting = move?.phase == .noting
      switch move?.phase {
      case .noting?: move?.phase = .cancelled
      case .sealed?:
        throw ArchiveError(
          .moved, "it is too late to cancel: the destination has taken over",
          remedy: "To go back, move the destination to an empty store.")
      case .claimed?, .filling?, .importing?: throw MoveCheck.unfinishedSourceError
      case .cancelled?, .arrived?, nil: break
      }
    }
    return wasNoting
  }

  private func removeNotes() throws {
    while source.storage.keepsRecords {
      let names: [String] = try source.storage.reading { state in
        // If a new move has begun meanwhile, the change-log entries belong to that move and must stay.
        guard try Catalog(storedIn: state).move?.phase == .cancelled else { return [] }
        return try state.keys(in: ChangeLog.family.all.limited(to: 2000))
      }
      guard !names.isEmpty else { return }
      try ChangeLog.clear(names, in: source.storage)
    }
  }

  /// Empties the destination if this source's cancelled move was filling it, or if it has only an abandoned claim.
  ///
  /// Otherwise this returns false. The store may be the destination of another source that is already `sealed`, and
  /// then holds the only live copy.
  private func emptyIfAbandoned(_ destination: Destination) throws -> Bool {
    try destination.engine.checkWritable()
    guard let filling = try destination.engine.moveState() else { return false }
    if let move = try source.moveState(), move.phase == .cancelled, filling.isBeingFilled(byMoveWithID: move.id) {
      try empty(destination, filledByMoveWithID: move.id)
      return true
    }
    // A run that was killed between its first two commits leaves a claim that no source knows of.
    guard filling.phase == .claimed else { return false }
    try destination.checkIsIdle()
    try empty(destination, filledByMoveWithID: filling.id, in: [.claimed])
    return true
  }
}
