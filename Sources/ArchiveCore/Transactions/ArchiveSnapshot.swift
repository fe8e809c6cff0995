/// One state of a store, for the length of a closure. It has the reading calls of ``Archives``.
public class ArchiveSnapshot {
  let archives: Archives
  /// The indexes that lacked keys, so that a query had to examine values.
  private(set) var laggingIndexes: [IndexDefinition: AnyIndex] = [:]
  private var state: (any StoreSnapshot)?

  init(_ state: any StoreSnapshot, of archives: Archives) { (self.state, self.archives) = (state, archives) }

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
    try read(key).map { (try archives.decode(type, from: $0.data, forKey: key), $0.revision) }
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
    try archives.decode(type, from: withState { try $0.entries(in: KeyScan(in: "", prefix, after, limit, descending)) })
  }

  /// The keys of a scan that differ from what is stored.
  func changedKeys(in scan: KeyScan) -> [String] { [] }

  func read(_ key: String) throws -> StoredValue? {
    try withState(key) { try archives.store.limits.checked($0.read(Key.canonical(key)), forKey: key) }
  }

  func read(_ keys: [String]) throws -> [StoredValue?] { try withState { try $0.read(keys.map(Key.canonical)) } }

  func answer<Value>(_ query: IndexQuery<Value>) throws -> [ArchiveEntry<Value>] {
    let changed = changedKeys(in: KeyScan(prefix: query.index.definition.prefix))
    return try withState { state in
      try query.entries(in: state, keeper: archives.store.records, changed: changed) {
        laggingIndexes[query.index.definition] = query.index.erased
        return true
      } ?? []
    }
  }

  /// Runs the user's closure, after which this throws.
  func lending<Result>(_ body: () throws -> Result) rethrows -> Result {
    defer { state = nil }
    return try body()
  }

  /// Brings the lagging indexes up to date, so that the next query is fast. Call it once the state is given back.
  func catchUp() throws {
    guard !laggingIndexes.isEmpty, case let records = archives.store.records, !records.isReadOnly else { return }
    Contender.noteWrite()
    for index in laggingIndexes.values { try records.build(index) }
  }

  @inline(__always)
  func withState<Result>(_ key: String? = nil, _ body: (any StoreSnapshot) throws -> Result) throws -> Result {
    try archives.store.screening(key) {
      if let state { return try body(state) }
      throw ArchiveError(
        .closed, "the snapshot or transaction was used after its closure", remedy: "Return the values that you need.")
    }
  }
}

extension ArchiveSnapshot {
  /// The value under a key of a collection, or nil.
  public func load<Value>(forKey key: String, in collection: ArchiveCollection<Value>) throws -> Value? {
    let key = try collection.checked(in: archives).storeKey(for: key)
    return try collection.archives.decode(collection.type, from: read(key), forKey: key)
  }

  /// The values under some keys of a collection. Keys without a value are left out.
  public func load<Value>(forKeys keys: [String], in collection: ArchiveCollection<Value>) throws -> [String: Value] {
    let keys = try keys.map(collection.checked(in: archives).storeKey)
    return try collection.byOwnKey(collection.archives.decode(collection.type, from: read(keys), forKeys: keys))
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
    let scan = try KeyScan(in: collection.checked(in: archives).prefix, prefix, after, limit, descending)
    return try collection.archives.decode(
      collection.type, from: withState { try $0.entries(in: scan) }, dropping: collection.prefix)
  }

  /// Visits each value of a collection in key order, in bounded memory.
  public func forEach<Value>(
    in collection: ArchiveCollection<Value>, _ body: (_ key: String, _ value: Value) throws -> Void
  ) throws {
    var rest = try KeyScan(in: collection.checked(in: archives).prefix)
    while case let entries = try withState(nil, { try $0.chunk(of: rest) }), let last = entries.last {
      for (key, stored) in entries {
        try body(collection.ownKey(key), collection.archives.decode(collection.type, from: stored.data, forKey: key))
      }
      rest.resume(after: last.key.utf8, count: 0)
    }
  }

  /// The records of a collection that have a value in an index.
  public func entries<Value, Key>(
    in collection: ArchiveCollection<Value>, where index: ArchiveIndex<Value, Key>, equals value: Key,
    after: String? = nil, limit: Int = .max, descending: Bool = false
  ) throws -> [ArchiveEntry<Value>] {
    let bound = (value.indexKey, true)
    return try answer(IndexQuery(collection.checked(in: archives).bound(index), bound, bound, after, limit, descending))
  }

  /// The records of a collection whose values lie in a range, in index order.
  public func entries<Value, Key>(
    in collection: ArchiveCollection<Value>, where index: ArchiveIndex<Value, Key>, in range: some RangeExpression<Key>,
    after: String? = nil, limit: Int = .max, descending: Bool = false
  ) throws -> [ArchiveEntry<Value>] {
    try answer(IndexQuery(collection.checked(in: archives).bound(index), range, after, limit, descending))
  }

  /// All records of an index, in its order.
  public func entries<Value, Key>(
    in collection: ArchiveCollection<Value>, by index: ArchiveIndex<Value, Key>, after: String? = nil,
    limit: Int = .max,
    descending: Bool = false
  ) throws -> [ArchiveEntry<Value>] {
    try answer(IndexQuery(collection.checked(in: archives).bound(index), nil, nil, after, limit, descending))
  }
}
