import StoreSupport

/// A store that lasts as long as it is held, for tests and previews. Each one is separate.
public final class MemoryStore: ArchiveStore {
  private let values = Monitor<[String: Data]>([:])

  /// Creates an empty store.
  public init() {}

  /// The value under a key.
  public func read(_ key: String) -> StoredValue? { values.withLock { $0[key] }.map { StoredValue($0) } }

  /// The keys in a range.
  public func keys(in range: KeyRange) -> [String] { range.page(from: values.withLock { Array($0.keys) }) }

  /// Applies a batch.
  public func apply(_ batch: StoreBatch) throws {
    try values.withLock { values in
      try batch.checkConditions { values[$0].map { StoredValue($0) } }
      for change in batch.changes { values[change.key] = change.data }
    }
  }
}

extension Backend {
  /// `memory:`, a new and empty ``MemoryStore`` each time that it is opened.
  public static let memory = Backend(scheme: "memory", summary: "Values in memory, for tests and previews") {
    settings in
    guard settings.address.allSatisfy({ $0 == "/" }) else {
      throw ArchiveError(.configuration, "a memory store has no name or path", remedy: "Write memory: alone.")
    }
    return MemoryStore()
  }
}
