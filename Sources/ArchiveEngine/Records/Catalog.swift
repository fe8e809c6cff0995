import StoreSupport

/// The first reserved record of a store, which says what the others are. Every write depends on its revision.
struct Catalog: Codable, Equatable, Sendable {
  enum Sizes: String, Codable { case counting, counted }

  static let key = ReservedKey.prefix + "catalog"

  var format = 1
  var hasDeadlines = false
  var indexes: [StoredIndex] = []
  /// The identifiers of indexes whose records are still to be removed.
  var droppedIndexes: [Int] = []
  var lastIndexID = 0
  /// Set once the store has been used as a cache.
  var sizes: Sizes?

  init() {}

  init(_ data: Data) throws {
    struct Header: Decodable { let format: Int }
    if let layer = MissingLayer(formOf: data) { throw layer.error }
    do {
      guard try JSONDecoder().decode(Header.self, from: data).format == 1 else {
        throw ArchiveError(.tooNew, "the store's catalog has a later format", remedy: "Update ArchiveKit.")
      }
      self = try JSONDecoder().decode(Catalog.self, from: data)
    } catch is DecodingError {
      throw ArchiveError(
        .corrupt, "the store's catalog of indexes and deadlines is unreadable",
        remedy: "Open the store with the layers that wrote it, or copy its values to a new one.")
    }
  }

  func encoded() throws -> Data {
    let encoder = JSONEncoder()
    encoder.outputFormatting = .sortedKeys
    return try encoder.encode(self)
  }
}

/// The catalog that a handle has seen last. It spares most calls the parsing, and most writes the read.
final class CatalogCache: Sendable {
  final class Version: Sendable {
    /// Nil if the store has none.
    let catalog: Catalog?
    let revision: Revision?
    /// That the store still has this version.
    let condition: [StoreBatch.Condition]

    init(_ catalog: Catalog? = nil, revision: Revision? = nil) {
      self.catalog = catalog
      self.revision = revision
      condition = [StoreBatch.Condition(key: Catalog.key, revision: revision)]
    }
  }

  private let last = Monitor(Version())

  var lastSeen: Version { last.withLock { $0 } }

  func catalog(in state: any StoreSnapshot) throws -> Catalog? {
    let stored = try state.read(Catalog.key)
    let known = lastSeen
    if known.revision == stored?.revision { return known.catalog }
    let version = Version(try stored.map { try Catalog($0.data) }, revision: stored?.revision)
    last.withLock { $0 = version }
    return version.catalog
  }
}

extension Engine {
  func catalog(in state: any StoreSnapshot) throws -> Catalog {
    try (storage.keepsRecords ? catalogCache.catalog(in: state) : nil) ?? Catalog()
  }
}
