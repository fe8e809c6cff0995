/// A layer that only changes bytes. It inherits all that the store below can do.
///
/// Reserved records pass through it too; ``ReservedKey/contains(_:)`` tells them. Both methods are called from many
/// threads at once.
public protocol ValueTransform: Sendable {
  /// The bytes to store for a value.
  func encode(_ data: Data, forKey key: String) throws -> Data

  /// The value that some stored bytes stand for. Throw a `corrupt` error if they are damaged.
  func decode(_ data: Data, forKey key: String) throws -> Data
}

/// A store whose values pass through a transform. Revisions stay those of the stored bytes.
struct TransformedStore: ArchiveStore {
  let base: any ArchiveStore
  let transform: any ValueTransform
  let limits: ArchiveLimits

  var capabilities: StoreCapabilities { base.capabilities.intersection(.transformable) }
  var mayHoldReservedRecords: Bool { base.mayHoldReservedRecords }

  func read(_ key: String) throws -> StoredValue? { try base.read(key).map { try decoded($0, forKey: key) } }

  func read(_ keys: [String]) throws -> [StoredValue?] { try decoded(base.read(keys), forKeys: keys) }

  func apply(_ batch: StoreBatch) throws { try base.apply(encoded(batch)) }

  func withSnapshot<Result>(_ body: (any StoreSnapshot) throws -> Result) throws -> Result {
    try base.withSnapshot { try body(Snapshot(base: $0, store: self)) }
  }

  func applyExclusively(_ makeBatch: (any StoreSnapshot) throws -> StoreBatch) throws {
    try base.applyExclusively { try encoded(makeBatch(Snapshot(base: $0, store: self))) }
  }

  func contains(_ key: String) throws -> Bool { try base.contains(key) }
  func keys(in range: KeyRange) throws -> [String] { try base.keys(in: range) }
  func hints() throws -> any StoreHints { try base.hints() }
  func unlistedDamage() throws -> [ArchiveError] { try base.unlistedDamage() }
  func close() throws { try base.close() }
  func backup(to path: String) throws { try base.backup(to: path) }
  func compact() throws { try base.compact() }

  private func encoded(_ batch: StoreBatch) throws -> StoreBatch {
    let changes = try batch.changes.map { change in
      try naming(change.key) {
        let data = try change.data.map { try transform.encode($0, forKey: change.key) }
        // A value can grow, and the store below refuses to read what is over the limit.
        if !ReservedKey.contains(change.key) { try limits.checkSize(data?.count ?? 0) }
        return StoreBatch.Change(key: change.key, data: data)
      }
    }
    return StoreBatch(changes: changes, conditions: batch.conditions)
  }

  private func decoded(_ value: StoredValue, forKey key: String) throws -> StoredValue {
    do {
      return StoredValue(try transform.decode(value.data, forKey: key), revision: value.revision)
    } catch var error as ArchiveError {
      error.key = error.key ?? key
      throw error
    } catch {
      var damage = ArchiveError(
        .corrupt, "\(type(of: transform)) threw \(type(of: error))", remedy: "See underlyingError.", key: key)
      damage.underlyingError = error
      throw damage
    }
  }

  private func decoded(_ values: [StoredValue?], forKeys keys: [String]) throws -> [StoredValue?] {
    try zip(keys, values).map { key, value in try value.map { try decoded($0, forKey: key) } }
  }

  private struct Snapshot: StoreSnapshot {
    let base: any StoreSnapshot
    let store: TransformedStore

    func read(_ key: String) throws -> StoredValue? { try base.read(key).map { try store.decoded($0, forKey: key) } }
    func read(_ keys: [String]) throws -> [StoredValue?] { try store.decoded(base.read(keys), forKeys: keys) }
    func contains(_ key: String) throws -> Bool { try base.contains(key) }
    func keys(in scan: KeyScan) throws -> [String] { try base.keys(in: scan) }
    func count(in scan: KeyScan) throws -> Int { try base.count(in: scan) }

    func scan(_ scan: KeyScan, visit: (String, StoredValue) throws -> Bool) throws {
      try base.scan(scan) { try visit($0, store.decoded($1, forKey: $0)) }
    }
  }
}
