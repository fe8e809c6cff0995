/// Ends a move before its seal. The source is let go first, so that needs nothing of the destination.
package struct Cancellation {
  private let source: Engine

  package init(of source: Engine) { self.source = source }

  /// False if there was nothing to cancel or to empty.
  package func run(emptying destination: Engine?) throws -> Bool {
    try source.checkWritable()
    WriteLock.releaseIfHeld(on: source.storage)
    let wasUnderWay = try endNoting()
    try removeNotes()
    guard let destination else { return wasUnderWay }
    guard wasUnderWay else { return try emptyIfAbandoned(Destination(destination)) }
    do {
      if try emptyIfAbandoned(Destination(destination)) { return true }
    } catch let error as ArchiveError {
      throw Self.afterCancelling(error)
    }
    throw Self.afterCancelling(
      ArchiveError(
        .configuration, "this store holds nothing of that move",
        remedy: "Cancel again with its destination, or delete that."))
  }

  /// Says of an error of the destination that the source has been let go all the same.
  package static func afterCancelling(_ failure: ArchiveError) -> ArchiveError {
    var error = failure
    error.message = "the move is cancelled, but its destination was not emptied: " + failure.message
    return error
  }

  /// Call it only for a move that can no longer be sealed.
  func empty(
    _ destination: Destination, filledByMoveWithID id: String, in phases: [MoveState.Phase] = [.claimed, .filling]
  ) throws {
    let hasCopies = try destination.acquire(id: id, in: phases) == .filling
    try destination.empty { key in
      try hasCopies && (destination.hasSurelyWritten(key) || source.storage.store.contains(key))
    }
    try destination.release(with: Catalog())
  }

  /// Cancels a move that has claimed this destination and lost it again, since it could never be finished.
  ///
  /// That happens to a run that pauses between its claim and its first commit to the source. False if nothing was cancelled.
  @discardableResult
  func endIfStranded(id: String, at destination: Engine) throws -> Bool {
    guard try destination.moveState()?.isBeingFilled(byMoveWithID: id) != true else { return false }
    // A commit would create a store that does not exist.
    guard try source.moveState()?.id == id else { return false }
    var isStranded = false
    try source.changeMoveState { move in
      isStranded = move?.id == id && move?.phase == .noting
      if isStranded { move?.phase = .cancelled }
    }
    return isStranded
  }

  private func endNoting() throws -> Bool {
    // A commit would create a store that does not exist.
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
        // Those of a later move are not ours to remove.
        guard try Catalog(storedIn: state).move?.phase == .cancelled else { return [] }
        return try state.keys(in: ChangeLog.family.all.limited(to: 2000))
      }
      guard !names.isEmpty else { return }
      try ChangeLog.clear(names, in: source.storage)
    }
  }

  /// False for a store that may belong to another source. That one could have been sealed, and left it the only copy.
  private func emptyIfAbandoned(_ destination: Destination) throws -> Bool {
    try destination.engine.checkWritable()
    guard let filling = try destination.engine.moveState() else { return false }
    if let move = try source.moveState(), move.phase == .cancelled, filling.isBeingFilled(byMoveWithID: move.id) {
      try empty(destination, filledByMoveWithID: move.id)
      return true
    }
    // A run that was killed between its first two commits has left a claim that no source knows of.
    guard filling.phase == .claimed else { return false }
    try destination.checkIsIdle()
    try empty(destination, filledByMoveWithID: filling.id, in: [.claimed])
    return true
  }
}
