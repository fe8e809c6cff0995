@_exported import ArchiveDriver
import StoreSupport
import Synchronization

/// Reads and writes the keys and bytes of one open store, and keeps its reserved records consistent with them.
///
/// The engine sits between the typed API of `ArchiveCore` and `Storage`, and knows no model types. Terms used
/// throughout this module:
///
/// - A *reserved record* is the engine's own metadata, stored beside the values under a key that no user can write. A
///   *packed* record is one of the many small ones, which a backend may store separately. In this module, "record"
///   alone means a reserved record.
/// - The *catalog* (`Catalog`) is the reserved record that describes all others. A *summary* (`Summary`) is the
///   reserved record with one key's deadline, cache size and index values.
/// - A *state* is a `StoreSnapshot`: something to read the store through.
/// - A *hidden* value is still stored, but readers do not see it because it has expired.
/// - A *handle* is one opened instance of a store. Several handles, in any processes, can use the same store.
/// - A *plan* is a closure that reads the store and says what a commit should change. It can run more than once.
///
/// Indexes, expiry and the cache do not refer to each other's types. Only this folder, `Records` and `Upgrade` may
/// connect them.
package final class Engine: Sendable {
  /// The settings with which the store was opened.
  package struct Options: Sendable {
    package var limits = ArchiveLimits()
    package var isReadOnly = false
    /// Whether errors and reported operations leave out users' keys. `ArchiveCore` applies this.
    package var hidesKeys = false
    package var isDurable = true
    /// The absolute path of the backend's file or folder, if it has one.
    package var location: String?
    /// The most bytes that the values may take, if the store is used as a cache.
    package var capacity: Int?

    package init() {}
  }

  package let storage: Storage
  package let layers: LayerStack
  package let options: Options
  package let expiry: Expiry
  /// The features that keep reserved records, in the order in which they process each write.
  let maintainers: [any Maintainer]
  let catalogCache = CatalogCache()
  /// Whether `upgradeIfNeeded()` has finished at least once on this handle.
  let hasCheckedFormat = Atomic(false)
  let indexes: IndexMaintainer
  private let cache: Cache

  /// `didCommit` is called after each commit that has changed something.
  package init(
    _ layers: LayerStack, options: Options, environment: any Environment, didCommit: @escaping @Sendable () -> Void
  ) {
    self.layers = layers
    self.options = options
    storage = Storage(layers.store, environment: environment, didCommit: didCommit)
    expiry = Expiry(catalogCache: catalogCache, storage: storage)
    cache = Cache(capacity: options.capacity, environment: environment)
    indexes = IndexMaintainer(environment: environment)
    maintainers = [expiry, indexes, cache, ChangeLog(environment: environment)]
  }

  /// Throws `unsupported` unless the store has the `needed` capabilities. The error names the backend or layer that
  /// lacks them.
  package func require(_ needed: StoreCapabilities, for feature: String) throws {
    guard !storage.capabilities.contains(needed) else { return }
    throw ArchiveError(
      .unsupported,
      "\(feature) needs what \(layers.culprit(lacking: needed)) lacks: \(needed.subtracting(storage.capabilities))",
      remedy: "Use a backend that declares it. A layer that is a ValueTransform passes it on.")
  }

  /// Gives up every lock that is held between calls. Call it only when no other call is running.
  package func releaseLocks() throws {
    // A write lock ends on its own thread, a moment after the call that took it.
    storage.lockQueue.waitUntilIdle(in: storage.environment)
    try layers.store.releaseLocks()
    // A layer that does not implement `releaseLocks()` does not pass the call on, so call the backend directly too.
    try layers.backend.releaseLocks()
  }

  package func checkWritable() throws {
    guard options.isReadOnly else { return }
    throw ArchiveError(.readOnly, "the store cannot be changed", remedy: "Open it without readonly=true.")
  }

  /// Returns the view of `stored` that readers get, in which expired values are absent.
  package func visible(_ stored: any StoreSnapshot) -> any StoreSnapshot {
    UnexpiredState(stored, expiry: expiry, storage: storage)
  }

  /// Calls `body` with the `visible(_:)` view of `stored`, and then checks that the store has not moved.
  ///
  /// If the store has moved, this throws `moved` in place of `body`'s result or error. Stale reads and `storage` errors
  /// skip the check.
  package func withVisible<Result>(_ stored: any StoreSnapshot, _ body: (any StoreSnapshot) throws -> Result) throws
    -> Result
  {
    let visible = UnexpiredState(stored, expiry: expiry, storage: storage)
    let result: Result
    do {
      result = try body(visible)
    } catch  where !(error is StaleRead) && (error as? ArchiveError)?.kind != .storage {
      try visible.confirmStoreIsInUse()
      throw error
    }
    try visible.confirmStoreIsInUse()
    return result
  }

  /// Returns the keys that were read through `visible`, a result of `visible(_:)`, and reported absent because their
  /// values have expired.
  func keysFoundHidden(in visible: any StoreSnapshot) -> [String] {
    (visible as? UnexpiredState)?.keysFoundExpired.sorted() ?? []
  }

  /// Returns the stored keys among `keys` whose values have expired.
  func hidden(among keys: [String], in stored: any StoreSnapshot) throws -> Set<String> {
    try storage.mayHoldRecords ? expiry.expired(among: keys, at: expiry.now, in: stored) : []
  }

  /// Whether committing `changes` could give a store its first reserved records.
  func asksForRecords(_ changes: [Change]) -> Bool { options.capacity != nil || changes.contains { !$0.notes.isEmpty } }

  /// Whether a store with this catalog can have hidden values.
  func mayHideValues(_ catalog: Catalog) -> Bool { catalog.hasDeadlines }

  /// Whether the deadline that `change` sets has passed already.
  func isHiddenAtOnce(_ change: Change) -> Bool { change.deadline?.time.map { $0 <= expiry.now } ?? false }

  /// Whether the value that `change` has just saved may already have been evicted, or removed as expired.
  func mayDiscard(_ change: Change) -> Bool {
    if options.capacity != nil { return true }
    guard let deadline = change.deadline?.time else { return false }
    // The program that removes expired values may have a clock that runs ahead of ours, so allow a minute.
    return deadline <= expiry.time(after: .seconds(60))
  }

  /// Adds the removal of expired values to `draft`, a few at a time, for as long as `needsRoom` returns true.
  func removeHidden(in draft: Draft, while needsRoom: () throws -> Bool) throws {
    if draft.catalog.hasDeadlines { try expiry.sweep(in: draft, while: needsRoom) }
  }

  /// Removes expired values, in commits of its own, if the `SweepSchedule` says that this is due. A transaction that
  /// lists keys cannot remove them as part of its commit, so it leaves them to the start of the next transaction.
  func catchUpBeforeTransaction() throws { if storage.mayHoldRecords { try expiry.dueSweep()?(self) } }

  /// Throws `unsupported` if the store has indexes, but this handle encrypts and does not allow any. An index is not
  /// encrypted, so it would expose the indexed values.
  func checkLayersSuitRecords() throws {
    guard storage.keepsRecords, layers.refusesIndexes else { return }
    if try !storage.reading(allIndexes).isEmpty { try checkAllowsIndexes() }
  }

  /// Throws if `state`, a state of `source`, has indexes and this store cannot or must not hold any.
  func checkCanHoldIndexes(of source: Engine, in state: any StoreSnapshot) throws {
    if try source.storage.keepsRecords && state.hasKeys(in: IndexList.family.all) { try checkAllowsIndexes() }
  }

  /// Records that the app has loaded a value, for the cache's eviction order. Maintenance such as `verify` or `copy`
  /// never calls this.
  package func noteUse(of key: String) { if options.capacity != nil { cache.uses.note(key) } }
}
