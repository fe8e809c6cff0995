import ArchiveKit

/// One program's connection to the store that all share. Before each call, the seed may let others run, or plant a fault.
///
/// `@unchecked Sendable` is safe because the scheduler runs one thread at a time.
final class SimulatedStore: ArchiveStore, @unchecked Sendable {
  /// What the connections share.
  final class Server: @unchecked Sendable {
    let store = MemoryStore()
    var isLocked = false
    var hasRecords = false
  }

  let capabilities: StoreCapabilities
  /// Out of 1,000 calls, how many go wrong.
  var faultRate: Int
  /// Set by each fault, for the judge of the running call to take.
  var hadFault = false
  /// Its program has been killed, so nothing more gets through.
  private(set) var isKilled = false
  /// As with real backends, only a read shows that the store has reserved records.
  private(set) var mayHoldReservedRecords = false
  private let server: Server
  private let scheduler: Scheduler
  private let didCommit: () -> Void

  init(_ server: Server, scheduler: Scheduler, hasAllFeatures: Bool, faultRate: Int, didCommit: @escaping () -> Void) {
    self.server = server
    self.scheduler = scheduler
    self.faultRate = faultRate
    self.didCommit = didCommit
    capabilities = hasAllFeatures ? .records : []
  }

  func read(_ key: String) throws -> StoredValue? { try reading { $0.read(key) } }

  func read(_ keys: [String]) throws -> [StoredValue?] { try reading { try $0.read(keys) } }

  func keys(in range: KeyRange) throws -> [String] { try reading { $0.keys(in: range) } }

  func withSnapshot<Result>(_ body: (any StoreSnapshot) throws -> Result) throws -> Result {
    try reading { try $0.withSnapshot { try body(State(base: $0, store: self, mayBeLost: true)) } }
  }

  func apply(_ batch: StoreBatch) throws { try applyExclusively { _ in batch } }

  func applyExclusively(_ makeBatch: (any StoreSnapshot) throws -> StoreBatch) throws {
    try step()
    if server.isLocked { scheduler.block { !server.isLocked } }
    server.isLocked = true
    defer { server.isLocked = false }
    if server.hasRecords { mayHoldReservedRecords = true }
    func batch() throws -> StoreBatch {
      try server.store.withSnapshot { try makeBatch(State(base: $0, store: self, mayBeLost: false)) }
    }
    // A backend may start over, as LMDB does when its map has to grow.
    if scheduler.generator.below(50) == 0 { _ = try batch() }
    let batch = try batch()
    try step()
    let isUnknown = !batch.changes.isEmpty && plantsFault(oftenness: 4)
    if !isUnknown || scheduler.generator.below(3) > 0 {
      try server.store.apply(batch)
      if batch.changes.contains(where: { ReservedKey.contains($0.key) }) { server.hasRecords = true }
      if !batch.changes.isEmpty { didCommit() }
    }
    if isUnknown { throw ArchiveError(.outcomeUnknown, "a simulated connection was lost during a commit") }
  }

  private func reading<Result>(_ body: (MemoryStore) throws -> Result) throws -> Result {
    try step()
    if server.hasRecords { mayHoldReservedRecords = true }
    return try body(server.store)
  }

  private func step() throws {
    scheduler.step()
    // A long stall lets leases end.
    if faultRate > 0, scheduler.generator.below(1000) == 0 { scheduler.sleep(for: .seconds(2) * scheduler.random()) }
    if plantsFault() || isKilled { throw ArchiveError(.storage, "a simulated disk has failed") }
  }

  private func plantsFault(oftenness: Int = 1) -> Bool {
    guard scheduler.generator.below(1000) < faultRate * oftenness else { return false }
    hadFault = true
    if scheduler.generator.below(4) == 0 { isKilled = true }
    return true
  }

  private struct State: StoreSnapshot {
    let base: any StoreSnapshot
    let store: SimulatedStore
    let mayBeLost: Bool

    func read(_ key: String) throws -> StoredValue? { try stepping { try base.read(key) } }
    func read(_ keys: [String]) throws -> [StoredValue?] { try stepping { try base.read(keys) } }
    func keys(in scan: KeyScan) throws -> [String] { try stepping { try base.keys(in: scan) } }

    private func stepping<Result>(_ read: () throws -> Result) throws -> Result {
      try store.step()
      if mayBeLost, store.plantsFault() { throw ArchiveError(.conflict, "a simulated snapshot was lost") }
      return try read()
    }
  }
}
