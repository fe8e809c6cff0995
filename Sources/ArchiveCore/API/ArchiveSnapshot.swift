/// A consistent, read-only view of a store, which is valid for the duration of a closure.
///
/// You get a snapshot from the `snapshot` or `observe` method of ``Archives``. It has the reading calls of that type,
/// and all of them see the same state of the store. They block the thread.
///
/// Besides the common errors listed under ``Archives``, a snapshot's calls can throw:
///
/// - `closed`, if the snapshot is used after its closure has returned.
/// - `configuration`, if a collection or query belongs to another `Archives`.
/// - `conflict`, if the backend could not keep the snapshot's state.
///
/// In a transaction or an observer, a call can also throw an internal error that makes the closure run again. Let
/// errors that you do not recognise propagate.
public class ArchiveSnapshot {
  let archives: Archives
  /// The engine that `state` came from. It stays the same even if the store moves meanwhile.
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

  /// Loads the value under a key, or else the key's registered fallback, or returns nil if there is neither.
  ///
  /// - Throws: The errors listed under ``ArchiveSnapshot``, and the decoding errors listed under ``Archives``.
  /// - Complexity: One read, and decoding one value.
  public func load<Value>(_ type: Value.Type, forKey key: String) throws -> Value? {
    try archives.decode(type, from: read(key), forKey: key)
  }

  /// Loads the values under several keys. Keys that have no value and no fallback are left out.
  ///
  /// - Throws: The errors listed under ``ArchiveSnapshot``, and the decoding errors listed under ``Archives``.
  /// - Complexity: Reads and decodes one value for each key, and holds them all in memory.
  public func load<Value>(_ type: Value.Type, forKeys keys: [String]) throws -> [String: Value] {
    try archives.decode(type, from: read(keys), forKeys: keys)
  }

  /// Loads a value together with its revision, or returns nil if the key has no value.
  ///
  /// Pass the revision to ``WriteCondition/unchanged(since:)`` to write only if the value has not changed. Fallbacks
  /// are ignored.
  ///
  /// - Throws: The errors listed under ``ArchiveSnapshot``, and the decoding errors listed under ``Archives``.
  /// - Complexity: One read, and decoding one value.
  public func loadWithRevision<Value>(_ type: Value.Type, forKey key: String) throws -> (
    value: Value, revision: Revision
  )? {
    try read(key).map { try archives.decodeWithRevision(type, from: $0, forKey: key) }
  }

  /// Returns the bytes stored under a key without decoding them, or nil if the key has no value.
  ///
  /// - Throws: The errors listed under ``ArchiveSnapshot``. Also `limit` if the value exceeds `max_size`.
  /// - Complexity: One read.
  public func loadData(forKey key: String) throws -> Data? { try read(key)?.countedData }

  /// Returns whether a value is stored under a key. Fallbacks are ignored.
  ///
  /// - Throws: The errors listed under ``ArchiveSnapshot``.
  /// - Complexity: One lookup. The value is not decoded.
  public func contains(key: String) throws -> Bool { try withState(key) { try $0.contains(Key.canonical(key)) } }

  /// Returns up to `limit` keys that start with `prefix`, in the order of their UTF-8 bytes.
  ///
  /// To get the next page, pass the last key as `after`.
  ///
  /// - Throws: The errors listed under ``ArchiveSnapshot``.
  /// - Complexity: Linear in the number of keys returned, except on a backend that has to sort all its keys. No values
  ///   are decoded.
  public func keys(prefix: String = "", after: String? = nil, limit: Int = .max) throws -> [String] {
    try withState { try $0.keys(in: KeyScan(in: "", prefix, after, limit)) }
  }

  /// Returns the number of keys that start with `prefix`.
  ///
  /// - Throws: The errors listed under ``ArchiveSnapshot``.
  /// - Complexity: Up to linear in the number of keys counted. No values are decoded.
  public func count(prefix: String = "") throws -> Int { try withState { try $0.count(in: KeyScan(in: prefix)) } }

  /// Loads the keys that start with `prefix`, with their values, in key order.
  ///
  /// To get the next page, pass the last key as `after`.
  ///
  /// - Throws: The errors listed under ``ArchiveSnapshot``, and the decoding errors listed under ``Archives``. Also
  ///   `invalidKey` if `after` is a position from a query.
  /// - Complexity: Reads and decodes up to `limit` values, and holds them all in memory.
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

