// A store without reserved records hides nothing. But only a read shows whether it has any, so these read first.
extension Engine {
  /// What readers see, each time in the latest state.
  package var latest: any StoreSnapshot { visible(storage.latest) }

  package func read(_ key: String) throws -> StoredValue? {
    if !storage.mayHoldRecords {
      let value = try storage.store.read(key)
      if value == nil || !storage.mayHoldRecords { return value }
    }
    let value = try latest.read(key)
    if value != nil { noteUse(of: key) }
    return value
  }

  /// The values come from one state.
  package func read(_ keys: [String]) throws -> [StoredValue?] {
    let values = try storage.capabilities.contains(.snapshots) ? latest.read(keys) : reading { try $0.read(keys) }
    for (key, value) in zip(keys, values) where value != nil { noteUse(of: key) }
    return values
  }

  package func contains(_ key: String) throws -> Bool {
    if storage.isRemote, storage.mayHoldRecords { return try reading { try $0.contains(key) } }
    guard try storage.store.contains(key) else { return false }
    return try !storage.mayHoldRecords || reading { try $0.contains(key) }
  }

  package func keys(in range: KeyRange) throws -> [String] {
    if !storage.mayHoldRecords {
      let keys = try storage.store.keys(in: range)
      if !storage.mayHoldRecords { return keys }
    }
    return try reading { try $0.keys(in: KeyScan(range)) }
  }

  /// Lends one state, as readers see it. `body` runs again if the store loses that state.
  package func reading<Result>(_ body: (any StoreSnapshot) throws -> Result) throws -> Result {
    try storage.reading { try body(visible($0)) }
  }
}
