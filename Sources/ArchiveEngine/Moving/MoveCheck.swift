import StoreSupport

/// Decides whether one store may be moved to another, and what an earlier run has left to do. It changes no values.
struct MoveCheck {
  enum Situation {
    /// No move is under way. The payload has each store's `MoveState` from an earlier move, if any.
    case new(source: MoveState?, destination: MoveState?)
    /// The destination still holds what a cancelled move has copied.
    case cancelled(id: String)
    case underWay(id: String)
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
    try Destination(destination).checkIsNoCache()
    try checkLocationsAreApart()
    try source.require(.records, for: "a move")
    try destination.require(.records, for: "a move")
    if source.layers.cipher != nil, destination.layers.cipher == nil, !allowsPlaintext {
      throw ArchiveError(
        .unprotected, "the source is encrypted, and the destination is not",
        remedy: "Add encrypted+ to the destination, or pass --allow-plaintext or allowsPlaintext: true.")
    }
    try source.layers.checkIsComplete()
  }

  func situation() throws -> Situation {
    guard let from = try source.moveState() else { return try newMove(from: nil) }
    switch from.phase {
    case .arrived: return try newMove(from: from)
    case .cancelled:
      let to = try destinationState()
      return try to?.isBeingFilled(byMoveWithID: from.id) == true ? .cancelled(id: from.id) : newMove(from: from)
    case .noting:
      guard try destination.readableMoveState()?.isBeingFilled(byMoveWithID: from.id) == true else {
        throw Self.secondMoveError
      }
      return .underWay(id: from.id)
    case .sealed:
      guard try destination.isDestination(ofMoveWithID: from.id) else {
        throw ArchiveError(
          .moved, "the source has moved already, and not to this destination", remedy: "Move the store that took over.")
      }
      return .sealed(id: from.id)
    case .claimed, .filling, .importing: throw Self.unfinishedSourceError
    }
  }

  /// Throws if `next`, the store that the source's programs will switch to, has other layers or another location than
  /// the destination.
  func checkCanBeDestination(_ next: Engine) throws {
    let locations = try [next, destination].map { try $0.options.location.map(Self.realPath) }
    guard next.layers.names == destination.layers.names, locations[0] == locations[1] else { throw Self.otherNextError }
  }

  static var otherNextError: ArchiveError {
    ArchiveError(
      .configuration, "the source's next is not the destination, or has other layers, so its programs could not follow",
      remedy: "Move to the store that next names.")
  }

  static var secondMoveError: ArchiveError {
    ArchiveError(
      .conflict, "another move of the source is under way, to another store or through other layers",
      remedy: "Finish that move, or cancel it.")
  }

  static var unfinishedSourceError: ArchiveError {
    ArchiveError(
      .moved, "the source is itself being filled by a move or an import",
      remedy: "Name the source first, and the destination second.")
  }

  /// Throws if an empty source and the destination are the same store. Two empty stores look alike, so this writes a
  /// probe to one and looks for it in the other.
  func checkEmptyStoresDiffer() throws {
    let from = source.layers.backend
    let to = destination.layers.backend
    guard try from.keys(in: KeyRange(limit: 1)).isEmpty else { return }
    // Write to the backend directly. An encrypting layer would mark the store as encrypted permanently.
    let token = Data(source.storage.environment.makeIdentifier().utf8)
    try to.apply(StoreBatch(changes: [.init(key: Destination.probeKey, data: token)]))
    let seen = Result { try from.read(Destination.probeKey)?.data }
    try to.apply(StoreBatch(changes: [.init(key: Destination.probeKey, data: nil)]))
    if try seen.get() == token { throw Self.sameStoreError }
  }

  /// Reads the destination's `MoveState`. That can fail if the destination is really the source opened with other
  /// layers, which gets a clearer error.
  private func destinationState() throws -> MoveState? {
    do {
      return try destination.moveState()
    } catch let error as ArchiveError where error.isAboutValue || error.kind == .configuration {
      if try looksLikeSource() { throw Self.sourceOrCopyError }
      throw error
    }
  }

  private func newMove(from: MoveState?) throws -> Situation {
    let to = try destinationState()
    let hasValues = try destination.storage.reading { try $0.hasKeys(in: KeyScan()) }
    // Check that the source is unchanged. Otherwise another run may just have filled the destination from it.
    guard try source.moveState() == from else { throw Destination.rivalError }
    try Destination.checkIsInNoMove(to)
    if hasValues { throw try looksLikeSource() ? Self.sourceOrCopyError : Destination.notEmptyError }
    return .new(source: from, destination: to)
  }

  /// Throws if the destination is at the source's path or inside its folder, where deleting the old store would delete
  /// the new one too.
  private func checkLocationsAreApart() throws {
    guard let from = try source.options.location.map(Self.realPath),
      let to = try destination.options.location.map(Self.realPath)
    else { return }
    if from == to { throw Self.sameStoreError }
    guard to.startsWithBytes(of: from + "/") else { return }
    throw ArchiveError(
      .configuration, "the destination lies inside the source's folder", remedy: "Name a place outside it.")
  }

  /// Resolves the symbolic links in an absolute path, which need not exist.
  private static func realPath(_ path: String) throws -> String {
    if let real = try Files.realPath(path) { return real }
    let parent = Files.parent(of: path)
    return try parent == path ? path : realPath(parent) + path.droppingBytes(parent.utf8.count)
  }

  /// Whether the two backends have the same first eight keys, with an equal value for at least one. One is enough,
  /// since writers may be changing the others.
  private func looksLikeSource() throws -> Bool {
    let from = LatestState(store: source.layers.backend)
    let to = LatestState(store: destination.layers.backend)
    let keys = try to.keys(in: KeyScan(limit: 8))
    guard try keys == from.keys(in: KeyScan(limit: 8)) else { return false }
    return try keys.contains { try from.readEach([$0])[0].soundValue?.data == to.readEach([$0])[0].soundValue?.data }
  }

  private static var sameStoreError: ArchiveError {
    ArchiveError(
      .configuration, "the source and the destination are the same store",
      remedy: "Name a new store. To change a store's layers in place, rewrite it.")
  }

  private static var sourceOrCopyError: ArchiveError {
    ArchiveError(
      .configuration, "the destination is not empty: it is the same store as the source, or a copy of it",
      remedy: "Name a new store.")
  }
}
