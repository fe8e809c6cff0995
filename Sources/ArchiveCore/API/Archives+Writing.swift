// An `async` call that throws `CancellationError` has written nothing, unless it needs several commits, as `removeAll`
// does on a full disk.
extension Archives {
  /// Encodes a value and saves it under a key.
  ///
  /// With a `lifetime`, the value is absent for every reader once that time has passed. Without one, any earlier
  /// deadline is cleared. When the call returns, the value is on disk, unless the store has `durability=relaxed`.
  ///
  /// - Throws: A `conflict` error if `condition` does not hold, and the common, encoding and write errors listed under
  ///   ``Archives``.
  /// - Complexity: Encoding one value, and one commit.
  public func save<Value>(
    _ value: Value, forKey key: String, expiresIn lifetime: Duration? = nil, if condition: WriteCondition? = nil
  ) throws {
    try writing(change(to: value, forKey: key, deadline: deadline(after: lifetime), given: condition), if: condition)
      .run()
  }

  /// Asynchronously encodes a value and saves it under a key.
  ///
  /// With a `lifetime`, the value is absent for every reader once that time has passed. Without one, any earlier
  /// deadline is cleared. When the call returns, the value is on disk, unless the store has `durability=relaxed`.
  ///
  /// - Throws: A `conflict` error if `condition` does not hold, and the common, encoding and write errors listed under
  ///   ``Archives``. Cancelling the task can throw `CancellationError`, in which case nothing was written.
  /// - Complexity: Encoding one value, and one commit.
  public nonisolated(nonsending) func save<Value>(
    _ value: Value, forKey key: String, expiresIn lifetime: Duration? = nil, if condition: WriteCondition? = nil
  ) async throws {
    try await writing(
      change(to: value, forKey: key, deadline: deadline(after: lifetime), given: condition), if: condition
    ).run()
  }

  /// Saves bytes that are already an archive or a property list, without changing or checking them.
  ///
  /// - Throws: A `conflict` error if `condition` does not hold, and the common and write errors listed under
  ///   ``Archives``.
  /// - Complexity: One commit.
  public func saveData(_ data: Data, forKey key: String, if condition: WriteCondition? = nil) throws {
    try writing(Change(key: key, data: data), if: condition).run()
  }

  /// Asynchronously saves bytes that are already an archive or a property list, without changing or checking them.
  ///
  /// - Throws: A `conflict` error if `condition` does not hold, and the common and write errors listed under
  ///   ``Archives``. Cancelling the task can throw `CancellationError`, in which case nothing was written.
  /// - Complexity: One commit.
  public nonisolated(nonsending) func saveData(_ data: Data, forKey key: String, if condition: WriteCondition? = nil)
    async throws
  { try await writing(Change(key: key, data: data), if: condition).run() }

  /// Removes a key and its value. Removing an absent key is not an error.
  ///
  /// - Throws: A `conflict` error if `condition` does not hold, and the common and write errors listed under
  ///   ``Archives``.
  /// - Complexity: One commit.
  public func remove(forKey key: String, if condition: WriteCondition? = nil) throws {
    try writing(Change(key: key, data: nil), if: condition).run()
  }

  /// Asynchronously removes a key and its value. Removing an absent key is not an error.
  ///
  /// - Throws: A `conflict` error if `condition` does not hold, and the common and write errors listed under
  ///   ``Archives``. Cancelling the task can throw `CancellationError`, in which case nothing was written.
  /// - Complexity: One commit.
  public nonisolated(nonsending) func remove(forKey key: String, if condition: WriteCondition? = nil) async throws {
    try await writing(Change(key: key, data: nil), if: condition).run()
  }

  /// Removes all keys that start with `prefix`.
  ///
  /// This is one atomic commit, unless the disk is too full for that, in which case it takes several smaller ones. In a
  /// store that is a folder, it removes keyed archives and whatever the store wrote, and leaves other files alone.
  ///
  /// - Throws: The common and write errors listed under ``Archives``.
  /// - Complexity: Linear in the number of keys, which are all held in memory.
  public func removeAll(prefix: String = "") throws { try removingAll(prefix: prefix).run() }

