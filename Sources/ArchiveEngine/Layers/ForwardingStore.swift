/// A store that wraps another, and by default forwards calls to it. A conforming type implements the writes itself.
package protocol ForwardingStore: ArchiveStore {
  var base: any ArchiveStore { get }
}

extension ForwardingStore {
  package var capabilities: StoreCapabilities { base.capabilities }
  package var mayHoldReservedRecords: Bool { base.mayHoldReservedRecords }
  package var mayHaveMoveMark: Bool { base.mayHaveMoveMark }
  package var readsAtOnce: Bool { base.readsAtOnce }

  package func read(_ key: String) throws -> StoredValue? { try base.read(key) }
  package func read(_ keys: [String]) throws -> [StoredValue?] { try base.read(keys) }
  package func contains(_ key: String) throws -> Bool { try base.contains(key) }
  package func keys(in range: KeyRange) throws -> [String] { try base.keys(in: range) }
  package func hints() throws -> any StoreHints { try base.hints() }
  package func unlistedDamage() throws -> [ArchiveError] { try base.unlistedDamage() }
  package func unlistedDamageInSteps() throws -> [ArchiveError] { try base.unlistedDamageInSteps() }
  package func close() throws { try base.close() }
  package func releaseLocks() throws { try base.releaseLocks() }
  package func backup(to path: String) throws { try base.backup(to: path) }
  package func compact() throws { try base.compact() }

  package func withSnapshot<Result>(_ body: (any StoreSnapshot) throws -> Result) throws -> Result {
    try base.withSnapshot(body)
  }

  package func withTentativeSnapshot<Result>(_ body: (any StoreSnapshot) throws -> Result) throws -> Result {
    try base.withTentativeSnapshot(body)
  }
}
