/// Adapts any backend, with its layers, to the one set of reads and commits that the engine uses.
///
/// It chooses how to get a consistent state and how to commit from the store's capabilities, and provides fallbacks
/// where snapshots or exclusive writes are missing.
package final class Storage: Sendable {
  package let store: any ArchiveStore
  package let capabilities: StoreCapabilities
  package let environment: any Environment
  let didCommit: @Sendable () -> Void
  let lockQueue = WriteLock.Queue()
  /// What this handle remembers of a remote store, to save round trips. Nil for a local store.
  let memory: HandleMemory?

  init(_ store: any ArchiveStore, environment: any Environment, didCommit: @escaping @Sendable () -> Void) {
    self.store = store
    self.environment = environment
    self.didCommit = didCommit
    capabilities = store.capabilities
    memory = store.isRemote && capabilities.contains(.records) ? HandleMemory() : nil
  }

  var isRemote: Bool { memory != nil }
  var keepsRecords: Bool { capabilities.contains(.records) }
  var canLock: Bool { capabilities.contains(.exclusiveWrites) }
  private var hasSnapshots: Bool { capabilities.contains(.snapshots) }

  /// Whether any state of the store that has been read so far may have had reserved records. Any read can make it true,
  /// so check it after the read.
  var mayHoldRecords: Bool { keepsRecords && store.mayHoldReservedRecords }

  /// Whether any state read so far may have been that of a store which has moved, or is being filled by a move or an
  /// import. While this is false, a read need not check the catalog's `MoveState`.
  var mayHaveMoved: Bool { mayHoldRecords && store.mayHaveMoveMark }

  /// A view in which each read sees the store's latest state, so two reads need not be consistent with each other.
  package var latest: LatestState { LatestState(store: store, storage: self) }

  /// Calls `body` with one consistent state, and calls it again if the store loses that state.
  package func reading<Result>(_ body: (any StoreSnapshot) throws -> Result) throws -> Result {
    try Retry(on: self).run { try readingOnce(in: $0, body) }
  }

  /// Makes one attempt of `reading(_:)`. A backend reports a lost snapshot as `conflict`, which becomes `StaleRead`.
  func readingOnce<Result>(in retry: Retry, _ body: (any StoreSnapshot) throws -> Result) throws -> Result {
    do {
      return try withOneState(in: retry, forWrite: false, body)
    } catch let error as ArchiveError where error.kind == .conflict {
      throw StaleRead()
    }
  }

  /// Calls `body` with one consistent state, for the current attempt of `retry`.
  ///
  /// On a remote store this picks the kind of state that takes the fewest round trips, which the store may lose midway.
  func withOneState<Result>(in retry: Retry, forWrite: Bool, _ body: (any StoreSnapshot) throws -> Result) throws
    -> Result
  {
    guard let memory = retry.memory else { return try withOneState(under: retry.lock, body) }
    let current = memory.takeCurrentValues()
    func lend(_ state: any StoreSnapshot) throws -> Result {
      try PresumingState(state, presuming: current, memory: memory, forWrite: forWrite, on: self).lend(to: body)
    }
    if let state = retry.lock?.state { return try lend(state) }
    // After a lost tentative snapshot, take a real one, so that writers cannot starve a reader.
    let hasLostState = retry.attempt > 1 && current.isEmpty
    return try hasLostState ? store.withSnapshot(lend) : store.withTentativeSnapshot(lend)
  }

  /// Calls `body` with one consistent state: the state under `lock`, or else a snapshot. On a store without snapshots,
  /// each read is followed by a check that the earlier reads are still current, and this throws `StaleRead` if one is
  /// not.
  package func withOneState<Result>(under lock: WriteLock? = nil, _ body: (any StoreSnapshot) throws -> Result) throws
    -> Result
  {
    if let state = lock?.state { return try body(state) }
    guard !hasSnapshots else { return try store.withSnapshot(body) }
    let recorder = Recorder(latest, keepingRevisionsUpTo: .max, confirm: holds)
    return try recorder.unlessStale { try body(recorder) }
  }

  /// Calls `body` exactly once, with a snapshot if the store has them and otherwise with `latest`.
  func withBestState<Result>(_ body: (any StoreSnapshot) throws -> Result) throws -> Result {
    try hasSnapshots ? store.withSnapshot(body) : body(latest)
  }

  /// Whether repeating all of `reads` in the store's current state gives the same results.
  func holds(_ reads: ReadSet) throws -> Bool {
    guard !hasSnapshots else { return try reads.isOneRead ? reads.holds(in: latest) : reading(reads.holds) }
    // Without snapshots, only a batch can check several keys atomically. This one has conditions and no changes.
    let conditions = reads.conditions
    do {
      if !conditions.isEmpty { try store.apply(StoreBatch(conditions: conditions)) }
    } catch let error as ArchiveError where error.kind == .conflict {
      return false
    }
    return try reads.holdsBeyondConditions(in: latest)
  }
}

extension ArchiveStore {
  /// The scans that cover the whole store: the users' keys and, if it supports them, the reserved records.
  var wholeScans: [KeyScan] {
    [KeyScan()] + (capabilities.contains(.records) ? [KeyScan(prefix: ReservedKey.prefix)] : [])
  }
}

/// Presents a store as a `StoreSnapshot` without fixing a state. Each read sees the latest one.
package struct LatestState: StoreSnapshot {
  let store: any ArchiveStore
  /// If this is set, a listing is retried when the store loses its snapshot.
  var storage: Storage?

  package func read(_ key: String) throws -> StoredValue? { try store.read(key) }

  package func contains(_ key: String) throws -> Bool { try store.contains(key) }

  package func read(_ keys: [String]) throws -> [StoredValue?] {
    guard store.capabilities.contains(.snapshots) else { return try keys.map(store.read) }
    return try store.read(keys)
  }

  package func keys(in scan: KeyScan) throws -> [String] {
    if store.capabilities.contains(.snapshots) {
      return try storage?.reading { try $0.keys(in: scan) } ?? store.withSnapshot { try $0.keys(in: scan) }
    }
    // Without snapshots the store lists only a `KeyRange`, which has a prefix and a start, and is ascending. Use the
    // common prefix of the two bounds, and filter the result.
    let shared = zip(scan.lowerBound, scan.upperBound).prefix { $0 == $1 }.map(\.0)
    let prefix = String(validating: shared, as: UTF8.self) ?? ""
    let after = scan.lowerBound.last == 0 ? String(validating: scan.lowerBound.dropLast(), as: UTF8.self) : nil
    let range = KeyRange(prefix: prefix, after: after, limit: scan.isDescending ? .max : scan.limit)
    let keys = try store.keys(in: range).filter(scan.contains)
    return scan.isDescending ? keys.suffix(scan.limit).reversed() : keys
  }
}
