/// One state of a store, for the length of a closure. It has the reading calls of ``Archives``.
public class ArchiveSnapshot {
  let archives: Archives
  /// The one that the state is from.
  let engine: Engine
  private var state: (any StoreSnapshot)?
  private var queryReader: QueryReader?

  init(
    _ state: any StoreSnapshot, changedBy transaction: Transaction? = nil, of archives: Archives, catchUp: IndexCatchUp
  ) {
    self.state = state
    self.archives = archives
    engine = catchUp.engine
    queryReader = QueryReader(
      state, changedBy: transaction, catchUp: catchUp, didSkip: archives.store.operations.reportSkipped)
  }

  /// The value under a key, else its registered fallback, else nil.
  public func load<Value>(_ type: Value.Type, forKey key: String) throws -> Value? {
    try archives.decode(type, from: read(key), forKey: key)
  }

  /// The values under some keys. Keys that have no value and no fallback are left out.
  public func load<Value>(_ type: Value.Type, forKeys keys: [String]) throws -> [String: Value] {
    try archives.decode(type, from: read(keys), forKeys: keys)
  }

  /// The stored value with the revision for ``WriteCondition/unchanged(since:)``.
  public func loadWithRevision<Value>(_ type: Value.Type, forKey key: String) throws -> (
    value: Value, revision: Revision
  )? {
    try read(key).map { try archives.decodeWithRevision(type, from: $0, forKey: key) }
  }

  /// The stored archive itself.
  public func loadData(forKey key: String) throws -> Data? { try read(key)?.countedData }

  /// Whether a value is stored under a key.
  public func contains(key: String) throws -> Bool { try withState(key) { try $0.contains(Key.canonical(key)) } }

  /// Keys in the order of their UTF-8 bytes. For the next page, pass the last key as `after`.
  public func keys(prefix: String = "", after: String? = nil, limit: Int = .max) throws -> [String] {
    try withState { try $0.keys(in: KeyScan(in: "", prefix, after, limit)) }
  }

  /// The number of keys that start with `prefix`.
  public func count(prefix: String = "") throws -> Int { try withState { try $0.count(in: KeyScan(in: prefix)) } }

  /// Keys with their values, in key order. For the next page, pass the last key as `after`.
  public func entries<Value>(
    _ type: Value.Type, prefix: String = "", after: String? = nil, limit: Int = .max, descending: Bool = false
  ) throws -> [ArchiveEntry<Value>] {
    try archives.decode(
      type,
      from: withState {
        try $0.entries(in: KeyScan.page(in: "", prefix: prefix, after: after, limit: limit, descending: descending))
      })
  }

  func read(_ key: String) throws -> StoredValue? {
    try withState(key) { state in
      let key = try Key.canonical(key)
      let value = try archives.store.limits.checked(state.read(key), forKey: key)
      if value != nil { engine.noteUse(of: key) }
      return value
    }
  }

  func read(_ keys: [String]) throws -> [StoredValue?] {
    try withState { state in
      let keys = try keys.map(Key.canonical)
      let values = try state.read(keys)
      for (key, value) in zip(keys, values) where value != nil { engine.noteUse(of: key) }
      return values
    }
  }

  func withReader<Result>(_ body: (QueryReader) throws -> Result) throws -> Result {
    try archives.store.screening {
      guard let queryReader else { throw Self.usedAfterItsClosure }
      return try body(queryReader)
    }
  }

  /// What codes a collection's values. In a transaction it shares the unknown fields of all that has been loaded.
  func coder<Value>(of collection: ArchiveCollection<Value>) -> Archives {
    collection.archives.keepingLeftovers(in: archives.leftovers)
  }

  /// How many changes have been made on top of what is stored.
  var changeCount: Int { 0 }

  /// Whether a key differs from what is stored.
  func isChanged(_ key: String) -> Bool { false }

  /// Runs the user's closure, after which this throws.
  func lending<Result>(_ body: () throws -> Result) rethrows -> Result {
    defer {
      state = nil
      queryReader = nil
    }
    return try body()
  }

  @inline(__always)
  func withState<Result>(_ key: String? = nil, _ body: (any StoreSnapshot) throws -> Result) throws -> Result {
    try archives.store.screening(key) {
      guard let state else { throw Self.usedAfterItsClosure }
      return try body(state)
    }
  }

  private static var usedAfterItsClosure: ArchiveError {
    ArchiveError(
      .closed, "the snapshot or transaction was used after its closure", remedy: "Return the values that you need.")
  }
}

extension ArchiveSnapshot {
  /// The value under a key of a collection, or nil.
  public func load<Value>(forKey key: String, in collection: ArchiveCollection<Value>) throws -> Value? {
    let key = try collection.checked(in: archives).storeKey(for: key)
    return try coder(of: collection).decode(collection.type, from: read(key), forKey: key)
  }

  /// The values under some keys of a collection. Keys without a value are left out.
  public func load<Value>(forKeys keys: [String], in collection: ArchiveCollection<Value>) throws -> [String: Value] {
    let keys = try keys.map(collection.checked(in: archives).storeKey)
    return try collection.byOwnKey(coder(of: collection).decode(collection.type, from: read(keys), forKeys: keys))
  }

  /// Whether a collection has a value under a key.
  public func contains<Value>(key: String, in collection: ArchiveCollection<Value>) throws -> Bool {
    try contains(key: collection.checked(in: archives).storeKey(for: key))
  }

  /// A collection's keys, in the order of their UTF-8 bytes.
  public func keys<Value>(
    in collection: ArchiveCollection<Value>, prefix: String = "", after: String? = nil, limit: Int = .max
  ) throws -> [String] {
    let scan = try KeyScan(in: collection.checked(in: archives).prefix, prefix, after, limit)
    return try withState { try $0.keys(in: scan) }.map(collection.ownKey)
  }

  /// The number of a collection's keys that start with `prefix`.
  public func count<Value>(in collection: ArchiveCollection<Value>, prefix: String = "") throws -> Int {
    try count(prefix: collection.checked(in: archives).prefix + prefix)
  }

  /// A collection's keys with their values, in key order.
  public func entries<Value>(
    in collection: ArchiveCollection<Value>, prefix: String = "", after: String? = nil, limit: Int = .max,
    descending: Bool = false
  ) throws -> [ArchiveEntry<Value>] {
    let scan = try KeyScan.page(
      in: collection.checked(in: archives).prefix, prefix: prefix, after: after, limit: limit, descending: descending)
    return try coder(of: collection).decode(
      collection.type, from: withState { try $0.entries(in: scan) }, dropping: collection.prefix)
  }

  /// Visits each value of a collection in key order, in bounded memory.
  public func forEach<Value>(
    in collection: ArchiveCollection<Value>, _ body: (_ key: String, _ value: Value) throws -> Void
  ) throws {
    var cursor = try Cursor(KeyScan(in: collection.checked(in: archives).prefix))
    while let entries = try withState(nil, { try cursor.nextScanned(in: $0)?.entries() }) {
      for (key, readAhead) in entries {
        guard let stored = try isChanged(key) ? withState(key, { try $0.read(key) }) : readAhead else { continue }
        try body(collection.ownKey(key), coder(of: collection).decode(collection.type, from: stored.data, forKey: key))
      }
    }
  }
}
