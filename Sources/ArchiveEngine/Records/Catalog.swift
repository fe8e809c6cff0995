import StoreSupport

/// The first reserved record of a store, which says what the others are. Every write depends on its revision.
struct Catalog: Codable, Equatable, Sendable {
  enum Sizes: String, Codable { case counting, counted }

  static let key = ReservedKey.prefix + "catalog"
  static var latestFormat: Int { 2 }

  var format = latestFormat
  /// Once set, it stays.
  var hasDeadlines = false
  /// Zero as long as the store has had no index.
  var lastIndexID = 0
  /// Set once the store has been used as a cache.
  var sizes: Sizes?
  /// The indexes of format 1. The list stays until the upgrade is complete, even if it is empty.
  var indexes: [Format1.Index]?
  /// Set once the store has taken part in a move.
  var move: MoveState?

  init() {}

  init(_ data: Data) throws {
    struct Header: Decodable { let format: Int }
    if let layer = MissingLayer(formOf: data) { throw layer.error }
    let hasChecksum = data.starts(with: Self.checksumStart.utf8)
    let fields = data.dropFirst(Self.checksumField(for: Data()).count)
    guard !hasChecksum || data.starts(with: Self.checksumField(for: fields)) else { throw Self.damage }
    do {
      guard try JSONDecoder().decode(Header.self, from: data).format <= Self.latestFormat else {
        throw ArchiveError(.tooNew, "the store's catalog has a later format", remedy: "Update ArchiveKit.")
      }
      self = try JSONDecoder().decode(Catalog.self, from: data)
    } catch is DecodingError {
      throw Self.damage
    }
    guard hasChecksum || format == 1 && indexes != nil else { throw Self.damage }
  }

  /// Whether a key is the catalog's, or that of a collection's list of indexes.
  static func describesOthers(_ record: String) -> Bool {
    record.startsWithBytes(of: IndexList.family.prefix) || record == key
  }

  static var damage: ArchiveError {
    ArchiveError(
      .corrupt, "the store's catalog of indexes and deadlines is missing or unreadable",
      remedy: "Open the store with the layers that wrote it. If it is damaged, rewrite the store.")
  }

  /// False for a store of format 1, and while that is being upgraded.
  var isCurrent: Bool { format == Self.latestFormat && indexes == nil }

  func encoded() throws -> Data {
    let encoder = JSONEncoder()
    encoder.outputFormatting = .sortedKeys
    let fields = try encoder.encode(self).dropFirst()
    return Self.checksumField(for: fields) + fields
  }

  private static var checksumStart: String { #"{"checksum":""# }

  /// The checksum stands inside the JSON, since release 1.1 has to find the format there.
  private static func checksumField(for otherFields: Data) -> Data {
    Data((checksumStart + String(format: "%08x", CRC32C.checksum(of: otherFields)) + #"","#).utf8)
  }
}

/// The catalog that a handle has seen last. It spares most calls the parsing, and most writes the read.
///
/// Every call passes through it, so this is where a store that has moved, or is still being filled, refuses them.
final class CatalogCache: Sendable {
  final class Version: Sendable {
    /// Nil if the store has none.
    let catalog: Catalog?
    let revision: Revision?
    /// That the store still has this version.
    let condition: [StoreBatch.Condition]

    init(_ catalog: Catalog?, revision: Revision?) {
      self.catalog = catalog
      self.revision = revision
      condition = [StoreBatch.Condition(key: Catalog.key, revision: revision)]
    }
  }

  private let last = Monitor<Version?>(nil)
  private let admittedMove = Monitor<String?>(nil)

  /// Nil before the first look.
  var lastSeen: Version? { last.withLock { $0 } }

  func forget() { last.withLock { $0 = nil } }

  /// Lets this handle use the store although the move with this id has sealed it, or has not opened it yet.
  func admit(moveWithID id: String) { admittedMove.withLock { $0 = id } }

  func catalog(in state: any StoreSnapshot) throws -> Catalog? { try catalog(from: state.read(Catalog.key), in: state) }

  /// `stored` is the catalog's record, as it was read from `state`.
  func catalog(from stored: StoredValue?, in state: any StoreSnapshot) throws -> Catalog? {
    if let known = lastSeen, known.revision == stored?.revision { return known.catalog }
    if stored == nil, try state.withoutRecording(Self.isLost) { throw Catalog.damage }
    let version = Version(try stored.map { try Catalog($0.data) }, revision: stored?.revision)
    try checkAllowsUse(version.catalog?.move)
    last.withLock { $0 = version }
    return version.catalog
  }

  private func checkAllowsUse(_ move: MoveState?) throws {
    guard let move, let refusal = move.refusal, move.id != admittedMove.withLock({ $0 }) else { return }
    throw refusal
  }

  /// These records come with a catalog, which is never removed. So this is right even if the reads see two states.
  private static func isLost(in state: any StoreSnapshot) throws -> Bool {
    let dependants = [
      Summary.family.all, IndexList.family.all, KeyScan(prefix: MoveState.copyKey), Format1.deadlinesAndIndexes,
    ]
    return try dependants.contains(where: state.hasKeys) && !state.contains(Catalog.key)
  }

  /// Nil if it is damaged, or written through a layer that this handle lacks. Values can be read all the same.
  func readableCatalog(in state: any StoreSnapshot) throws -> Catalog? {
    do {
      return try catalog(in: state) ?? Catalog()
    } catch let error as ArchiveError where error.isAboutValue || error.kind == .configuration {
      try checkAllowsUse(MoveState(copyIn: state))
      return nil
    }
  }
}

extension Engine {
  /// Throws if the store has moved, or is still being filled. It is for work that reads no values through the engine.
  package func checkIsInUse() throws {
    if storage.keepsRecords { _ = try catalogCache.readableCatalog(in: storage.latest) }
  }

  func catalog(in state: any StoreSnapshot) throws -> Catalog {
    try (storage.keepsRecords ? catalogCache.catalog(in: state) : nil) ?? Catalog()
  }
}