  /// Asynchronously removes all keys that start with `prefix`.
  ///
  /// This is one atomic commit, unless the disk is too full for that, in which case it takes several smaller ones. In a
  /// store that is a folder, it removes keyed archives and whatever the store wrote, and leaves other files alone.
  ///
  /// - Throws: The common and write errors listed under ``Archives``. Cancelling the task can throw
  ///   `CancellationError`, and keeps the commits made so far.
  /// - Complexity: Linear in the number of keys, which are all held in memory.
  public nonisolated(nonsending) func removeAll(prefix: String = "") async throws {
    try await removingAll(prefix: prefix).run()
  }

  /// Commits all the changes that `build` adds to a batch, or none of them, even across a crash.
  ///
  /// `build` runs once, on the caller, before the store is written.
  ///
  /// - Throws: Whatever `build` throws; `conflict` if a condition of the batch does not hold or a unique index already
  ///   has a saved value; and the common and write errors listed under ``Archives``.
  /// - Complexity: One commit. All the encoded values are held in memory until then.
  public func batch(_ build: (inout ArchiveBatch) throws -> Void) throws { try writing(build).run() }
}

// This is a separate extension because the linter reports the blocking and `async` forms of a call as ambiguous
// overloads when they are declared together.
extension Archives {
  /// Asynchronously commits all the changes that `build` adds to a batch, or none of them, even across a crash.
  ///
  /// `build` runs once, on the caller, before the store is written.
  ///
  /// - Throws: Whatever `build` throws; `conflict` if a condition of the batch does not hold or a unique index already
  ///   has a saved value; and the common and write errors listed under ``Archives``. Cancelling the task can throw
  ///   `CancellationError`, in which case nothing was written.
  /// - Complexity: One commit. All the encoded values are held in memory until then.
  public nonisolated(nonsending) func batch(_ build: (inout ArchiveBatch) throws -> Void) async throws {
    try await writing(build).run()
  }

  /// Replaces a value with one computed from it, atomically across threads and processes.
  ///
  /// `transform` gets the current value, or nil if there is none, and returns the new one. It runs again if another
  /// writer changes the value first, so it should have no side effects. The value keeps its deadline.
  ///
  /// - Returns: The value that was saved.
  /// - Throws: Whatever `transform` throws, in which case nothing is written; `conflict` if the value changes during
  ///   every attempt, as when `transform` itself writes it; and the common, decoding, encoding and write errors listed
  ///   under ``Archives``.
  /// - Complexity: One read, decoding and encoding one value, and one commit, for each attempt.
  @discardableResult
  public func update<Value>(_ type: Value.Type, forKey key: String, _ transform: (Value?) throws -> Value) throws
    -> Value
  {
    try Update(type, forKey: key, in: self).run(transform)
  }

  /// Asynchronously replaces a value with one computed from it, atomically across threads and processes.
  ///
  /// `transform` gets the current value, or nil if there is none, and returns the new one. It runs again if another
  /// writer changes the value first, so it should have no side effects. The value keeps its deadline.
  ///
  /// `transform` runs on the calling task.
  ///
  /// - Returns: The value that was saved.
  /// - Throws: Whatever `transform` throws, in which case nothing is written; `conflict` if the value changes during
  ///   every attempt, as when `transform` itself writes it; and the common, decoding, encoding and write errors listed
  ///   under ``Archives``. Cancelling the task can throw `CancellationError`, in which case nothing was written.
  /// - Complexity: One read, decoding and encoding one value, and one commit, for each attempt.
  @discardableResult
  public nonisolated(nonsending) func update<Value>(
    _ type: Value.Type, forKey key: String, _ transform: (Value?) throws -> Value
  ) async throws -> Value {
    try await Update(type, forKey: key, in: self).runAwaiting(transform)
  }

  /// Encodes a value as a change for the engine, attaching its deadline and its values for each index.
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
