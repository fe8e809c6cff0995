/// A write in the making: changes to values, and those to reserved records that follow from them.
struct Draft {
  /// Thrown when an index or the cache's accounts have to be set up first, which takes commits of its own.
  struct Unprepared: Error {}

  /// The store before this write, as it is stored and as readers see it.
  let stored: any StoreSnapshot
  let live: LiveState
  var catalog: Catalog
  private let original: (catalog: Catalog, revision: Revision?)
  private var changes: [StoreBatch.Change] = []
  private var records: [String: Data?] = [:]

  init(_ stored: any StoreSnapshot, keeper: RecordKeeper) throws {
    original = try keeper.catalog(in: stored)
    (self.stored, live, catalog) = (stored, LiveState(stored, keeper: keeper), original.catalog)
  }

  mutating func add(_ commit: Commit, cache: Cache? = nil) throws {
    guard try commit.indexes.allSatisfy({ try catalog.isReadyForWrites(to: $0.definition) }),
      cache == nil || catalog.sizes == .counted
    else { throw Unprepared() }
    let evicted = catalog.sizes == nil ? [] : try account(for: commit.batch.changes, in: cache)
    let all = commit.batch.changes + evicted.map { .init(key: $0, data: nil) }
    try updateDeadlines(for: all, extras: commit.extras)
    try updateIndexes(for: all, extras: commit.extras)
    changes += all
  }

  /// Some records with this draft's changes. One that a layer finds damaged reads as empty, so that it can be replaced.
  func records(_ keys: [String]) throws -> [Data?] {
    let values: [Data?]
    do {
      values = keys.isEmpty ? [] : try stored.read(keys).map { $0?.data }
    } catch let error as ArchiveError where error.isAboutValue && error.kind != .unknownKey && !(stored is Recorder) {
      values = keys.count == 1 ? [Data()] : try keys.flatMap { try records([$0]) }
    }
    return zip(keys, values).map { records[$0] ?? $1 }
  }

  mutating func set(_ data: Data?, forRecord key: String) { records[key] = .some(data) }

  func batch() throws -> StoreBatch {
    var all = changes + records.map { .init(key: $0, data: $1) }.sorted { $0.key < $1.key }
    if catalog != original.catalog { all.append(.init(key: Catalog.key, data: try catalog.encoded())) }
    guard !all.isEmpty, live.keeper.keepsRecords else { return StoreBatch(changes: all) }
    return StoreBatch(changes: all, conditions: [.init(key: Catalog.key, revision: original.revision)])
  }
}
