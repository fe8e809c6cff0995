import ArchiveKit

/// One program's connection to the shared store. Before each call, the scheduler may switch threads or a fault may be
/// injected.
///
/// `@unchecked Sendable` is safe, for `Server` too, because the scheduler runs one thread at a time.
final class SimulatedStore: ArchiveStore, @unchecked Sendable {
  /// What the connections share.
  final class Server: @unchecked Sendable {
    let store = MemoryStore()
    var isLocked = false
    var hasRecords = false
    var isRemote = false
    /// The keys locked by each running `apply(reserving:for:_:)`, under a random ID for that call.
    var reservedKeys: [UUID: Set<String>] = [:]
  }

  let capabilities: StoreCapabilities
  /// As with real backends, only a read shows that the store has reserved records.
  private(set) var mayHoldReservedRecords = false
  private(set) var mayHaveMoveMark = false
  private let server: Server
  private let faults: Faults
  private let scheduler: Scheduler
  private let didCommit: () -> Void

  init(_ server: Server, scheduler: Scheduler, hasAllFeatures: Bool, faults: Faults, didCommit: @escaping () -> Void) {
    self.server = server
    self.scheduler = scheduler
    self.faults = faults
    self.didCommit = didCommit
    capabilities = hasAllFeatures ? .records : []
  }

  func read(_ key: String) throws -> StoredValue? { try reading { $0.read(key) } }

  func read(_ keys: [String]) throws -> [StoredValue?] { try reading { try $0.read(keys) } }

  func keys(in range: KeyRange) throws -> [String] { try reading { $0.keys(in: range) } }

  func withSnapshot<Result>(_ body: (any StoreSnapshot) throws -> Result) throws -> Result {
    try reading { try $0.withSnapshot { try body(State(base: $0, store: self, mayBeLost: true)) } }
  }

  var isRemote: Bool { server.isRemote }

  func withTentativeSnapshot<Result>(_ body: (any StoreSnapshot) throws -> Result) throws -> Result {
    try body(TentativeState { read in try self.reading { try $0.withSnapshot(read) } })
  }

  func apply(_ batch: StoreBatch) throws {
    let keys = batch.changes.map(\.key)
    func isFree() -> Bool { server.reservedKeys.values.allSatisfy { $0.isDisjoint(with: keys) } }
    if !isFree() { scheduler.block(until: isFree) }
    try applyExclusively { _ in batch }
  }

  /// Locks only the keys of `earlier`, and only against `apply(_:)`. An exclusive write can still change any key.
  func apply(
    reserving earlier: StoreBatch, for lease: Duration, _ makeBatch: (any StoreSnapshot) throws -> StoreBatch
  ) throws {
    let holder = UUID()
    server.reservedKeys[holder] = Set(earlier.changes.map(\.key) + earlier.conditions.map(\.key))
    defer { server.reservedKeys[holder] = nil }
    let batch = try reading { try $0.withSnapshot { try makeBatch(State(base: $0, store: self, mayBeLost: true)) } }
    if !batch.changes.isEmpty { try applyExclusively { _ in batch } }
  }

  func applyExclusively(_ makeBatch: (any StoreSnapshot) throws -> StoreBatch) throws {
    try step()
    if server.isLocked { scheduler.block { !server.isLocked } }
    server.isLocked = true
    faults.heldLockCount += 1
    defer {
      server.isLocked = false
      faults.heldLockCount -= 1
    }
    noteMarks()
    func batch() throws -> StoreBatch {
      try server.store.withSnapshot { try makeBatch(State(base: $0, store: self, mayBeLost: false)) }
    }
    // Sometimes run the closure twice. A backend may do so, as LMDB does when its map has to grow.
    if scheduler.generator.below(50) == 0 { _ = try batch() }
    let batch = try batch()
    try step()
    let isUnknown = !batch.changes.isEmpty && faults.strikes(oftenness: 4)
    if !isUnknown || scheduler.generator.below(3) > 0 {
      if isRemote { try refuseIfStale(batch) }
      try server.store.apply(batch)
      if batch.changes.contains(where: { ReservedKey.contains($0.key) }) { server.hasRecords = true }
      if !batch.changes.isEmpty { didCommit() }
    }
    if isUnknown { throw ArchiveError(.outcomeUnknown, "a simulated connection was lost during a commit") }
  }

