import StoreSupport

/// Reads and writes a store so that its reserved records stay true: expired values are hidden, and each write
/// carries the changes to deadlines, indexes and the cache's accounts. A store without records pays one flag per read.
final class RecordKeeper: Sendable {
  let store: any ArchiveStore
  let capabilities: StoreCapabilities
  let isReadOnly: Bool
  let limits: ArchiveLimits
  let hidesKeys: Bool
  let cache: Cache?
  let clock = Monitor(Callback<Void, Date> { Date() })
  let sweeping = Monitor(SweepSchedule())
  let lineage: Lineage
  let knownCatalog = Monitor<(catalog: Catalog, revision: Revision)?>(nil)

  init(_ store: any ArchiveStore, lineage: Lineage, settings: StoreSettings?, capacity: Int? = nil) {
    (self.store, capabilities, self.lineage) = (store, store.capabilities, lineage)
    (isReadOnly, limits) = (settings?.isReadOnly ?? false, settings?.limits ?? ArchiveLimits())
    hidesKeys = settings?.hidesKeys ?? false
    cache = capacity.map(Cache.init)
  }

  var keepsRecords: Bool { capabilities.contains(.records) }
  var mayHoldRecords: Bool { keepsRecords && store.mayHoldReservedRecords }

  /// Each read of this sees the latest state.
  var latest: LiveState { LiveState(LatestState(store: store), keeper: self) }

  func require(_ needed: StoreCapabilities, for feature: String) throws {
    guard !capabilities.contains(needed) else { return }
    let culprit = lineage.culprit(lacking: needed)
    throw ArchiveError(
      .unsupported, "\(feature) needs what \(culprit) lacks: \(needed.subtracting(capabilities))",
      remedy: "Use a backend that declares it. A layer that is a ValueTransform passes it on.")
  }

  func checkWritable() throws {
    guard isReadOnly else { return }
    throw ArchiveError(.readOnly, "the store cannot be changed", remedy: "Open it without readonly=true.")
  }

  func read(_ key: String) throws -> StoredValue? {
    if !mayHoldRecords {
      let value = try store.read(key)
      if value == nil || !mayHoldRecords { return value }
    }
    return try latest.read(key)
  }

  func read(_ keys: [String]) throws -> [StoredValue?] {
    guard capabilities.contains(.snapshots) else { return try withState { try $0.read(keys) } }
    return try latest.read(keys)
  }

  func contains(_ key: String) throws -> Bool {
    guard try store.contains(key) else { return false }
    return try !mayHoldRecords || withState { try $0.contains(key) }
  }

  func keys(in range: KeyRange) throws -> [String] {
    if !mayHoldRecords {
      let keys = try store.keys(in: range)
      if !mayHoldRecords { return keys }
    }
    return try withState { try $0.keys(in: KeyScan(range)) }
  }

  func entries(in scan: KeyScan) throws -> [StoredEntry] {
    try withState { state in
      guard capabilities.contains(.snapshots) else {
        let keys = try state.keys(in: scan)
        return try zip(keys, state.read(keys)).compactMap { key, value in value.map { (key, $0) } }
      }
      return try state.entries(in: scan)
    }
  }

  /// Lends one state, as readers see it.
  func withSnapshot<Result>(_ body: (any StoreSnapshot) throws -> Result) throws -> Result {
    try store.withSnapshot { try body(LiveState($0, keeper: self)) }
  }

  /// The same for a `body` that may run again: if the snapshot is lost, or where there are none, until its reads agree.
  func withState<Result>(_ body: (any StoreSnapshot) throws -> Result) throws -> Result {
    for pause in Backoff() {
      if pause > 0 { Thread.sleep(forTimeInterval: pause) }
      guard capabilities.contains(.snapshots) else {
        let recorder = Recorder(checking: store)
        if let result = try recorder.unlessVoid({ try body(recorder) }) { return result }
        continue
      }
      do {
        return try withSnapshot(body)
      } catch let error as ArchiveError where error.kind == .conflict {}
    }
    throw Backoff.exhausted(key: nil)
  }

  /// The revision is nil where the store has no catalog.
  func catalog(in state: any StoreSnapshot) throws -> (catalog: Catalog, revision: Revision?) {
    guard keepsRecords, let stored = try state.read(Catalog.key) else { return (Catalog(), nil) }
    if let known = knownCatalog.withLock({ $0 }), known.revision == stored.revision { return known }
    let catalog = try Catalog(stored.data)
    knownCatalog.withLock { $0 = (catalog, stored.revision) }
    return (catalog, stored.revision)
  }

  /// Makes and applies a draft while other writers are kept out. No user's code may run in `build`.
  func write<Result>(_ build: (inout Draft) throws -> Result) throws -> Result {
    try checkWritable()
    var result: Result?
    try store.applyExclusively { state in
      var draft = try Draft(state, keeper: self)
      result = .some(try build(&draft))
      return try draft.batch()
    }
    guard let result else { throw ArchiveError(.storage, "the backend did not ask for the batch") }
    Observers.noteWrite()
    return result
  }
}
