import StoreSupport
import Synchronization

/// A store that keeps its values in memory, for tests and previews.
///
/// Each instance is a separate store, whose contents are lost when it is released.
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
  /// Serialises writers. It is separate from the lock of `state`, so that readers can go on during an exclusive write.
  private let writing = NSLock()
  private let hasRecords = Atomic(false)
  private let hasHadMoveMark = Atomic(false)

  /// Creates an empty store.
  public init() {}

  /// The store's features: snapshots, exclusive writes and reserved records.
  public var capabilities: StoreCapabilities { .records }

  /// Whether a reserved record was ever written.
  public var mayHoldReservedRecords: Bool { hasRecords.load(ordering: .acquiring) }

  /// Whether the reserved record ``ReservedKey/moveMark`` was ever written.
  public var mayHaveMoveMark: Bool { hasHadMoveMark.load(ordering: .acquiring) }

  /// Always true: a read from memory never waits, so `async` loads stay on the caller's thread.
  public var readsAtOnce: Bool { true }

  /// A snapshot that may be kept for any length of time, since it is a copy-on-write copy of the contents.
  package var currentState: any StoreSnapshot { state.withLock { $0 } }

  /// Returns the value under a key, or nil if there is none.
  ///
  /// - Complexity: O(log *n*), where *n* is the number of keys in the store.
  public func read(_ key: String) -> StoredValue? { state.withLock { $0.read(key) } }

  /// Returns one page of keys, in the order of their UTF-8 bytes.
  ///
  /// - Complexity: A binary search, plus the number of keys returned.
  public func keys(in range: KeyRange) -> [String] { state.withLock { $0.keys(in: KeyScan(range)) } }

  /// Checks a batch's conditions and makes all its changes atomically, after waiting for any other writer.
  ///
  /// - Throws: A `conflict` error if a condition does not hold.
  public func apply(_ batch: StoreBatch) throws { try writing.withLock { try commit(batch) } }

  /// Calls `body` with a snapshot of the store.
  ///
  /// - Throws: Whatever `body` throws.
  /// - Complexity: O(1) to take the snapshot, which is a copy-on-write copy.
  public func withSnapshot<Result>(_ body: (any StoreSnapshot) throws -> Result) throws -> Result {
    try body(state.withLock { $0 })
  }

  /// Locks out other writers, calls `makeBatch` with the latest state, and applies the batch that it returns.
  ///
  /// - Throws: Whatever `makeBatch` throws, or a `conflict` error if a condition of the batch does not hold.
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