  /// Returns the `Archives` that encodes and decodes a collection's values. In a transaction it uses the transaction's
  /// `LeftoverLog`, so that any save can write back the unknown fields of any value loaded earlier.
  func coder<Value>(of collection: ArchiveCollection<Value>) -> Archives {
    collection.archives.keepingLeftovers(in: archives.leftovers)
  }

  /// The number of uncommitted changes, which is zero except in a transaction.
  var changeCount: Int { 0 }

  /// Returns whether a key has an uncommitted change, which it can only have in a transaction.
  func isChanged(_ key: String) -> Bool { false }

  /// Runs the user's closure, and then invalidates the snapshot, so that any later use throws `closed`.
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
  /// Loads the value under a key of a collection, or returns nil if the key has no value and no fallback.
  ///
  /// - Throws: The errors listed under ``ArchiveSnapshot``, and the decoding errors listed under ``Archives``.
  /// - Complexity: One read, and decoding one value.
  public func load<Value>(forKey key: String, in collection: ArchiveCollection<Value>) throws -> Value? {
    let key = try collection.checked(in: archives).storeKey(for: key)
    return try coder(of: collection).decode(collection.type, from: read(key), forKey: key)
  }

  /// Loads the values under several keys of a collection. Keys that have no value and no fallback are left out.
  ///
  /// - Throws: The errors listed under ``ArchiveSnapshot``, and the decoding errors listed under ``Archives``.
  /// - Complexity: Reads and decodes one value for each key, and holds them all in memory.
  public func load<Value>(forKeys keys: [String], in collection: ArchiveCollection<Value>) throws -> [String: Value] {
    let keys = try keys.map(collection.checked(in: archives).storeKey)
    return try collection.byOwnKey(coder(of: collection).decode(collection.type, from: read(keys), forKeys: keys))
  }

  /// Returns whether a collection has a value under a key.
  ///
  /// - Throws: The errors listed under ``ArchiveSnapshot``.
  /// - Complexity: One lookup. The value is not decoded.
  public func contains<Value>(key: String, in collection: ArchiveCollection<Value>) throws -> Bool {
    try contains(key: collection.checked(in: archives).storeKey(for: key))
  }

  /// Returns up to `limit` of a collection's keys that start with `prefix`, in the order of their UTF-8 bytes.
  ///
  /// To get the next page, pass the last key as `after`.
  ///
  /// - Throws: The errors listed under ``ArchiveSnapshot``.
  /// - Complexity: Linear in the number of keys returned, except on a backend that has to sort all its keys. No values
  ///   are decoded.
  public func keys<Value>(
    in collection: ArchiveCollection<Value>, prefix: String = "", after: String? = nil, limit: Int = .max
  ) throws -> [String] {
    let scan = try KeyScan(in: collection.checked(in: archives).prefix, prefix, after, limit)
    return try withState { try $0.keys(in: scan) }.map(collection.ownKey)
  }

  /// Returns the number of a collection's keys that start with `prefix`.
  ///
  /// - Throws: The errors listed under ``ArchiveSnapshot``.
  /// - Complexity: Up to linear in the number of keys counted. No values are decoded.
  public func count<Value>(in collection: ArchiveCollection<Value>, prefix: String = "") throws -> Int {
    try count(prefix: collection.checked(in: archives).prefix + prefix)
  }

  /// Loads a collection's keys that start with `prefix`, with their values, in key order.
  ///
  /// To get the next page, pass the last key as `after`.
  ///
  /// - Throws: The errors listed under ``ArchiveSnapshot``, and the decoding errors listed under ``Archives``. Also
  ///   `invalidKey` if `after` is a position from a query.
  /// - Complexity: Reads and decodes up to `limit` values, and holds them all in memory.
  public func entries<Value>(
    in collection: ArchiveCollection<Value>, prefix: String = "", after: String? = nil, limit: Int = .max,
    descending: Bool = false
  ) throws -> [ArchiveEntry<Value>] {
    let scan = try KeyScan.page(
      in: collection.checked(in: archives).prefix, prefix: prefix, after: after, limit: limit, descending: descending)
    return try coder(of: collection).decode(
      collection.type, from: withState { try $0.entries(in: scan) }, dropping: collection.prefix)
  }

  /// Calls `body` with each key and value of a collection, in key order.
  ///
  /// - Throws: The errors listed under ``ArchiveSnapshot``, and the decoding errors listed under ``Archives``. Also
  ///   whatever `body` throws.
  /// - Complexity: Reads and decodes every value of the collection, a few megabytes at a time.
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
