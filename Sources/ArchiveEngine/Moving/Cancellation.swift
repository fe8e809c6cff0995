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
    do {
      let isEmptied = try emptyIfAbandoned(Destination(destination))
      guard wasUnderWay, !isEmptied else { return isEmptied }
      throw ArchiveError(
        .configuration, "this store holds nothing of that move",
        remedy: "Cancel again with its destination, or delete that.")
    } catch var error as ArchiveError where wasUnderWay {
      error.message = "the move is cancelled, but its destination was not emptied: " + error.message
      throw error
    }
  }

  /// Call it only for a move that can no longer be sealed.
  func empty(
    _ destination: Destination, filledByMoveWithID id: String, in phases: [MoveState.Phase] = [.claimed, .filling]
  ) throws {
    try destination.acquire(id: id, in: phases)
    try destination.empty { try isCopy($0, at: destination.engine) }
    try destination.release(with: Catalog())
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

  /// Other programs may have put files into the destination's folder meanwhile, or preferences into its domain.
  private func isCopy(_ key: String, at destination: Engine) throws -> Bool {
    let hasNativeValues = destination.storage.capabilities.contains(.nativeValues)
    let isPreference = try hasNativeValues && destination.storage.latest.read(key)?.isNative == true
    return try !isPreference && destination.isOwn(key) || source.storage.store.contains(key)
  }
}
