/// Decides whether one store may be moved to another, and what an earlier run has left to do. It changes no values.
struct MoveCheck {
  enum Situation {
    /// No move is under way. The destination has this part in an earlier one, if any.
    case new(replacing: MoveState?)
    /// The destination still holds what a cancelled move has copied.
    case cancelled(id: String)
    case underWay(id: String, isClaimed: Bool)
    case sealed(id: String)
  }

  let source: Engine
  let destination: Engine

  func checkStoresSuit(allowsPlaintext: Bool) throws {
    guard !(destination.layers.backend is MemoryStore) else {
      throw ArchiveError(
        .configuration, "the destination is in memory, and would be lost with this process",
        remedy: "Name a store that lasts.")
    }
    guard destination.options.capacity == nil else {
      throw ArchiveError(
        .configuration, "the destination is a cache, which would evict values",
        remedy: "Move to the same store without cache+.")
    }
    try source.require(.records, for: "a move")
    try destination.require(.records, for: "a move")
    if source.layers.cipher != nil, destination.layers.cipher == nil, !allowsPlaintext {
      throw ArchiveError(
        .unprotected, "the source is encrypted, and the destination is not",
        remedy: "Add encrypted+ to the destination, or allow plaintext explicitly.")
    }
    try source.layers.checkIsComplete()
  }

  func situation() throws -> Situation {
    let from = try source.moveState()
    let to = try destinationState()
    let isSameMove = from != nil && from?.id == to?.id
    switch (from, to?.phase) {
    case (let from?, _) where from.phase == .sealed:
      guard to?.isDestination(ofMoveWithID: from.id) == true else {
        throw ArchiveError(
          .moved, "the source has moved already, and not to this destination", remedy: "Move the store that took over.")
      }
      return .sealed(id: from.id)
    case (let from?, .claimed?) where isSameMove && from.phase == .noting:
      return .underWay(id: from.id, isClaimed: true)
    case (let from?, .filling?) where isSameMove && from.phase == .noting:
      return .underWay(id: from.id, isClaimed: false)
    case (let from?, _) where from.phase == .noting: throw Self.secondMoveError
    case (let from?, .claimed?), (let from?, .filling?):
      if isSameMove, from.phase == .cancelled { return .cancelled(id: from.id) }
    default: break
    }
    if let refusal = from?.refusal { throw refusal }
    try checkDestinationIsEmpty(havingPart: to)
    return .new(replacing: to)
  }

  static var secondMoveError: ArchiveError {
    ArchiveError(.conflict, "the source is being moved to another store", remedy: "Finish that move, or cancel it.")
  }

  /// Two stores without values look alike, so only a write to one can show that it is the other.
  func checkEmptyStoresDiffer() throws {
    let (from, to) = (source.layers.backend, destination.layers.backend)
    guard try from.keys(in: KeyRange(limit: 1)).isEmpty else { return }
    // It goes past the layers, which could make the store an encrypted one for good.
    let probe = MoveState.recordPrefix + "-probe-" + source.storage.environment.makeIdentifier()
    try to.apply(StoreBatch(changes: [.init(key: probe, data: Data())]))
    let isSame = Result { try from.contains(probe) }
    try to.apply(StoreBatch(changes: [.init(key: probe, data: nil)]))
    guard try isSame.get() else { return }
    throw ArchiveError(.configuration, "the source and the destination are the same store", remedy: "Name a new store.")
  }

  /// A store that is not empty need not be readable through the destination's layers.
  private func destinationState() throws -> MoveState? {
    do {
      return try destination.moveState()
    } catch let error as ArchiveError where error.isAboutValue || error.kind == .configuration {
      if try looksLikeSource() { throw Self.sameStoreError }
      throw error
    }
  }

  private func checkDestinationIsEmpty(havingPart move: MoveState?) throws {
    try Destination.checkIsInNoMove(move)
    guard try destination.storage.reading({ try $0.hasKeys(in: KeyScan()) }) else { return }
    throw try looksLikeSource() ? Self.sameStoreError : Destination.notEmptyError
  }

  /// Whether the two backends begin with the same keys, and share a value. Writers may be changing the others.
  private func looksLikeSource() throws -> Bool {
    let (from, to) = (LatestState(store: source.layers.backend), LatestState(store: destination.layers.backend))
    let keys = try to.keys(in: KeyScan(limit: 8))
    guard try keys == from.keys(in: KeyScan(limit: 8)) else { return false }
    return try keys.contains { try from.readEach([$0])[0].soundValue?.data == to.readEach([$0])[0].soundValue?.data }
  }

  private static var sameStoreError: ArchiveError {
    ArchiveError(
      .configuration, "the destination is not empty: it is the same store as the source, or a copy of it",
      remedy: "Name a new store. To change a store's layers in place, rewrite it.")
  }
}