  private func refuseIfStale(_ batch: StoreBatch) throws {
    let keys = batch.conditions.filter { server.store.read($0.key)?.revision != $0.revision }.map(\.key)
    let hasStaleRange = try server.store.withSnapshot { state in
      try batch.ranges.contains { range in
        let found = try state.keys(in: range.scan).sorted()
        return found.count != range.count || found != range.keys ?? found
      }
    }
    guard !keys.isEmpty || hasStaleRange else { return }
    var failed = FailedConditions(keys: keys, values: [:], includesRange: hasStaleRange)
    // Leave out some values at random, as a real server does with large ones.
    for key in keys where scheduler.generator.below(8) > 0 { failed.values[key] = .some(server.store.read(key)) }
    throw failed.conflict(in: batch)
  }

  private func reading<Result>(_ body: (MemoryStore) throws -> Result) throws -> Result {
    try step()
    noteMarks()
    return try body(server.store)
  }

  private func noteMarks() {
    if server.hasRecords { mayHoldReservedRecords = true }
    if server.store.read(ReservedKey.moveMark) != nil { mayHaveMoveMark = true }
  }

  private func step() throws {
    faults.backendCallCount += 1
    scheduler.step()
    if scheduler.generator.below(1000) < faults.stallRate { scheduler.sleep(for: .seconds(2) * scheduler.random()) }
    if faults.strikes() || faults.isKilled { throw ArchiveError(.storage, "a simulated disk has failed") }
  }

  /// A snapshot that keeps no state of its own. It answers each read from the store's latest state, and throws
  /// `conflict` if any earlier read would now give a different answer.
  private final class TentativeState: StoreSnapshot {
    typealias Question = (any StoreSnapshot) throws -> Void

    private let ask: (Question) throws -> Void
    private var checks: [(any StoreSnapshot) throws -> Bool] = []

    init(ask: @escaping (Question) throws -> Void) { self.ask = ask }

    func read(_ key: String) throws -> StoredValue? { try read([key])[0] }

    func read(_ keys: [String]) throws -> [StoredValue?] {
      try answer { try $0.read(keys).map { $0?.data } }.map { $0.map { StoredValue($0) } }
    }

    func keys(in scan: KeyScan) throws -> [String] { try answer { try $0.keys(in: scan) } }

    private func answer<Element: Equatable>(_ question: @escaping (any StoreSnapshot) throws -> [Element]) throws
      -> [Element]
    {
      var answer: [Element] = []
      try ask { state in
        guard try checks.allSatisfy({ try $0(state) }) else { throw ArchiveError(.conflict, "a read has changed") }
        answer = try question(state)
      }
      checks.append { [answer] in try question($0) == answer }
      return answer
    }
  }

  /// A snapshot in which each read is a step of the scheduler, and can meet a fault.
  private struct State: StoreSnapshot {
    let base: any StoreSnapshot
    let store: SimulatedStore
    let mayBeLost: Bool

    func read(_ key: String) throws -> StoredValue? { try stepping { try base.read(key) } }
    func read(_ keys: [String]) throws -> [StoredValue?] { try stepping { try base.read(keys) } }
    func keys(in scan: KeyScan) throws -> [String] { try stepping { try base.keys(in: scan) } }

    private func stepping<Result>(_ read: () throws -> Result) throws -> Result {
      try store.step()
      if mayBeLost, store.faults.strikes() { throw ArchiveError(.conflict, "a simulated snapshot was lost") }
      return try read()
    }
  }
}
