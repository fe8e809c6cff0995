extension Archives {
  /// The value under a key, else its registered fallback, else nil. A value that cannot be read throws.
  public func load<Value>(_ type: Value.Type, forKey key: String) throws -> Value? {
    try reading(key).run { try decode(type, from: $0, forKey: key) }
  }

  /// The value under a key, else its registered fallback, else nil. A value that cannot be read throws.
  public nonisolated(nonsending) func load<Value>(_ type: Value.Type, forKey key: String) async throws -> Value? {
    try await reading(key).runAwaiting { try decode(type, from: $0, forKey: key) }
  }

  /// The values under some keys, all from one state. Keys that have no value and no fallback are left out.
  public func load<Value>(_ type: Value.Type, forKeys keys: [String]) throws -> [String: Value] {
    try loading(type, forKeys: keys).run()
  }

  /// The values under some keys, all from one state. Keys that have no value and no fallback are left out.
  public nonisolated(nonsending) func load<Value>(_ type: Value.Type, forKeys keys: [String]) async throws -> [String:
    Value]
  { try await loading(type, forKeys: keys).run() }

  /// The stored value with the revision for ``WriteCondition/unchanged(since:)``. Fallbacks do not count.
  public func loadWithRevision<Value>(_ type: Value.Type, forKey key: String) throws -> (
    value: Value, revision: Revision
  )? { try loadingWithRevision(type, forKey: key).run() }

  /// The stored value with the revision for ``WriteCondition/unchanged(since:)``. Fallbacks do not count.
  public nonisolated(nonsending) func loadWithRevision<Value>(_ type: Value.Type, forKey key: String) async throws -> (
    value: Value, revision: Revision
  )? { try await loadingWithRevision(type, forKey: key).run() }

  /// The stored archive itself.
  public func loadData(forKey key: String) throws -> Data? { try reading(key).run { $0?.countedData } }

  /// The stored archive itself.
  public nonisolated(nonsending) func loadData(forKey key: String) async throws -> Data? {
    try await reading(key).runAwaiting { $0?.countedData }
  }

  /// Whether a value is stored under a key. Fallbacks do not count.
  public func contains(key: String) throws -> Bool { try finding(key).run() }

  /// Whether a value is stored under a key. Fallbacks do not count.
  public nonisolated(nonsending) func contains(key: String) async throws -> Bool { try await finding(key).run() }

  /// Keys in the order of their UTF-8 bytes. For the next page, pass the last key as `after`.
  public func keys(prefix: String = "", after: String? = nil, limit: Int = .max) throws -> [String] {
    try listing(prefix: prefix, after: after, limit: limit).run()
  }

  /// Keys in the order of their UTF-8 bytes. For the next page, pass the last key as `after`.
  public nonisolated(nonsending) func keys(prefix: String = "", after: String? = nil, limit: Int = .max) async throws
    -> [String]
  { try await listing(prefix: prefix, after: after, limit: limit).run() }

  /// The number of keys that start with `prefix`.
  public func count(prefix: String = "") throws -> Int { try counting(prefix: prefix).run() }

  /// The number of keys that start with `prefix`.
  public nonisolated(nonsending) func count(prefix: String = "") async throws -> Int {
    try await counting(prefix: prefix).run()
  }

  /// Keys with their values, in key order and all from one state. For the next page, pass the last key as `after`.
  public func entries<Value>(
    _ type: Value.Type, prefix: String = "", after: String? = nil, limit: Int = .max, descending: Bool = false
  ) throws -> [ArchiveEntry<Value>] {
    try scanning(type, KeyScan.page(in: "", prefix: prefix, after: after, limit: limit, descending: descending)).run()
  }

  /// Keys with their values, in key order and all from one state. For the next page, pass the last key as `after`.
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
