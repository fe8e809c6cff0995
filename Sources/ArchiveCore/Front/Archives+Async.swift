// These encode and decode on the caller, so models need not be `Sendable`. Only bytes go to other threads.
// A call that throws `CancellationError` has written nothing.
extension Archives {
  /// The value under a key, else its registered fallback, else nil. A value that cannot be read throws.
  public nonisolated(nonsending) func load<Value>(_ type: Value.Type, forKey key: String) async throws -> Value? {
    try decode(await store.offPool { try $0.read(key) }, forKey: key)
  }

  /// The stored value with the revision for ``WriteCondition/unchanged(since:)``. Fallbacks do not count.
  public nonisolated(nonsending) func loadWithRevision<Value>(_ type: Value.Type, forKey key: String) async throws -> (
    value: Value, revision: Revision
  )? {
    try await store.offPool { try $0.read(key) }.map { (try decode($0.data, forKey: key), $0.revision) }
  }

  /// The stored archive itself.
  public nonisolated(nonsending) func loadData(forKey key: String) async throws -> Data? {
    try await store.offPool { try $0.read(key)?.data }
  }

  /// Whether a value is stored under a key. Fallbacks do not count.
  public nonisolated(nonsending) func contains(key: String) async throws -> Bool {
    try await store.offPool { try $0.contains(key) }
  }

  /// Keys in the order of their UTF-8 bytes. For the next page, pass the last key as `after`.
  public nonisolated(nonsending) func keys(prefix: String = "", after: String? = nil, limit: Int = .max) async throws
    -> [String]
  {
    try await store.offPool { try $0.keys(prefix: prefix, after: after, limit: limit) }
  }

  /// Saves a value. When this returns, the value is on disk.
  public nonisolated(nonsending) func save<Value>(
    _ value: Value, forKey key: String, if condition: WriteCondition? = nil
  ) async throws {
    try await saveData(encode(value, forKey: key), forKey: key, if: condition)
  }

  /// Saves bytes that are an archive or a property list already, unchanged and unchecked.
  public nonisolated(nonsending) func saveData(_ data: Data, forKey key: String, if condition: WriteCondition? = nil)
    async throws
  {
    try await store.offPool { try $0.apply(StoreBatch(key: key, data: data, condition: condition)) }
  }

  /// Removes a key, if it is there.
  public nonisolated(nonsending) func remove(forKey key: String, if condition: WriteCondition? = nil) async throws {
    try await store.offPool { try $0.apply(StoreBatch(key: key, data: nil, condition: condition)) }
  }

  /// Removes, in one batch, all keys that start with `prefix` now.
  public nonisolated(nonsending) func removeAll(prefix: String = "") async throws {
    try await store.offPool { try $0.removeAll(prefix: prefix) }
  }

  /// Makes all the changes that `build` asks for, or none of them, also across a crash.
  public nonisolated(nonsending) func batch(_ build: (inout ArchiveBatch) throws -> Void) async throws {
    let batch = try collect(build)
    try await store.offPool { try $0.apply(batch) }
  }

  /// Replaces a value with one computed from it, atomically across tasks, threads and processes.
  ///
  /// `transform` runs again if another writer came first, so it should have no side effects.
  @discardableResult
  public nonisolated(nonsending) func update<Value>(
    _ type: Value.Type, forKey key: String, _ transform: (Value?) throws -> Value
  ) async throws -> Value {
    try await store.turns.beginTurn(on: key)
    defer { store.turns.endTurn(on: key) }
    for pause in Backoff() {
      if pause > 0 { try await Task.sleep(for: .seconds(pause)) }
      let (value, batch) = try replacement(for: await store.offPool { try $0.read(key) }, key: key, transform)
      if try await store.offPool({ try $0.applyUnlessConflict(batch) }) { return value }
    }
    throw Backoff.exhausted(key: key)
  }

  /// Writes a consistent copy of the store to a new path, where the backend can.
  public nonisolated(nonsending) func backup(to path: String) async throws {
    try await store.offPool { try $0.backup(to: path) }
  }

  /// Gives unused space back, where the backend can.
  public nonisolated(nonsending) func compact() async throws { try await store.offPool { try $0.compact() } }
}
