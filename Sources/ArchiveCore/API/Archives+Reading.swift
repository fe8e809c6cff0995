extension Archives {
  /// Loads the value under a key, or else the key's registered fallback, or returns nil if there is neither.
  ///
  /// A value that cannot be read or decoded always throws, and is never reported as absent.
  ///
  /// - Throws: The common and decoding errors listed under ``Archives``.
  /// - Complexity: One read, and decoding one value.
  public func load<Value>(_ type: Value.Type, forKey key: String) throws -> Value? {
    try reading(key).run { try decode(type, from: $0, forKey: key) }
  }

  /// Asynchronously loads the value under a key, or else the key's registered fallback, or returns nil if there is
  /// neither.
  ///
  /// A value that cannot be read or decoded always throws, and is never reported as absent.
  ///
  /// - Throws: The common and decoding errors listed under ``Archives``. Cancelling the task can throw
  ///   `CancellationError`.
  /// - Complexity: One read, and decoding one value.
  public nonisolated(nonsending) func load<Value>(_ type: Value.Type, forKey key: String) async throws -> Value? {
    try await reading(key).runAwaiting { try decode(type, from: $0, forKey: key) }
  }

  /// Loads the values under several keys, all from one state of the store.
  ///
  /// Keys that have no value and no fallback are left out of the result.
  ///
  /// - Throws: The common and decoding errors listed under ``Archives``.
  /// - Complexity: Reads and decodes one value for each key, and holds them all in memory.
  public func load<Value>(_ type: Value.Type, forKeys keys: [String]) throws -> [String: Value] {
    try loading(type, forKeys: keys).run()
  }

  /// Asynchronously loads the values under several keys, all from one state of the store.
  ///
  /// Keys that have no value and no fallback are left out of the result.
  ///
  /// - Throws: The common and decoding errors listed under ``Archives``. Cancelling the task can throw
  ///   `CancellationError`.
  /// - Complexity: Reads and decodes one value for each key, and holds them all in memory.
  public nonisolated(nonsending) func load<Value>(_ type: Value.Type, forKeys keys: [String]) async throws -> [String:
    Value]
  { try await loading(type, forKeys: keys).run() }

  /// Loads a value together with its revision, or returns nil if the key has no value.
  ///
  /// Pass the revision to ``WriteCondition/unchanged(since:)`` to write only if the value has not changed. Fallbacks
  /// are ignored.
  ///
  /// - Throws: The common and decoding errors listed under ``Archives``.
  /// - Complexity: One read, and decoding one value.
  public func loadWithRevision<Value>(_ type: Value.Type, forKey key: String) throws -> (
    value: Value, revision: Revision
  )? { try loadingWithRevision(type, forKey: key).run() }

  /// Asynchronously loads a value together with its revision, or returns nil if the key has no value.
  ///
  /// Pass the revision to ``WriteCondition/unchanged(since:)`` to write only if the value has not changed. Fallbacks
  /// are ignored.
  ///
  /// - Throws: The common and decoding errors listed under ``Archives``. Cancelling the task can throw
  ///   `CancellationError`.
  /// - Complexity: One read, and decoding one value.
  public nonisolated(nonsending) func loadWithRevision<Value>(_ type: Value.Type, forKey key: String) async throws -> (
    value: Value, revision: Revision
  )? { try await loadingWithRevision(type, forKey: key).run() }

  /// Returns the bytes stored under a key without decoding them, or nil if the key has no value.
  ///
  /// - Throws: A `limit` error if the value exceeds `max_size`, `corrupt` if the backend or a layer finds it damaged,
  ///   and the common errors listed under ``Archives``.
  /// - Complexity: One read.
  public func loadData(forKey key: String) throws -> Data? { try reading(key).run { $0?.countedData } }

  /// Asynchronously returns the bytes stored under a key without decoding them, or nil if the key has no value.
  ///
  /// - Throws: A `limit` error if the value exceeds `max_size`, `corrupt` if the backend or a layer finds it damaged,
  ///   and the common errors listed under ``Archives``. Cancelling the task can throw `CancellationError`.
  /// - Complexity: One read.
  public nonisolated(nonsending) func loadData(forKey key: String) async throws -> Data? {
    try await reading(key).runAwaiting { $0?.countedData }
  }

  /// Returns whether a value is stored under a key. Fallbacks are ignored.
  ///
  /// - Throws: The common errors listed under ``Archives``.
  /// - Complexity: One lookup. The value is not decoded.
  public func contains(key: String) throws -> Bool { try finding(key).run() }

  /// Asynchronously returns whether a value is stored under a key. Fallbacks are ignored.
  ///
  /// - Throws: The common errors listed under ``Archives``. Cancelling the task can throw `CancellationError`.
  /// - Complexity: One lookup. The value is not decoded.
  public nonisolated(nonsending) func contains(key: String) async throws -> Bool { try await finding(key).run() }

  /// Returns up to `limit` keys that start with `prefix`, in the order of their UTF-8 bytes.
  ///
  /// To get the next page, pass the last key as `after`.
  ///
  /// - Throws: The common errors listed under ``Archives``.
  /// - Complexity: Linear in the number of keys returned, except on a backend that has to sort all its keys. No values
  ///   are decoded.
  public func keys(prefix: String = "", after: String? = nil, limit: Int = .max) throws -> [String] {
    try listing(prefix: prefix, after: after, limit: limit).run()
  }

  /// Asynchronously returns up to `limit` keys that start with `prefix`, in the order of their UTF-8 bytes.
  ///
  /// To get the next page, pass the last key as `after`.
  ///
  /// - Throws: The common errors listed under ``Archives``. Cancelling the task can throw `CancellationError`.
  /// - Complexity: Linear in the number of keys returned, except on a backend that has to sort all its keys. No values
  ///   are decoded.
  public nonisolated(nonsending) func keys(prefix: String = "", after: String? = nil, limit: Int = .max) async throws
    -> [String]
  { try await listing(prefix: prefix, after: after, limit: limit).run() }

  /// Returns the number of keys that start with `prefix`.
  ///
  /// - Throws: The common errors listed under ``Archives``.
  /// - Complexity: Up to linear in the number of keys counted. No values are decoded.
  public func count(prefix: String = "") throws -> Int { try counting(prefix: prefix).run() }

  /// Asynchronously returns the number of keys that start with `prefix`.
  ///
  /// - Throws: The common errors listed under ``Archives``. Cancelling the task can throw `CancellationError`.
  /// - Complexity: Up to linear in the number of keys counted. No values are decoded.
  public nonisolated(nonsending) func count(prefix: String = "") async throws -> Int {
    try await counting(prefix: prefix).run()
  }

  /// Loads the keys that start with `prefix`, with their values, in key order.
  ///
  /// All entries come from one state of the store. To get the next page, pass the last key as `after`.
  ///
  /// - Throws: The common and decoding errors listed under ``Archives``. Also `invalidKey` if `after` is a position
  ///   from a query.
  /// - Complexity: Reads and decodes up to `limit` values, and holds them all in memory.
  public func entries<Value>(
    _ type: Value.Type, prefix: String = "", after: String? = nil, limit: Int = .max, descending: Bool = false
  ) throws -> [ArchiveEntry<Value>] {
    try scanning(type, KeyScan.page(in: "", prefix: prefix, after: after, limit: limit, descending: descending)).run()
  }

  /// Asynchronously loads the keys that start with `prefix`, with their values, in key order.
  ///
  /// All entries come from one state of the store. To get the next page, pass the last key as `after`.
  ///
  /// - Throws: The common and decoding errors listed under ``Archives``. Also `invalidKey` if `after` is a position
  ///   from a query. Cancelling the task can throw `CancellationError`.
  /// - Complexity: Reads and decodes up to `limit` values, and holds them all in memory.
  public nonisolated(nonsending) func entries<Value>(
    _ type: Value.Type, prefix: String = "", after: String? = nil, limit: Int = .max, descending: Bool = false
  ) async throws -> [ArchiveEntry<Value>] {
    try await scanning(type, KeyScan.page(in: "", prefix: prefix, after: after, limit: limit, descending: descending))
      .run()
  }

  @inline(__always)
  func reading(_ key: String) -> Call<StoredValue?, StoredValue?> {
    Call(store: store, kind: .read, work: { try $0.read(key) }, finish: { $0 }, readsOneKey: true)
  }

  func loading<Value>(_ type: Value.Type, forKeys keys: [String]) -> Call<[StoredValue?], [String: Value]> {
    store.call(.read) { try $0.read(keys) }.then { try decode(type, from: $0, forKeys: keys) }
  }

  func loadingWithRevision<Value>(_ type: Value.Type, forKey key: String) -> Call<
    StoredValue?, (value: Value, revision: Revision)?
  > {
    reading(key).then { try $0.map { try decodeWithRevision(type, from: $0, forKey: key) } }
  }

  func finding(_ key: String) -> Call<Bool, Bool> {
    store.call(.read) { store in try store.admitting(key) { try $0.contains(Key.canonical(key)) } }
  }

  func listing(prefix: String, after: String?, limit: Int) -> Call<[String], [String]> {
    let range = KeyRange(prefix: prefix.composed, after: after?.composed, limit: limit)
    return store.call(.list) { store in try store.admitting { limit > 0 ? try $0.keys(in: range) : [] } }
  }

  func counting(prefix: String) -> Call<Int, Int> {
    let scan = KeyScan(in: prefix)
    return store.call(.list) { store in try store.admitting { engine in try engine.reading { try $0.count(in: scan) } }
    }
  }

  func scanning<Value>(_ type: Value.Type, _ scan: KeyScan, dropping prefix: String = "") -> Call<
    [StoredEntry], [ArchiveEntry<Value>]
  > {
    store.call(.list) { store in try store.admitting { engine in try engine.reading { try $0.entries(in: scan) } } }
      .then { try decode(type, from: $0, dropping: prefix) }
  }
}
