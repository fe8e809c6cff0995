import StoreSupport

/// The root reserved record, which gives the format and says which features the store has other reserved records for.
///
/// Every commit of a `Draft` is conditional on the catalog's revision, so no ordinary write can miss a change to the
/// catalog.
struct Catalog: Codable, Equatable, Sendable {
  /// Whether a cache has finished counting the sizes of the values that the store had before.
  enum Sizes: String, Codable { case counting, counted }

  static let key = ReservedKey.prefix + "catalog"
  static var latestFormat: Int { 2 }

  var format = latestFormat
  /// Whether the store has ever had a deadline. It is not cleared when the last one goes.
  var hasDeadlines = false
  /// The identifier of the newest index, or zero if the store has never had one.
  var lastIndexID = 0
  /// Whether the cache has counted the sizes of all values. Nil unless the store has been used as a cache.
  var sizes: Sizes?
  /// The indexes of format 1. It is non-nil, even if empty, until the upgrade to format 2 is complete.
  var indexes: [Format1.Index]?
  /// The store's role in its latest move or import, if any.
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

  /// Whether `record` is the key of the catalog or of a collection's `IndexList`.
  static func describesOthers(_ record: String) -> Bool {
    record.startsWithBytes(of: IndexList.family.prefix) || record == key
  }

  static var damage: ArchiveError {
    ArchiveError(
      .corrupt, "the store's catalog of indexes and deadlines is missing or unreadable",
      remedy: "Open the store with the layers that wrote it. If it is damaged, rewrite the store.")
  }

  /// Whether the store is entirely in the latest format. False for format 1, and during the upgrade from it.
  var isCurrent: Bool { format == Self.latestFormat && indexes == nil }

  func encoded() throws -> Data {
    let encoder = JSONEncoder()
    encoder.outputFormatting = .sortedKeys
    let fields = try encoder.encode(self).dropFirst()
    return Self.checksumField(for: fields) + fields
  }

  private static var checksumStart: String { #"{"checksum":""# }

  /// The start of the JSON, up to the comma after the checksum. The checksum is a field, and not a trailer, because
  /// release 1.1 must be able to parse the record and find its format.
  private static func checksumField(for otherFields: Data) -> Data {
    Data((checksumStart + String(format: "%08x", CRC32C.checksum(of: otherFields)) + #"","#).utf8)
  }
}

/// Caches the catalog that a handle read last, so that most calls need not parse it and most writes need not read it.
///
/// Each new version of the catalog passes through here. So this is also where calls are refused on a store that has
/// moved or is still being filled.
final class CatalogCache: Sendable {
  final class Version: Sendable {
    /// The parsed catalog, or nil if the store has none.
    let catalog: Catalog?
    let revision: Revision?
    /// The condition that the store still has this version.
    let condition: [StoreBatch.Condition]

    init(_ catalog: Catalog?, revision: Revision?) {
      self.catalog = catalog
      self.revision = revision
      condition = [StoreBatch.Condition(key: Catalog.key, revision: revision)]
    }
  }

  private let last = Monitor<Version?>(nil)
  private let admittedMove = Monitor<String?>(nil)

  /// The cached version. Nil before the first read, and after `forget()`.
  var lastSeen: Version? { last.withLock { $0 } }

  func forget() { last.withLock { $0 = nil } }

  /// Lets this handle use the store even though the move with this id has `sealed` it, or is still `filling` it.
  func admit(moveWithID id: String) { admittedMove.withLock { $0 = id } }

  func catalog(in state: any StoreSnapshot) throws -> Catalog? { try catalog(from: state.read(Catalog.key), in: state) }

  /// Returns the catalog for `stored`, its reserved record as read from `state`. Throws if the catalog is damaged or
  /// lost, or if a move forbids using the store.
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

  /// Whether the catalog is missing although the store has reserved records that only exist together with a catalog.
  ///
  /// A catalog is never removed, and it is looked for last. So the answer is right even if the reads see different
  /// states.
  private static func isLost(in state: any StoreSnapshot) throws -> Bool {
    let dependants = [
      Summary.family.all, IndexList.family.all, KeyScan(prefix: MoveState.copyKey), Format1.deadlinesAndIndexes,
    ]
    return try dependants.contains(where: state.hasKeys) && !state.contains(Catalog.key)
  }

  /// Returns the catalog, or nil if it is damaged or needs a layer that this handle lacks, so that values can still be
  /// read. A store without a catalog gives an empty one. It still throws `moved` if a move forbids using the store.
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
  /// Throws `moved` if the store has moved or is still being filled. Reads make this check themselves, so this is for
  /// work that reads no values through the engine.
  package func checkIsInUse() throws {
    if storage.keepsRecords { _ = try catalogCache.readableCatalog(in: storage.latest) }
  }

  func catalog(in state: any StoreSnapshot) throws -> Catalog {
    try (storage.keepsRecords ? catalogCache.catalog(in: state) : nil) ?? Catalog()
  }
}
