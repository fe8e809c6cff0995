extension ArchiveCollection {
  /// Saves a value, without a deadline.
  public func save(_ value: Value, forKey key: String, if condition: WriteCondition? = nil) throws {
    try saving(value, forKey: key, expiresIn: nil, if: condition).run()
  }

  /// Saves a value, without a deadline.
  public nonisolated(nonsending) func save(_ value: Value, forKey key: String, if condition: WriteCondition? = nil)
    async throws
  { try await saving(value, forKey: key, expiresIn: nil, if: condition).run() }

  /// Saves a value that is absent for every reader once `lifetime` has passed. Nil means never.
  public func save(
    _ value: Value, forKey key: String, expiresIn lifetime: Duration?, if condition: WriteCondition? = nil
  ) throws { try saving(value, forKey: key, expiresIn: lifetime, if: condition).run() }

  /// Saves a value that is absent for every reader once `lifetime` has passed. Nil means never.
  public nonisolated(nonsending) func save(
    _ value: Value, forKey key: String, expiresIn lifetime: Duration?, if condition: WriteCondition? = nil
  ) async throws { try await saving(value, forKey: key, expiresIn: lifetime, if: condition).run() }

  /// Replaces a value with one computed from it, atomically. `transform` may run more than once.
  @discardableResult
  public func update(forKey key: String, _ transform: (Value?) throws -> Value) throws -> Value {
    try Update(type, forKey: storeKey(for: key), in: archives, indexes: indexes).run(transform)
  }

  /// Replaces a value with one computed from it, atomically. `transform` may run more than once.
  @discardableResult
  public nonisolated(nonsending) func update(forKey key: String, _ transform: (Value?) throws -> Value) async throws
    -> Value
  { try await Update(type, forKey: storeKey(for: key), in: archives, indexes: indexes).runAwaiting(transform) }

  /// Removes a key, if it is there.
  public func remove(forKey key: String, if condition: WriteCondition? = nil) throws {
    try archives.writing(nil, forKey: storeKey(for: key), if: condition).run()
  }

  /// Removes a key, if it is there.
  public nonisolated(nonsending) func remove(forKey key: String, if condition: WriteCondition? = nil) async throws {
    try await archives.writing(nil, forKey: storeKey(for: key), if: condition).run()
  }

  /// Removes all values of the collection in one batch.
  public func removeAll() throws { try archives.removingAll(prefix: prefix).run() }

  /// Removes all values of the collection in one batch.
  public nonisolated(nonsending) func removeAll() async throws { try await archives.removingAll(prefix: prefix).run() }

  /// Loads each value and saves those that come out different, so that migrations run once and for all.
  ///
  /// It works in batches while other writers go on, and keeps deadlines. After an interruption, run it again, from
  /// the start or `after` the last key that `progress` got. Returns how many values changed.
  @discardableResult
  public func rewrite(after: String? = nil, progress: (_ count: Int, _ lastKey: String) -> Void = { _, _ in }) throws
    -> Int
  { try archives.store.operations.run(.maintenance) { try rewriteAll(after: after, progress: progress) } }

  /// Loads each value and saves those that come out different, so that migrations run once and for all.
  ///
  /// It works in batches while other writers go on, and keeps deadlines. After an interruption, run it again, from
  /// the start or `after` the last key that `progress` got. Returns how many values changed.
  @discardableResult
  public nonisolated(nonsending) func rewrite(
    after: String? = nil, progress: @escaping @Sendable (_ count: Int, _ lastKey: String) -> Void = { _, _ in }
  ) async throws -> Int {
    try await archives.store.call(.maintenance) { _ in try rewriteAll(after: after, progress: progress) }.run()
  }

  private func saving(_ value: Value, forKey key: String, expiresIn lifetime: Duration?, if condition: WriteCondition?)
    throws -> Call<Void, Void>
  {
    try archives.writing(if: condition, forKey: storeKey(for: key)) {
      try $0.save(value, forKey: key, in: self, expiresIn: lifetime)
    }
  }

  private func rewriteAll(after: String?, progress: (Int, String) -> Void) throws -> Int {
    try archives.replace(KeyScan(in: prefix, "", after), progress: { progress($0, ownKey($1)) }) { key, data, batch in
      let value: Value = try archives.decode(type, from: data, forKey: key)
      let fresh = try archives.encode(value, forKey: key)
      if fresh != data { batch.add(fresh, of: value, forKey: key, indexes: indexes, deadline: .kept) }
    }
  }
}
