import StoreSupport

/// The store that `LayerChecks` puts below the layer under test.
///
/// It records calls, always reports one damaged key, fails on request, and refuses to read a user's value of more than
/// `maxSize` bytes.
final class SpyStore: ArchiveStore {
  private struct State {
    var calls = Set<String>()
    var failure: ArchiveError.Kind?
    var failsReads = false
  }

  static var maxSize: Int { 4096 }

  let capabilities: StoreCapabilities
  let isRemote: Bool
  private let base = MemoryStore()
  private let state = Monitor(State())

  init(_ capabilities: StoreCapabilities, isRemote: Bool = false) {
    self.capabilities = capabilities.union([.backup, .compaction])
    self.isRemote = isRemote
  }

  /// Whether the method named `call` was called. For "ranges", whether any batch had a range condition.
  func received(_ call: String) -> Bool { state.withLock { $0.calls.contains(call) } }

  /// Makes the next write or `close` throw an error of `kind`, whichever comes first.
  func failOnce(with kind: ArchiveError.Kind) { state.withLock { $0.failure = kind } }

  func failReads() { state.withLock { $0.failsReads = true } }

  func read(_ key: String) throws -> StoredValue? {
    try checkIsReadable()
    let value = base.read(key)
    if !ReservedKey.contains(key) { try ArchiveLimits(maxSize: Self.maxSize).checkSize(value?.data.count ?? 0) }
    return value
  }

  func keys(in range: KeyRange) -> [String] { base.keys(in: range) }

  func apply(_ batch: StoreBatch) throws { try base.apply(inspected(batch)) }

  func withSnapshot<Result>(_ body: (any StoreSnapshot) throws -> Result) throws -> Result {
    try checkHas(.snapshots)
    try checkIsReadable()
    return try base.withSnapshot(body)
  }

  func applyExclusively(_ makeBatch: (any StoreSnapshot) throws -> StoreBatch) throws {
    try checkHas(.exclusiveWrites)
    try base.applyExclusively { try inspected(makeBatch($0)) }
  }

  func unlistedDamage() -> [ArchiveError] { [ArchiveError(.corrupt, "a key is damaged")] }
  func backup(to path: String) { record("backup") }
  func compact() { record("compact") }

  func close() throws {
    record("close")
    try throwPlannedFailure()
  }

  private func record(_ call: String) { state.withLock { _ = $0.calls.insert(call) } }

  private func inspected(_ batch: StoreBatch) throws -> StoreBatch {
    if !batch.ranges.isEmpty { record("ranges") }
    try throwPlannedFailure()
    return batch
  }

  private func throwPlannedFailure() throws {
    if let kind = state.withLock({ $0.failure.take() }) { throw ArchiveError(kind, "the store below has failed") }
  }

  private func checkIsReadable() throws {
    if state.withLock({ $0.failsReads }) { throw ArchiveError(.storage, "the store below has failed") }
  }

  private func checkHas(_ capability: StoreCapabilities) throws {
    guard capabilities.contains(capability) else {
      throw ArchiveError(.unsupported, "the store below has no \(capability)")
    }
  }
}
