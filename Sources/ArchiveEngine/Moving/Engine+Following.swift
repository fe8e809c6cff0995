extension Engine {
  /// The store's part in a move, whatever that is.
  func moveState() throws -> MoveState? {
    guard storage.keepsRecords else { return nil }
    return try storage.reading { state in
      do {
        return try state.read(Catalog.key).map { try Catalog($0.data).move } ?? MoveState(copyIn: state)
      } catch let error as ArchiveError where error.isAboutValue {
        guard let copy = try MoveState(copyIn: state) else { throw error }
        return copy
      }
    }
  }

  /// The same, but nil if the store has been written with other layers or keys than this handle has.
  func readableMoveState() throws -> MoveState? {
    do {
      return try moveState()
    } catch let error as ArchiveError where error.isAboutValue || error.kind == .configuration {
      return nil
    }
  }

  /// The id of the move that has sealed the store. Nil if none has.
  package func sealID() throws -> String? { try moveState().flatMap { $0.phase == .sealed ? $0.id : nil } }

  package func isDestination(ofMoveWithID id: String) throws -> Bool {
    try moveState()?.isDestination(ofMoveWithID: id) == true
  }

  /// Makes the destination of a move usable, once its source has been sealed. False if this is another store.
  package func takeOver(fromSealWithID id: String) throws -> Bool {
    guard let move = try moveState(), move.isDestination(ofMoveWithID: id) else { return false }
    // A catalog can be too small for a layer to change it, and is then read without that layer too.
    try layers.checkIsComplete()
    guard move.phase == .filling else { return true }
    // A handle that may not write cannot open the store for others, but it knows that the store is complete.
    catalogCache.admit(moveWithID: id)
    if !options.isReadOnly { try Destination(self).open(id: id) }
    return true
  }

  /// The revision of a key's value, if that is still what a move has made of the source's.
  package func revision(ofCopyOf entry: StoredEntry, from source: Engine) throws -> Revision? {
    let copy = try StoreBatch.Change(copying: entry, from: source.storage.capabilities, to: storage.capabilities)
    let current = try storage.latest.read(entry.key)
    return copy.gives(current) ? current?.revision : nil
  }

  /// Whether this store has nothing at all, while another one has been filled by a move.
  ///
  /// That is what a program finds if the source has been deleted, and with it the seal.
  package func seemsDeleted(afterMoveTo other: Engine) throws -> Bool {
    // The second look rules out that the move has only just been made.
    try isBlank && other.moveState()?.origin != nil && isBlank
  }

  /// False if the store cannot be read. The calls that need it report that.
  private var isBlank: Bool {
    storage.keepsRecords
      && (try? storage.reading { try !$0.contains(Catalog.key) && !$0.hasKeys(in: KeyScan()) }) == true
  }

  /// A handle that reads the store even if it is sealed, for comparing or rescuing what is left there.
  package func overlookingSeal() throws -> Engine {
    guard let id = try sealID() else { return self }
    var readOnly = options
    readOnly.isReadOnly = true
    let engine = Engine(layers, options: readOnly, environment: storage.environment) {}
    engine.catalogCache.admit(moveWithID: id)
    engine.expiry.useClock(of: expiry)
    return engine
  }
}
