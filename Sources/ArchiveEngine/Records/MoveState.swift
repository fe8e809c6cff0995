/// A store's role in a move or an import. It is part of the catalog, so ordinary writes are conditional on it.
///
/// The source of a move goes from `noting` to `sealed` or `cancelled`. The destination goes from `claimed` through
/// `filling` to `arrived`.
struct MoveState: Codable, Equatable, Sendable {
  enum Phase: String, Codable {
    /// The source is in use, and each commit logs the keys that it changes. See `ChangeLog`.
    case noting
    /// The source refuses all calls, because the destination has taken over.
    case sealed
    /// The source is in ordinary use again. It keeps the move's id, which shows which destination may be emptied.
    case cancelled
    /// The destination is reserved, and the source may not have the id yet. No source can have handed over to this
    /// store yet, so another move may still take this store.
    case claimed
    /// The destination is receiving the source's contents.
    case filling
    /// The store is being filled from an export, whose id it has.
    case importing
    /// The destination is complete and in ordinary use.
    case arrived
  }

  /// The prefix of the reserved records that track a move. They belong to one store, and are never copied to another.
  static let recordPrefix = ReservedKey.packedPrefix + "move"
  /// The key of a backup copy of the move state, so that damage to the catalog cannot bring a `sealed` store back into
  /// use.
  static let copyKey = recordPrefix

  /// The move's identifier, which is the same in the source and the destination.
  let id: String
  var phase: Phase
  /// The id of the move that has filled this store. It stays when the store takes part in a later move.
  var origin: String?

  init(id: String, phase: Phase, origin: String? = nil) {
    self.id = id
    self.phase = phase
    self.origin = origin
  }

  /// Reads the backup copy under `copyKey`. Returns nil if that is absent or damaged.
  init?(copyIn state: any StoreSnapshot) throws {
    guard let copy = try Self(record: state.readEach([Self.copyKey])[0].soundValue?.data) else { return nil }
    self = copy
  }

  /// Whether this store takes over from a `sealed` source whose move has the id `sealID`.
  func isDestination(ofMoveWithID sealID: String) -> Bool { origin == sealID || id == sealID && phase == .filling }

  /// Whether the move with `moveID` has claimed this store and has not yet opened it for ordinary use.
  func isBeingFilled(byMoveWithID moveID: String) -> Bool { id == moveID && (phase == .claimed || phase == .filling) }

  /// The error that ordinary calls get in this phase, or nil if the store may be used.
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
  /// Returns the changes that store this catalog, the backup copy of its move state, and `ReservedKey.moveMark`.
  func changes() throws -> [StoreBatch.Change] {
    [
      .init(key: Self.key, data: try encoded()), .init(key: MoveState.copyKey, data: try move?.record()),
      .init(key: ReservedKey.moveMark, data: move?.refusal == nil ? nil : Data()),
    ]
  }

  /// Reads a store's catalog, or gives an empty one if it has none. Unlike `CatalogCache`, this does not refuse a store
  /// that has moved or is being filled, so the code that carries out moves uses it.
  init(storedIn state: any StoreSnapshot) throws {
    self = try state.read(Self.key).map { try Catalog($0.data) } ?? Catalog()
  }
}
