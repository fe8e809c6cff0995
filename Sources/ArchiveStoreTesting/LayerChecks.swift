import StoreSupport

extension StoreConformance {
  /// Checks a layer: that its stores conform, and that it hides no damage, closes the store below, passes on
  /// `backup` and `compact`, and saves nothing that is too large to load.
  ///
  /// - Parameters:
  ///   - layer: The layer, as it is added to a registry.
  ///   - options: Its options, as in a URL.
  /// - Throws: A ``TestFailure`` if a promise is broken.
  public static func run(layer: Backend, options: [String: String] = [:]) throws {
    var problems: [String] = []
    do {
      try run(isPersistent: false) { _ in try layer.wrap(MemoryStore(), options: options) }
    } catch let failure as TestFailure {
      problems = failure.problems
    }
    func check(_ title: String, _ body: (any ArchiveStore, WatchedStore) throws -> Void) {
      do {
        let base = WatchedStore()
        try body(layer.wrap(base, options: options.merging(["max_size": "\(WatchedStore.maxSize)"]) { $1 }), base)
      } catch {
        problems.append("\(title): \(error)")
      }
    }
    check("damage") { store, _ in
      try require(store.unlistedDamage().count == 1, "verify does not learn of the damage below")
    }
    check("closing") { store, base in
      try store.close()
      try require(base.received("close"), "the store below stays open")
    }
    check("backup") { store, base in
      try store.backup(to: "path")
      try store.compact()
      try require(base.received("backup") && base.received("compact"), "the call does not reach the store below")
    }
    check("size") { store, _ in
      var random = SeededGenerator(seed: 1)
      for size in [WatchedStore.maxSize, WatchedStore.maxSize - 1] {
        let data = random.bytes(size)
        do {
          try store.set("key", data)
        } catch let error as ArchiveError where error.kind == .limit {
          continue
        }
        try require(store.read("key")?.data == data, "a value at the size limit did not come back")
      }
    }
    guard problems.isEmpty else { throw TestFailure(problems: problems) }
  }
}

/// A store that notes its calls, has one damaged key, and like any backend refuses to read what is too large.
private final class WatchedStore: ArchiveStore {
  static var maxSize: Int { 4096 }

  private let base = MemoryStore()
  private let calls = Monitor<Set<String>>([])

  var capabilities: StoreCapabilities { [.backup, .compaction] }

  func received(_ call: String) -> Bool { calls.withLock { $0.contains(call) } }

  func read(_ key: String) throws -> StoredValue? {
    try ArchiveLimits(maxSize: Self.maxSize).checkSize(base.read(key)?.data.count ?? 0)
    return base.read(key)
  }

  func keys(in range: KeyRange) -> [String] { base.keys(in: range) }
  func apply(_ batch: StoreBatch) throws { try base.apply(batch) }
  func unlistedDamage() -> [ArchiveError] { [ArchiveError(.corrupt, "a key is damaged")] }
  func close() { calls.withLock { _ = $0.insert("close") } }
  func backup(to path: String) { calls.withLock { _ = $0.insert("backup") } }
  func compact() { calls.withLock { _ = $0.insert("compact") } }
}
