import StoreSupport

/// A handle on the store under test. It reports each call to a ``CallWatch``, and forwards it unchanged.
final class WatchedStore: ArchiveStore {
  let capabilities: StoreCapabilities
  let isRemote: Bool
  private let watch: CallWatch
  /// The store as it was opened. `close` sets this to nil, since some stores close their files only when released.
  private let held: Monitor<(any ArchiveStore)?>
  private let runningCount = Monitor(0)

  init(_ opened: any ArchiveStore, watch: CallWatch) {
    self.watch = watch
    held = Monitor(opened)
    capabilities = opened.capabilities
    isRemote = Self.bare(opened).isRemote
  }

  /// The backend or the outermost layer itself, without the engine around it.
  var bare: any ArchiveStore { get throws { Self.bare(try opened) } }

  /// The path of the store's file or folder, if it was opened from a URL that has one.
  var location: String? { get throws { (try opened as? ExposedStore)?.engine.options.location } }

  var hasLayers: Bool { get throws { try (opened as? ExposedStore)?.engine.layers.names.isEmpty == false } }

  var allowsIndexes: Bool {
    get throws {
      try capabilities.contains(.records) && (opened as? ExposedStore)?.engine.layers.refusesIndexes != true
    }
  }

  /// Returns an `Archives` on the store, as an app would use it. Closing this handle also makes that one unusable.
  func archives(isReadOnly: Bool = false, capacity: Int? = nil) throws -> Archives {
    Archives(store: try opened, isReadOnly: isReadOnly, capacity: capacity)
  }

  /// Throws ``NotChecked`` unless the store declares all the `needed` capabilities.
  func need(_ needed: StoreCapabilities) throws {
    guard !capabilities.contains(needed) else { return }
    throw NotChecked("the store does not declare \(needed.subtracting(capabilities))")
  }

  // A closed store cannot be asked. These flags may always be true, so that is the fallback.
  var mayHoldReservedRecords: Bool { (try? bare.mayHoldReservedRecords) ?? true }
  var mayHaveMoveMark: Bool { (try? bare.mayHaveMoveMark) ?? true }

  func read(_ key: String) throws -> StoredValue? { try calling("read") { try $0.read(key) } }
  func read(_ keys: [String]) throws -> [StoredValue?] { try calling("read of several keys") { try $0.read(keys) } }
  func contains(_ key: String) throws -> Bool { try calling("contains") { try $0.contains(key) } }
  func keys(in range: KeyRange) throws -> [String] { try calling("keys(in:)") { try $0.keys(in: range) } }
  func apply(_ batch: StoreBatch) throws { try calling("apply") { try $0.apply(batch) } }
  func unlistedDamage() throws -> [ArchiveError] { try calling("unlistedDamage") { try $0.unlistedDamage() } }
  func backup(to path: String) throws { try calling("backup") { try $0.backup(to: path) } }
  func compact() throws { try calling("compact") { try $0.compact() } }
  func hints() throws -> any StoreHints { try calling("hints") { try $0.hints() } }

  func unlistedDamageInSteps() throws -> [ArchiveError] {
    try calling("unlistedDamageInSteps") { try $0.unlistedDamageInSteps() }
  }

  func withSnapshot<Result>(_ body: (any StoreSnapshot) throws -> Result) throws -> Result {
    try calling("withSnapshot") { try $0.withSnapshot { try body(watched($0)) } }
  }

  func withTentativeSnapshot<Result>(_ body: (any StoreSnapshot) throws -> Result) throws -> Result {
    try calling("withTentativeSnapshot") { try $0.withTentativeSnapshot { try body(watched($0)) } }
  }

  func applyExclusively(_ makeBatch: (any StoreSnapshot) throws -> StoreBatch) throws {
    try calling("applyExclusively") { try $0.applyExclusively { try makeBatch(watched($0)) } }
  }

  func apply(
    reserving earlier: StoreBatch, for lease: Duration, _ makeBatch: (any StoreSnapshot) throws -> StoreBatch
  ) throws {
    try calling("apply(reserving:for:_:)") {
      try $0.apply(reserving: earlier, for: lease) { try makeBatch(watched($0)) }
    }
  }

  func releaseLocks() throws { try calling("releaseLocks") { try $0.releaseLocks() } }

  /// Waits for the running calls, as `Archives` does, and closes the store. Closing it again does nothing.
  func close() throws {
    guard let opened = held.withLock({ $0.take() }) else { return }
    runningCount.withLock(when: { $0 == 0 }) { _ in }
    try watch.during("close") { try Self.bare(opened).close() }
  }

  private var opened: any ArchiveStore {
    get throws {
      guard let opened = held.withLock({ $0 }) else { throw ArchiveError.closedStore }
      return opened
    }
  }

  private func calling<Value>(_ method: String, _ call: (any ArchiveStore) throws -> Value) throws -> Value {
    runningCount.withLock { $0 += 1 }
    defer {
      runningCount.withLock { $0 -= 1 }
      runningCount.wakeAll()
    }
    let store = try bare
    return try watch.during(method) { try call(store) }
  }

  private func watched(_ state: any StoreSnapshot) -> WatchedSnapshot { WatchedSnapshot(base: state, watch: watch) }

  /// Unwraps a store that was opened inside the engine, as one from a URL is. The engine's own checks and retries could
  /// hide a mistake of the backend.
  private static func bare(_ opened: any ArchiveStore) -> any ArchiveStore {
    (opened as? ExposedStore)?.engine.layers.outermost ?? opened
  }
}

/// A snapshot that reports its reads to a ``CallWatch``, as `WatchedStore` does for the store.
private struct WatchedSnapshot: StoreSnapshot {
  let base: any StoreSnapshot
  let watch: CallWatch

  func read(_ key: String) throws -> StoredValue? { try calling("read") { try base.read(key) } }
  func read(_ keys: [String]) throws -> [StoredValue?] { try calling("read of several keys") { try base.read(keys) } }
  func contains(_ key: String) throws -> Bool { try calling("contains") { try base.contains(key) } }
  func keys(in scan: KeyScan) throws -> [String] { try calling("keys(in:)") { try base.keys(in: scan) } }
  func count(in scan: KeyScan) throws -> Int { try calling("count") { try base.count(in: scan) } }

  func scan(_ scan: KeyScan, visit: (String, StoredValue) throws -> Bool) throws {
    try calling("scan") {
      // Time each visit, because its end restarts the scan's timer. A scan may read key by key, and each of those reads
      // should get the whole time limit.
      try base.scan(scan) { key, value in try watch.waiting(for: "a visit") { try visit(key, value) } }
    }
  }

  func prefetch(keys: [String], listings: [KeyScan], scans: [KeyScan]) {
    base.prefetch(keys: keys, listings: listings, scans: scans)
  }

  private func calling<Value>(_ method: String, _ call: () throws -> Value) throws -> Value {
    try watch.during("the snapshot's " + method, call)
  }
}
