/// The one kind of store that the engine sees. This adapter makes it of any backend, whatever that can do.
package final class Storage: Sendable {
  package let store: any ArchiveStore
  package let capabilities: StoreCapabilities
  package let environment: any Environment
  let didCommit: @Sendable () -> Void
  let lockQueue = WriteLock.Queue()
  /// Set if the store is remote, so that round trips are worth saving.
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

  /// False while all that has been read so far came from states without reserved records. So ask it after a read.
  var mayHoldRecords: Bool { keepsRecords && store.mayHoldReservedRecords }

  /// The same for states that refuse calls. While it is false, a read need not look at the catalog for that.
  var mayHaveMoved: Bool { mayHoldRecords && store.mayHaveMoveMark }

  /// Each read of this sees the latest state.
  package var latest: LatestState { LatestState(store: store, storage: self) }

  /// Lends one state to work that may run again, and runs it again if the store loses that state.
  package func reading<Result>(_ body: (any StoreSnapshot) throws -> Result) throws -> Result {
    try Retry(on: self).run { try readingOnce(in: $0, body) }
  }

  /// One attempt of that. A backend says with a conflict that it has lost a snapshot.
  func readingOnce<Result>(in retry: Retry, _ body: (any StoreSnapshot) throws -> Result) throws -> Result {
    do {
      return try withOneState(in: retry, forWrite: false, body)
    } catch let error as ArchiveError where error.kind == .conflict {
      throw StaleRead()
    }
  }

  /// Lends one state to an attempt of some work. On a remote store that takes the fewest round trips, and can be lost.
  func withOneState<Result>(in retry: Retry, forWrite: Bool, _ body: (any StoreSnapshot) throws -> Result) throws
    -> Result
  {
    guard let memory = retry.memory else { return try withOneState(under: retry.lock, body) }
    let current = memory.takeCurrentValues()
    func lend(_ state: any StoreSnapshot) throws -> Result {
      try PresumingState(state, presuming: current, memory: memory, forWrite: forWrite, on: self).lend(to: body)
    }
    if let state = retry.lock?.state { return try lend(state) }
    // Work that has lost its state gets one that lasts, so that writers cannot starve a reader.
    let hasLostState = retry.attempt > 1 && current.isEmpty
    return try hasLostState ? store.withSnapshot(lend) : store.withTentativeSnapshot(lend)
  }

  /// Lends one state: that under `lock`, or a snapshot, or else separate reads that are confirmed one by one.
  package func withOneState<Result>(under lock: WriteLock? = nil, _ body: (any StoreSnapshot) throws -> Result) throws
    -> Result
  {
    if let state = lock?.state { return try body(state) }
    guard !hasSnapshots else { return try store.withSnapshot(body) }
    let recorder = Recorder(latest, keepingRevisionsUpTo: .max, confirm: holds)
    return try recorder.unlessStale { try body(recorder) }
  }

  /// Lends one state if the store has snapshots, and else the latest, to work that must run only once.
  func withBestState<Result>(_ body: (any StoreSnapshot) throws -> Result) throws -> Result {
    try hasSnapshots ? store.withSnapshot(body) : body(latest)
  }

  /// Whether all that was read holds in one state of now.
  func holds(_ reads: ReadSet) throws -> Bool {
    guard !hasSnapshots else { return try reads.isOneRead ? reads.holds(in: latest) : reading(reads.holds) }
    // Without snapshots, only a write can compare several keys at once. This one changes nothing.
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
  /// The scans of all users' keys and of all reserved ones.
  var wholeScans: [KeyScan] {
    [KeyScan()] + (capabilities.contains(.records) ? [KeyScan(prefix: ReservedKey.prefix)] : [])
  }
}

/// A store's own calls in the shape of a snapshot. Each sees the latest state.
package struct LatestState: StoreSnapshot {
  let store: any ArchiveStore
  /// With it, a listing whose snapshot is lost is made again.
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
    // A range has a prefix and a start, and goes upwards. What the bounds share is such a prefix.
    let shared = zip(scan.lowerBound, scan.upperBound).prefix { $0 == $1 }.map(\.0)
    let prefix = String(validating: shared, as: UTF8.self) ?? ""
    let after = scan.lowerBound.last == 0 ? String(validating: scan.lowerBound.dropLast(), as: UTF8.self) : nil
    let range = KeyRange(prefix: prefix, after: after, limit: scan.isDescending ? .max : scan.limit)
    let keys = try store.keys(in: range).filter(scan.contains)
    return scan.isDescending ? keys.suffix(scan.limit).reversed() : keys
  }
}
