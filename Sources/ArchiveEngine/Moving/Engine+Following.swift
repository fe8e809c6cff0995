// What a handle needs in order to follow a move from its source to its destination. The source is *sealed* once it
// refuses all calls because the destination has taken over; see `MoveState.Phase`.
extension Engine {
  /// Reads the store's `MoveState`, even if the store refuses ordinary calls. If the catalog is lost or damaged, this
  /// uses the backup copy under `MoveState.copyKey`.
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

  /// Reads the store's `MoveState`, but returns nil if it is unreadable, as when the store was written with other
  /// layers or encryption keys.
  func readableMoveState() throws -> MoveState? {
    do {
      return try moveState()
    } catch let error as ArchiveError where error.isAboutValue || error.kind == .configuration {
      return nil
    }
  }

  /// Returns the id of the move that has replaced this store, or nil unless the store is in the phase `sealed`.
  package func sealID() throws -> String? { try moveState().flatMap { $0.phase == .sealed ? $0.id : nil } }

  package func isDestination(ofMoveWithID id: String) throws -> Bool {
    try moveState()?.isDestination(ofMoveWithID: id) == true
  }

  /// Makes this store usable as the destination of the move that has sealed its source. Returns false if it is not that
  /// move's destination.
  package func takeOver(fromSealWithID id: String) throws -> Bool {
    guard let move = try moveState(), move.isDestination(ofMoveWithID: id) else { return false }
    // Reading the catalog does not prove that the layers are right: the catalog can be too small for a layer to change
    // it.
    try layers.checkIsComplete()
    guard move.phase == .filling else { return true }
    // The source is `sealed`, which shows that this store is complete. So a read-only handle may use this store,
    // although it cannot write the change that lets others use it.
    catalogCache.admit(moveWithID: id)
    if !options.isReadOnly { try Destination(self).open(id: id) }
    return true
  }

  /// Returns the revision of this store's value for `entry.key`, or nil unless that value is still the moved copy of
  /// `entry`.
  package func revision(ofCopyOf entry: StoredEntry, from source: Engine) throws -> Revision? {
    let copy = try StoreBatch.Change(copying: entry, from: source.storage.capabilities, to: storage.capabilities)
    let current = try storage.latest.read(entry.key)
    return copy.gives(current) ? current?.revision : nil
  }

  /// Whether this store is completely empty while `other` has been filled by a move.
  ///
  /// That happens if the move's source has been deleted, together with the `MoveState` that would send programs on to
  /// the destination.
  package func seemsDeleted(afterMoveTo other: Engine) throws -> Bool {
    // Check `isBlank` again, in case the whole move took place between the first two reads.
    try isBlank && other.moveState()?.origin != nil && isBlank
  }

  /// Whether the store has neither a catalog nor values. False if it cannot be read, which other calls then report.
  private var isBlank: Bool {
    storage.keepsRecords
      && (try? storage.reading { try !$0.contains(Catalog.key) && !$0.hasKeys(in: KeyScan()) }) == true
  }

  /// Returns an engine that can read the store even if a move has `sealed` it, for comparing or rescuing its contents.
  /// For a sealed store, that engine is read-only.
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
