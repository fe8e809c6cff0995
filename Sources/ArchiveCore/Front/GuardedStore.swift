import StoreSupport
import Synchronization

/// The checks that stand once above all backends, and the state that copies of one `Archives` share.
final class GuardedStore: Sendable {
  /// Some backends sort all their keys for each page.
  static var pageSize: Int { 10_000 }

  let turns = KeyTurns()
  let fallbacks = Monitor<[String: Data]>([:])
  let limits: ArchiveLimits
  private let store: any ArchiveStore
  private let isReadOnly: Bool
  private let isClosed = Atomic(false)
  private let pool = BlockingPool()

  init(_ store: any ArchiveStore, isReadOnly: Bool, limits: ArchiveLimits) {
    (self.store, self.isReadOnly, self.limits) = (store, isReadOnly, limits)
  }

  nonisolated(nonsending) func offPool<Value: Sendable>(_ work: @escaping @Sendable (GuardedStore) throws -> Value)
    async throws -> Value
  {
    try await pool.run { try work(self) }
  }

  func read(_ key: String) throws -> StoredValue? {
    try guarded(key) {
      let value = try store.read(Key.canonical(key))
      try limits.checkSize(value?.data.count ?? 0)
      return value
    }
  }

  func contains(_ key: String) throws -> Bool { try guarded(key) { try store.contains(Key.canonical(key)) } }

  func keys(prefix: String, after: String?, limit: Int) throws -> [String] {
    try guarded(nil) {
      limit > 0 ? try store.keys(in: KeyRange(prefix: prefix.composed, after: after?.composed, limit: limit)) : []
    }
  }

  func forEachPage(prefix: String, _ body: ([String]) throws -> Void) throws {
    var after: String?
    repeat {
      let page = try keys(prefix: prefix, after: after, limit: Self.pageSize)
      if !page.isEmpty { try body(page) }
      after = page.count < Self.pageSize ? nil : page.last
    } while after != nil
  }

  func apply(_ batch: consuming StoreBatch) throws {
    var batch = batch
    try guarded(batch.changes.count == 1 ? batch.changes[0].key : nil, writes: true) {
      for index in batch.conditions.indices {
        batch.conditions[index].key = try Key.canonical(batch.conditions[index].key)
      }
      var isAscending = true
      for index in batch.changes.indices {
        let key = try Key.canonical(batch.changes[index].key)
        try naming(key) { try limits.checkSize(batch.changes[index].data?.count ?? 0) }
        batch.changes[index].key = key
        isAscending = isAscending && (index == 0 || batch.changes[index - 1].key < key)
      }
      if !isAscending {
        var seen = Set<String>(minimumCapacity: batch.changes.count)
        batch.changes = batch.changes.reversed().filter { seen.insert($0.key).inserted }.reversed()
      }
      if !batch.changes.isEmpty || !batch.conditions.isEmpty { try store.apply(batch) }
    }
  }

  func removeAll(prefix: String) throws {
    try guarded(nil, writes: true) {}
    try apply(StoreBatch(changes: keys(prefix: prefix, after: nil, limit: .max).map { .init(key: $0, data: nil) }))
  }

  func unlistedDamage() throws -> [ArchiveError] { try guarded(nil) { try store.unlistedDamage() } }

  func backup(to path: String) throws { try guarded(nil) { try store.backup(to: path) } }

  func compact() throws { try guarded(nil, writes: true) { try store.compact() } }

  func close() throws {
    if !isClosed.exchange(true, ordering: .acquiringAndReleasing) { try store.close() }
  }

  @inline(__always)
  private func guarded<Value>(_ key: String?, writes: Bool = false, _ body: () throws -> Value) throws -> Value {
    try naming(key) {
      if isClosed.load(ordering: .acquiring) { throw ArchiveError.closedStore }
      if writes, isReadOnly {
        throw ArchiveError(.readOnly, "the store cannot be changed", remedy: "Open it without readonly=true.")
      }
      return try body()
    }
  }
}

/// Adds the key to an error. One of another type comes from a third party's backend.
@inline(__always)
func naming<Value>(_ key: String?, _ body: () throws -> Value) throws -> Value {
  do {
    return try body()
  } catch var error as ArchiveError {
    error.key = error.key ?? key
    throw error
  } catch {
    var wrapped = ArchiveError(
      .storage, "the backend threw \(type(of: error))", remedy: "See underlyingError.", key: key)
    wrapped.underlyingError = error
    throw wrapped
  }
}

extension ArchiveError {
  /// The error for any use of a store after it was closed.
  public static var closedStore: ArchiveError {
    ArchiveError(.closed, "the store was closed", remedy: "Open it again.")
  }
}
