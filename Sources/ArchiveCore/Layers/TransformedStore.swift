import Synchronization

/// A store whose values pass through a transform. Revisions stay those of the stored bytes.
final class TransformedStore: ArchiveStore {
  let base: any ArchiveStore
  let transform: any ValueTransform
  private let recordKeeping: (any RecordKeepingTransform)?
  private let limits: ArchiveLimits
  private let hasCheckedKeys = Atomic(false)

  init(base: any ArchiveStore, transform: any ValueTransform, limits: ArchiveLimits) {
    (self.base, self.transform, self.limits) = (base, transform, limits)
    recordKeeping = transform as? any RecordKeepingTransform
  }

  var capabilities: StoreCapabilities { base.capabilities.intersection(.transformable) }
  var mayHoldReservedRecords: Bool { base.mayHoldReservedRecords }
  var readsAtOnce: Bool { base.readsAtOnce }

  func read(_ key: String) throws -> StoredValue? {
    try base.read(key).map { try decoded($0, forKey: key, read: base.read) }
  }

  func read(_ keys: [String]) throws -> [StoredValue?] { try decoded(base.read(keys), forKeys: keys, read: base.read) }

  func apply(_ batch: StoreBatch) throws {
    try checkKeysOnce()
    try base.apply(encoded(batch, records: LatestState(store: base)))
  }

  func withSnapshot<Result>(_ body: (any StoreSnapshot) throws -> Result) throws -> Result {
    try base.withSnapshot { try body(Snapshot(base: $0, store: self)) }
  }

  func applyExclusively(_ makeBatch: (any StoreSnapshot) throws -> StoreBatch) throws {
    try checkKeysOnce()
    try base.applyExclusively { try encoded(makeBatch(Snapshot(base: $0, store: self)), records: $0) }
  }

  func contains(_ key: String) throws -> Bool { try base.contains(key) }
  func keys(in range: KeyRange) throws -> [String] { try base.keys(in: range) }
  func hints() throws -> any StoreHints { try base.hints() }
  func unlistedDamage() throws -> [ArchiveError] { try base.unlistedDamage() }
  func close() throws { try base.close() }
  func backup(to path: String) throws { try base.backup(to: path) }
  func compact() throws { try base.compact() }

  private func checkKeysOnce() throws {
    guard !hasCheckedKeys.load(ordering: .relaxed) else { return }
    try (transform as? any ConfidentialTransform)?.checkKeys(against: base)
    hasCheckedKeys.store(true, ordering: .relaxed)
  }

  private func encoded(_ batch: StoreBatch, records: @autoclosure () -> any StoreSnapshot) throws -> StoreBatch {
    var added: [String: Data] = [:]
    let changes = try batch.changes.map { change in
      try naming(change.key) {
        let data = try change.data.map {
          try recordKeeping?.encode($0, forKey: change.key, records: records(), adding: &added)
            ?? transform.encode($0, forKey: change.key)
        }
        // A value can grow, and the store below refuses to read what is over the limit.
        if !ReservedKey.contains(change.key) { try limits.checkSize(data?.count ?? 0) }
        return StoreBatch.Change(key: change.key, data: data)
      }
    }
    guard added.isEmpty || base.capabilities.contains(.records) && added.keys.allSatisfy(ReservedKey.contains) else {
      throw ArchiveError(.unsupported, "\(type(of: transform)) needs reserved records, which the store below lacks")
    }
    return StoreBatch(changes: added.map { .init(key: $0, data: $1) } + changes, conditions: batch.conditions)
  }

  private func decoded(_ value: StoredValue, forKey key: String, read: (String) throws -> StoredValue?) throws
    -> StoredValue
  {
    do {
      let data =
        try recordKeeping?.decode(value.data, forKey: key) { try read($0)?.data }
        ?? transform.decode(value.data, forKey: key)
      return StoredValue(data, revision: value.revision)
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

  private func decoded(_ values: [StoredValue?], forKeys keys: [String], read: (String) throws -> StoredValue?) throws
    -> [StoredValue?]
  {
    try zip(keys, values).map { key, value in try value.map { try decoded($0, forKey: key, read: read) } }
  }

  private struct Snapshot: StoreSnapshot {
    let base: any StoreSnapshot
    let store: TransformedStore

    func read(_ key: String) throws -> StoredValue? {
      try base.read(key).map { try store.decoded($0, forKey: key, read: base.read) }
    }
    func read(_ keys: [String]) throws -> [StoredValue?] {
      try store.decoded(base.read(keys), forKeys: keys, read: base.read)
    }
    func contains(_ key: String) throws -> Bool { try base.contains(key) }
    func keys(in scan: KeyScan) throws -> [String] { try base.keys(in: scan) }
    func count(in scan: KeyScan) throws -> Int { try base.count(in: scan) }

    func scan(_ scan: KeyScan, visit: (String, StoredValue) throws -> Bool) throws {
      try base.scan(scan) { try visit($0, store.decoded($1, forKey: $0, read: base.read)) }
    }
  }
}
