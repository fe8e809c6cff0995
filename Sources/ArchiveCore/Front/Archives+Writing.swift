// An `async` call that throws `CancellationError` has written nothing.
extension Archives {
  /// Saves a value, without a deadline. When this returns, the value is on disk.
  public func save<Value>(_ value: Value, forKey key: String, if condition: WriteCondition? = nil) throws {
    try writing(encode(value, forKey: key), forKey: key, if: condition).run()
  }

  /// Saves a value, without a deadline. When this returns, the value is on disk.
  public nonisolated(nonsending) func save<Value>(
    _ value: Value, forKey key: String, if condition: WriteCondition? = nil
  ) async throws { try await writing(encode(value, forKey: key), forKey: key, if: condition).run() }

  /// Saves a value that is absent for every reader once `lifetime` has passed. Nil means never.
  public func save<Value>(
    _ value: Value, forKey key: String, expiresIn lifetime: Duration?, if condition: WriteCondition? = nil
  ) throws { try writing(if: condition, forKey: key) { try $0.save(value, forKey: key, expiresIn: lifetime) }.run() }

  /// Saves a value that is absent for every reader once `lifetime` has passed. Nil means never.
  public nonisolated(nonsending) func save<Value>(
    _ value: Value, forKey key: String, expiresIn lifetime: Duration?, if condition: WriteCondition? = nil
  ) async throws {
    try await writing(if: condition, forKey: key) { try $0.save(value, forKey: key, expiresIn: lifetime) }.run()
  }

  /// Saves bytes that are an archive or a property list already, unchanged and unchecked.
  public func saveData(_ data: Data, forKey key: String, if condition: WriteCondition? = nil) throws {
    try writing(data, forKey: key, if: condition).run()
  }

  /// Saves bytes that are an archive or a property list already, unchanged and unchecked.
  public nonisolated(nonsending) func saveData(_ data: Data, forKey key: String, if condition: WriteCondition? = nil)
    async throws
  { try await writing(data, forKey: key, if: condition).run() }

  /// Removes a key, if it is there.
  public func remove(forKey key: String, if condition: WriteCondition? = nil) throws {
    try writing(nil, forKey: key, if: condition).run()
  }

  /// Removes a key, if it is there.
  public nonisolated(nonsending) func remove(forKey key: String, if condition: WriteCondition? = nil) async throws {
    try await writing(nil, forKey: key, if: condition).run()
  }

  /// Removes all keys that start with `prefix`: in one step, or on a full disk in several.
  ///
  /// In a folder, it removes keyed archives and what the store wrote, and leaves other files.
  public func removeAll(prefix: String = "") throws { try removingAll(prefix: prefix).run() }

  /// Removes all keys that start with `prefix`: in one step, or on a full disk in several.
  ///
  /// In a folder, it removes keyed archives and what the store wrote, and leaves other files.
  public nonisolated(nonsending) func removeAll(prefix: String = "") async throws {
    try await removingAll(prefix: prefix).run()
  }

  /// Makes all the changes that `build` asks for, or none of them, also across a crash.
  public func batch(_ build: (inout ArchiveBatch) throws -> Void) throws { try writing(build).run() }
}

extension Archives {
  /// Makes all the changes that `build` asks for, or none of them, also across a crash.
  public nonisolated(nonsending) func batch(_ build: (inout ArchiveBatch) throws -> Void) async throws {
    try await writing(build).run()
  }

  /// Replaces a value with one computed from it, atomically across threads and processes. Its deadline stays.
  ///
  /// `transform` runs again if another writer came first, so it should have no side effects.
  @discardableResult
  public func update<Value>(_ type: Value.Type, forKey key: String, _ transform: (Value?) throws -> Value) throws
    -> Value
  {
    try Update(type, forKey: key, in: self).run(transform)
  }

  /// Replaces a value with one computed from it, atomically across tasks, threads and processes. Its deadline stays.
  ///
  /// `transform` runs again if another writer came first, so it should have no side effects.
  @discardableResult
  public nonisolated(nonsending) func update<Value>(
    _ type: Value.Type, forKey key: String, _ transform: (Value?) throws -> Value
  ) async throws -> Value {
    try await Update(type, forKey: key, in: self).runAwaiting(transform)
  }

  @inline(__always)
  func writing(_ data: Data?, forKey key: String, if condition: WriteCondition?) -> Call<Void, Void> {
    store.call(.write) { try $0.apply(Commit(key: key, data: data, condition: condition)) }
  }

  func writing(_ build: (inout ArchiveBatch) throws -> Void) rethrows -> Call<Void, Void> {
    var batch = ArchiveBatch(archives: self)
    try build(&batch)
    return store.call(.write) { [commit = batch.commit] in try $0.apply(commit) }
  }

  func writing(if condition: WriteCondition?, forKey key: String, _ build: (inout ArchiveBatch) throws -> Void) rethrows
    -> Call<Void, Void>
  {
    try writing { batch in
      try build(&batch)
      if let condition { batch.require(condition, forKey: key) }
    }
  }

  func removingAll(prefix: String) -> Call<Void, Void> { store.call(.write) { try $0.removeAll(prefix: prefix) } }
}
