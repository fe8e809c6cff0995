/// A store around another, to which it passes each call that it does not implement itself.
protocol ForwardingStore: ArchiveStore {
  var base: any ArchiveStore { get }
}

extension ForwardingStore {
  var capabilities: StoreCapabilities { base.capabilities }
  var mayHoldReservedRecords: Bool { base.mayHoldReservedRecords }
  var readsAtOnce: Bool { base.readsAtOnce }

  func read(_ key: String) throws -> StoredValue? { try base.read(key) }
  func read(_ keys: [String]) throws -> [StoredValue?] { try base.read(keys) }
  func contains(_ key: String) throws -> Bool { try base.contains(key) }
  func keys(in range: KeyRange) throws -> [String] { try base.keys(in: range) }
  func hints() throws -> any StoreHints { try base.hints() }
  func unlistedDamage() throws -> [ArchiveError] { try base.unlistedDamage() }
  func close() throws { try base.close() }
  func backup(to path: String) throws { try base.backup(to: path) }
  func compact() throws { try base.compact() }

  func withSnapshot<Result>(_ body: (any StoreSnapshot) throws -> Result) throws -> Result {
    try base.withSnapshot(body)
  }
}
