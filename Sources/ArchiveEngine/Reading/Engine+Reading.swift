// A store without reserved records hides nothing, and has not moved. But only a read shows whether it has any, so these read first.
extension Engine {
  /// Lends what readers see, each time in the latest state.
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

  /// The values come from one state.
  package func read(_ keys: [String]) throws -> [StoredValue?] {
    let hasSnapshots = storage.capabilities.contains(.snapshots)
    let values = try hasSnapshots ? visible(storage.latest).read(keys) : reading { try $0.read(keys) }
    for (key, value) in zip(keys, values) where value != nil { noteUse(of: key) }
    return values
  }

  package func contains(_ key: String) throws -> Bool {
    if storage.isRemote, storage.mayHoldRecords { return try reading { try $0.contains(key) } }
    let isStored = try storage.store.contains(key)
    // A stored value may have expired, and an absent one may have been saved at the store that has taken over.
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

  /// Makes a backend choose a snapshot's state now, which it may put off until the first read. Throws if the store has moved.
  package func pin(_ state: any StoreSnapshot) throws {
    state.prefetch(keys: [Catalog.key])
    _ = try state.contains("-")
    if storage.mayHaveMoved { _ = try catalogCache.readableCatalog(in: state) }
  }

  /// Lends one state, as readers see it. `body` runs again if the store loses that state.
  package func reading<Result>(_ body: (any StoreSnapshot) throws -> Result) throws -> Result {
    try storage.reading { try withVisible($0, body) }
  }
}
