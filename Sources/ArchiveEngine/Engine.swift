@_exported import ArchiveDriver
import StoreSupport
import Synchronization

/// Reads and writes the keys and bytes of one open store, so that its reserved records stay true.
///
/// The features meet in this folder, and in the records and their upgrade. Elsewhere, none of them names another.
package final class Engine: Sendable {
  package struct Options: Sendable {
    package var limits = ArchiveLimits()
    package var isReadOnly = false
    package var hidesKeys = false
    package var isDurable = true
    /// The absolute path of the backend's file or folder, if it has one.
    package var location: String?
    /// Set if the store is used as a cache.
    package var capacity: Int?

    package init() {}
  }

  package let storage: Storage
  package let layers: LayerStack
  package let options: Options
  package let expiry: Expiry
  /// In the order in which they see each write.
  let maintainers: [any Maintainer]
  let catalogCache = CatalogCache()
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

  /// Throws an error that names the backend or layer which lacks something.
  package func require(_ needed: StoreCapabilities, for feature: String) throws {
    guard !storage.capabilities.contains(needed) else { return }
    throw ArchiveError(
      .unsupported,
      "\(feature) needs what \(layers.culprit(lacking: needed)) lacks: \(needed.subtracting(storage.capabilities))",
      remedy: "Use a backend that declares it. A layer that is a ValueTransform passes it on.")
  }

  /// Gives up every lock that is held between calls. Call it once no call is running.
  package func releaseLocks() throws {
    // A write lock ends on its own thread, a moment after the call that took it.
    storage.lockQueue.waitUntilIdle(in: storage.environment)
    try layers.store.releaseLocks()
    // A layer that does not know this method keeps it from the backend.
    try layers.backend.releaseLocks()
  }

  package func checkWritable() throws {
    guard options.isReadOnly else { return }
    throw ArchiveError(.readOnly, "the store cannot be changed", remedy: "Open it without readonly=true.")
  }

  /// A state as readers see it: without the values that are still stored, but hidden.
  package func visible(_ stored: any StoreSnapshot) -> any StoreSnapshot {
    UnexpiredState(stored, expiry: expiry, storage: storage)
  }

  /// Lends that view to some reads. Whatever they give or throw counts only if the store has not moved.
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

  /// The stored keys that the readers of a state from ``visible(_:)`` have asked for, and found absent.
  func keysFoundHidden(in visible: any StoreSnapshot) -> [String] {
    (visible as? UnexpiredState)?.keysFoundExpired.sorted() ?? []
  }

  /// Those of some stored keys that are hidden.
  func hidden(among keys: [String], in stored: any StoreSnapshot) throws -> Set<String> {
    try storage.mayHoldRecords ? expiry.expired(among: keys, at: expiry.now, in: stored) : []
  }

  /// Whether some changes could give a store its first reserved records.
  func asksForRecords(_ changes: [Change]) -> Bool { options.capacity != nil || changes.contains { !$0.notes.isEmpty } }

  /// Whether a store with this catalog can have hidden values.
  func mayHideValues(_ catalog: Catalog) -> Bool { catalog.hasDeadlines }

  func isHiddenAtOnce(_ change: Change) -> Bool { change.deadline?.time.map { $0 <= expiry.now } ?? false }

  /// Whether a value that was just saved can have been evicted or swept, and so be gone although nobody removed it.
  func mayDiscard(_ change: Change) -> Bool {
    if options.capacity != nil { return true }
    guard let deadline = change.deadline?.time else { return false }
    // The program that sweeps can have a clock that is somewhat ahead.
    return deadline <= expiry.time(after: .seconds(60))
  }

  /// Removes hidden values, a few at a time, for as long as more room is needed.
  func removeHidden(in draft: Draft, while needsRoom: () throws -> Bool) throws {
    if draft.catalog.hasDeadlines { try expiry.sweep(in: draft, while: needsRoom) }
  }

  /// Does what the writes of earlier transactions have put off.
  func catchUpBeforeTransaction() throws { if storage.mayHoldRecords { try expiry.dueSweep()?(self) } }

  /// Throws if the store has records that would show what this handle's layers are meant to hide.
  func checkLayersSuitRecords() throws {
    guard storage.keepsRecords, layers.refusesIndexes else { return }
    if try !storage.reading(allIndexes).isEmpty { try checkAllowsIndexes() }
  }

  /// Throws if this store's layers forbid the indexes that a state of another store has.
  func checkCanHoldIndexes(of source: Engine, in state: any StoreSnapshot) throws {
    if try source.storage.keepsRecords && state.hasKeys(in: IndexList.family.all) { try checkAllowsIndexes() }
  }

  /// Tells a cache that a program has loaded a value. Upkeep never calls this.
  package func noteUse(of key: String) { if options.capacity != nil { cache.uses.note(key) } }
}
