// The engine's plain reads. A store without reserved records has no expired values and has not moved, so it needs no
// checks. But only a read reveals whether the store has reserved records, so the fast paths read first and then check
// `mayHoldRecords` again.
extension Engine {
  /// Calls `body` with a view without expired values, in which each read sees the store's latest state.
  package func withLatest<Result>(_ body: (any StoreSnapshot) throws -> Result) throws -> Result {
    try withVisible(storage.latest, body)
  }

  package func read(_ key: String) throws -> StoredValue? {
    if !storage.mayHoldRecords {
      let value = try storage.store.read(key)
      if !storage.mayHoldRecords { return value }
    }
    let value = try visible(storage.latest).read(key)
    if value != nil { noteUse(of: key) }
    return value
  }

  /// Reads several values from one consistent state.
  package func read(_ keys: [String]) throws -> [StoredValue?] {
    let hasSnapshots = storage.capabilities.contains(.snapshots)
    let values = try hasSnapshots ? visible(storage.latest).read(keys) : reading { try $0.read(keys) }
    for (key, value) in zip(keys, values) where value != nil { noteUse(of: key) }
    return values
  }

  package func contains(_ key: String) throws -> Bool {
    if storage.isRemote, storage.mayHoldRecords { return try reading { try $0.contains(key) } }
    let isStored = try storage.store.contains(key)
    // Look closer if a stored value may have expired, or if an absent one may exist in a store that this one moved to.
    guard isStored ? storage.mayHoldRecords : storage.mayHaveMoved else { return isStored }
    return try reading { try $0.contains(key) }
  }

  /// Throws unless the store answers a read.
  package func ping() throws { _ = try contains("ping") }

  package func keys(in range: KeyRange) throws -> [String] {
    if !storage.mayHoldRecords {
      let keys = try storage.store.keys(in: range)
      if !storage.mayHoldRecords { return keys }
    }
    return try reading { try $0.keys(in: KeyScan(range)) }
  }

  /// Forces a snapshot to fix its state now, since a backend may delay that until the first read. Throws if the store
  /// has moved.
  package func pin(_ state: any StoreSnapshot) throws {
    state.prefetch(keys: [Catalog.key])
    _ = try state.contains("-")
    if storage.mayHaveMoved { _ = try catalogCache.readableCatalog(in: state) }
  }

  /// Calls `body` with one consistent state, without expired values. `body` runs again if the store loses that
  /// snapshot.
  package func reading<Result>(_ body: (any StoreSnapshot) throws -> Result) throws -> Result {
    try storage.reading { try withVisible($0, body) }
  }
}
