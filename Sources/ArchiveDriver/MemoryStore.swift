import StoreSupport
import Synchronization

/// A store that lasts as long as it is held, for tests and previews. Each one is separate.
public final class MemoryStore: ArchiveStore {
  private struct State: StoreSnapshot {
    var values = SortedMap<Data>()
    var records = SortedMap<Data>()

    func read(_ key: String) -> StoredValue? {
      (ReservedKey.contains(key) ? records[key] : values[key]).map { StoredValue($0) }
    }

    func keys(in scan: KeyScan) -> [String] { (scan.isReserved ? records : values).entries(in: scan).map(\.key) }

    func count(in scan: KeyScan) -> Int { (scan.isReserved ? records : values).count(in: scan) }

    func scan(_ scan: KeyScan, visit: (String, StoredValue) throws -> Bool) throws {
      try (scan.isReserved ? records : values).scan(scan) { try visit($0, StoredValue($1)) }
    }
  }

  private let state = Monitor(State())
  /// Apart from the state's lock, so that readers pass an exclusive write.
  private let writing = NSLock()
  private let hasRecords = Atomic(false)
  private let hasHadMoveMark = Atomic(false)

  /// Creates an empty store.
  public init() {}

  /// Snapshots, exclusive writes and reserved records.
  public var capabilities: StoreCapabilities { .records }

  /// Whether a reserved record was ever written.
  public var mayHoldReservedRecords: Bool { hasRecords.load(ordering: .acquiring) }

  /// Whether that record was ever written.
  public var mayHaveMoveMark: Bool { hasHadMoveMark.load(ordering: .acquiring) }

  /// True.
  public var readsAtOnce: Bool { true }

  /// Later writes do not change it, so it can be kept.
  package var currentState: any StoreSnapshot { state.withLock { $0 } }

  /// The value under a key.
  public func read(_ key: String) -> StoredValue? { state.withLock { $0.read(key) } }

  /// The keys in a range.
  public func keys(in range: KeyRange) -> [String] { state.withLock { $0.keys(in: KeyScan(range)) } }

  /// Applies a batch.
  public func apply(_ batch: StoreBatch) throws { try writing.withLock { try commit(batch) } }

  /// Lends a copy of the values, which shares their memory.
  public func withSnapshot<Result>(_ body: (any StoreSnapshot) throws -> Result) throws -> Result {
    try body(state.withLock { $0 })
  }

  /// Keeps other writers out while a batch is made.
  public func applyExclusively(_ makeBatch: (any StoreSnapshot) throws -> StoreBatch) throws {
    try writing.withLock { try commit(withSnapshot(makeBatch)) }
  }

  private func commit(_ batch: StoreBatch) throws {
    try state.withLock { state in
      try batch.checkConditions(reading: state.read)
      for change in batch.changes {
        guard ReservedKey.contains(change.key) else {
          state.values[change.key.composed] = change.data
          continue
        }
        hasRecords.store(true, ordering: .releasing)
        if change.key == ReservedKey.moveMark, change.data != nil { hasHadMoveMark.store(true, ordering: .releasing) }
        state.records[change.key] = change.data
      }
    }
  }
}
