/// A store's part in a move or an import. It stands in the catalog, so every write depends on it.
///
/// The source goes from `noting` to `sealed` or `cancelled`, and the destination from `claimed` through `filling` to `arrived`.
struct MoveState: Codable, Equatable, Sendable {
  enum Phase: String, Codable {
    /// Each commit leaves a note of the keys that it changes.
    case noting
    /// The destination has taken over.
    case sealed
    /// In ordinary use again. The id stays, since it shows which destination may be emptied.
    case cancelled
    /// The source may not have the id yet. No source has been sealed for it, so another move may take this store.
    case claimed
    case filling
    /// The id is that of the export.
    case importing
    /// In ordinary use.
    case arrived
  }

  /// What the names of all records of a move start with. They belong to one store, and are never carried to another.
  static let recordPrefix = ReservedKey.packedPrefix + "move"
  /// A second copy, so that damage to the catalog cannot break a seal.
  static let copyKey = recordPrefix

  /// The same in both stores.
  let id: String
  var phase: Phase
  /// The id of the move that has filled this store. It stays when the store takes part in a later one.
  var origin: String?

  init(id: String, phase: Phase, origin: String? = nil) {
    self.id = id
    self.phase = phase
    self.origin = origin
  }

  /// From the second copy. Nil if there is none, or if that is damaged too.
  init?(copyIn state: any StoreSnapshot) throws {
    guard let copy = try Self(record: state.readEach([Self.copyKey])[0].soundValue?.data) else { return nil }
    self = copy
  }

  /// Whether this is the store that takes over from one that has been sealed with an id.
  func isDestination(ofMoveWithID sealID: String) -> Bool { origin == sealID || id == sealID && phase == .filling }

  /// Whether a move has claimed this store, and has not opened it.
  func isBeingFilled(byMoveWithID moveID: String) -> Bool { id == moveID && (phase == .claimed || phase == .filling) }

  /// The error for any ordinary use of the store. Nil if it may be used.
  var refusal: ArchiveError? {
    switch phase {
    case .noting, .cancelled, .arrived: nil
    case .sealed:
      ArchiveError(.moved, "the store has moved to another one", remedy: "Open that one, or give its URL as next.")
    case .claimed, .filling:
      ArchiveError(
        .moved, "the store is the destination of a move that has not finished",
        remedy: "Use its source, with this store as next. If the move was interrupted, run it again or cancel it.")
    case .importing:
      ArchiveError(
        .moved, "an import into the store has not finished", remedy: "Run it again with the whole export.")
    }
  }
}

extension Catalog {
  /// The changes that store this catalog, together with the records that follow from its move.
  func changes() throws -> [StoreBatch.Change] {
    [
      .init(key: Self.key, data: try encoded()), .init(key: MoveState.copyKey, data: try move?.record()),
      .init(key: ReservedKey.moveMark, data: move?.refusal == nil ? nil : Data()),
    ]
  }

  /// A store's catalog whatever it says of a move, or an empty one. It is for the work that carries moves out.
  init(storedIn state: any StoreSnapshot) throws {
    self = try state.read(Self.key).map { try Catalog($0.data) } ?? Catalog()
  }
}
