// An `async` call that throws `CancellationError` has written nothing.
extension Archives {
  /// Saves a value. When this returns, the value is on disk.
  ///
  /// With a `lifetime`, it is absent for every reader once that has passed. Without one, it has no deadline.
  public func save<Value>(
    _ value: Value, forKey key: String, expiresIn lifetime: Duration? = nil, if condition: WriteCondition? = nil
  ) throws {
    try writing(change(to: value, forKey: key, deadline: deadline(after: lifetime), given: condition), if: condition)
      .run()
  }

  /// Saves a value. When this returns, the value is on disk.
  ///
  /// With a `lifetime`, it is absent for every reader once that has passed. Without one, it has no deadline.
  public nonisolated(nonsending) func save<Value>(
    _ value: Value, forKey key: String, expiresIn lifetime: Duration? = nil, if condition: WriteCondition? = nil
  ) async throws {
    try await writing(
      change(to: value, forKey: key, deadline: deadline(after: lifetime), given: condition), if: condition
    ).run()
  }

  /// Saves bytes that are an archive or a property list already, unchanged and unchecked.
  public func saveData(_ data: Data, forKey key: String, if condition: WriteCondition? = nil) throws {
    try writing(Change(key: key, data: data), if: condition).run()
  }

  /// Saves bytes that are an archive or a property list already, unchanged and unchecked.
  public nonisolated(nonsending) func saveData(_ data: Data, forKey key: String, if condition: WriteCondition? = nil)
    async throws
  { try await writing(Change(key: key, data: data), if: condition).run() }

  /// Removes a key, if it is there.
  public func remove(forKey key: String, if condition: WriteCondition? = nil) throws {
    try writing(Change(key: key, data: nil), if: condition).run()
  }

  /// Removes a key, if it is there.
  public nonisolated(nonsending) func remove(forKey key: String, if condition: WriteCondition? = nil) async throws {
    try await writing(Change(key: key, data: nil), if: condition).run()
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

// An extension of its own, since the linter takes the blocking and the `async` form of a call for ambiguous.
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

  /// Encodes a value, with the notes from which the engine keeps its deadline and its index entries.
  func change<Value>(
    to value: Value, forKey key: String, indexes: BoundIndexes<Value>? = nil, deadline: Deadline?,
    given condition: WriteCondition? = nil
  )
    throws
    -> Change
  {
    let log = condition?.revision?.attachment as? LeftoverLog
    var change = Change(key: key, data: try encode(value, forKey: key, with: log))
    if let indexes { change.notes = [indexes.note(for: value)] }
    if let deadline { change.addDeadline(deadline) }
    return change
  }

  func deadline(after lifetime: Duration?) -> Deadline? {
    lifetime.map { .at(store.follower.first.expiry.time(after: $0)) }
  }

  @inline(__always)
  func writing(_ change: Change, if condition: WriteCondition? = nil) -> Call<Void, Void> {
    let conditions = condition.map { [StoreBatch.Condition(key: change.key, revision: $0.revision)] }
    return writing(Write([change], conditions: conditions ?? []))
  }

  func removingAll(prefix: String) -> Call<Void, Void> {
    store.call(.write) { store in try store.admitting { try $0.removeAll(in: KeyScan(in: prefix)) } }
  }

  @inline(__always)
  private func writing(_ write: Write) -> Call<Void, Void> {
    store.call(.write) { store in try store.admitting(write.onlyKey) { try store.commit(write, to: $0) } }
  }

  private func writing(_ build: (inout ArchiveBatch) throws -> Void) rethrows -> Call<Void, Void> {
    var batch = ArchiveBatch(archives: self)
    try build(&batch)
    return writing(batch.write)
  }
}
