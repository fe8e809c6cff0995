import StoreSupport

extension ArchiveCollection {
  /// Encodes a value and saves it under a key of the collection, updating the collection's indexes.
  ///
  /// With a `lifetime`, the value is absent for every reader once that time has passed. Without one, any earlier
  /// deadline is cleared. When the call returns, the value is on disk, unless the store has `durability=relaxed`.
  ///
  /// - Throws: A `conflict` error if `condition` does not hold or a unique index already has the value, and the common,
  ///   encoding and write errors listed under ``Archives``.
  /// - Complexity: Encoding one value, and one commit. The first save through a new unique index builds that index
  ///   first.
  public func save(
    _ value: Value, forKey key: String, expiresIn lifetime: Duration? = nil, if condition: WriteCondition? = nil
  ) throws { try saving(value, forKey: key, expiresIn: lifetime, if: condition).run() }

  /// Asynchronously encodes a value and saves it under a key of the collection, updating the collection's indexes.
  ///
  /// With a `lifetime`, the value is absent for every reader once that time has passed. Without one, any earlier
  /// deadline is cleared. When the call returns, the value is on disk, unless the store has `durability=relaxed`.
  ///
  /// - Throws: A `conflict` error if `condition` does not hold or a unique index already has the value, and the common,
  ///   encoding and write errors listed under ``Archives``. Cancelling the task can throw `CancellationError`, in which
  ///   case nothing was written.
  /// - Complexity: Encoding one value, and one commit. The first save through a new unique index builds that index
  ///   first.
  public nonisolated(nonsending) func save(
    _ value: Value, forKey key: String, expiresIn lifetime: Duration? = nil, if condition: WriteCondition? = nil
  ) async throws { try await saving(value, forKey: key, expiresIn: lifetime, if: condition).run() }

  /// Replaces a value of the collection with one computed from it, atomically across threads and processes.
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
  public func update(forKey key: String, _ transform: (Value?) throws -> Value) throws -> Value {
    try Update(type, forKey: storeKey(for: key), in: archives, indexes: indexes).run(transform)
  }

  /// Asynchronously replaces a value of the collection with one computed from it, atomically across threads and
  /// processes.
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
  public nonisolated(nonsending) func update(forKey key: String, _ transform: (Value?) throws -> Value) async throws
    -> Value
  { try await Update(type, forKey: storeKey(for: key), in: archives, indexes: indexes).runAwaiting(transform) }

  /// Removes a key from the collection. Removing an absent key is not an error.
  ///
  /// - Throws: A `conflict` error if `condition` does not hold, and the common and write errors listed under
  ///   ``Archives``.
  /// - Complexity: One commit.
  public func remove(forKey key: String, if condition: WriteCondition? = nil) throws {
    try archives.writing(Change(key: storeKey(for: key), data: nil), if: condition).run()
  }

  /// Asynchronously removes a key from the collection. Removing an absent key is not an error.
  ///
  /// - Throws: A `conflict` error if `condition` does not hold, and the common and write errors listed under
  ///   ``Archives``. Cancelling the task can throw `CancellationError`, in which case nothing was written.
  /// - Complexity: One commit.
  public nonisolated(nonsending) func remove(forKey key: String, if condition: WriteCondition? = nil) async throws {
    try await archives.writing(Change(key: storeKey(for: key), data: nil), if: condition).run()
  }

  /// Removes all values of the collection.
  ///
  /// This is one atomic commit, unless the disk is too full for that, in which case it takes several smaller ones.
  ///
  /// - Throws: The common and write errors listed under ``Archives``.
  /// - Complexity: Linear in the number of values, whose keys are all held in memory.
  public func removeAll() throws { try archives.removingAll(prefix: prefix).run() }

  /// Asynchronously removes all values of the collection.
  ///
  /// This is one atomic commit, unless the disk is too full for that, in which case it takes several smaller ones.
  ///
  /// - Throws: The common and write errors listed under ``Archives``. Cancelling the task can throw
  ///   `CancellationError`, and keeps the commits made so far.
  /// - Complexity: Linear in the number of values, whose keys are all held in memory.
  public nonisolated(nonsending) func removeAll() async throws { try await archives.removingAll(prefix: prefix).run() }

  /// Loads every value and saves those that now encode differently, so that their migrations need not run again.
  ///
  /// The work is done in short transactions while other writers go on. Values keep their deadlines.
  ///
  /// - Parameters:
  ///   - after: To resume after an interruption, the last key that `progress` got. Starting over with nil is safe too.
  ///   - progress: Called after each transaction, with the number of values examined so far and the last key.
  /// - Returns: The number of values that were saved again.
  /// - Throws: At the first value that cannot be loaded or saved, one of the common, decoding, encoding and write
  ///   errors listed under ``Archives``.
  /// - Complexity: Decodes and encodes every value of the collection, a few megabytes at a time.
  @discardableResult
  public func rewrite(after: String? = nil, progress: (_ count: Int, _ lastKey: String) -> Void = { _, _ in }) throws
    -> Int
  { try archives.store.operations.run(.maintenance) { try rewriteAll(after: after, progress: progress) } }

  /// Asynchronously loads every value and saves those that now encode differently, so that their migrations need not
  /// run again.
  ///
  /// The work is done in short transactions while other writers go on. Values keep their deadlines.
  ///
  /// The work runs on a background thread, and so does `progress`.
  ///
  /// - Parameters:
  ///   - after: To resume after an interruption, the last key that `progress` got. Starting over with nil is safe too.
  ///   - progress: Called after each transaction, with the number of values examined so far and the last key.
  /// - Returns: The number of values that were saved again.
  /// - Throws: At the first value that cannot be loaded or saved, one of the common, decoding, encoding and write
  ///   errors listed under ``Archives``. Cancelling the task can throw `CancellationError`, and keeps the commits made
  ///   so far.
  /// - Complexity: Decodes and encodes every value of the collection, a few megabytes at a time.
  @discardableResult
  public nonisolated(nonsending) func rewrite(
    after: String? = nil, progress: @escaping @Sendable (_ count: Int, _ lastKey: String) -> Void = { _, _ in }
  ) async throws -> Int {
    try await archives.store.call(.maintenance) { _ in try rewriteAll(after: after, progress: progress) }.run()
  }

  private func saving(_ value: Value, forKey key: String, expiresIn lifetime: Duration?, if condition: WriteCondition?)
    throws -> Call<Void, Void>
  {
    let deadline = archives.deadline(after: lifetime)
    let change = try archives.change(
      to: value, forKey: storeKey(for: key), indexes: indexes, deadline: deadline, given: condition)
    return archives.writing(change, if: condition)
  }

  private func rewriteAll(after: String?, progress: (Int, String) -> Void) throws -> Int {
    var cursor = Cursor(KeyScan(in: prefix, "", after))
    var doneCount = 0
    var changedCount = 0
    while try listMore(with: &cursor) {
      try StoreCall.checkCancellation()
      let (keys, changes) = try archives.runTransaction { transaction in
        let items = try transaction.withState { try cursor.read(in: $0) }
        let changes = try Caller.run { try items.entries().compactMap(migration) }
        for change in changes { try transaction.add(change) }
        return (items.map(\.key), changes)
      }
      cursor.advance(by: keys.count)
      doneCount += keys.count
      changedCount += changes.count
      if let last = keys.last { progress(doneCount, ownKey(last)) }
    }
    return changedCount
  }

  /// Lists more keys if the cursor needs them, and returns false at the end.
  ///
  /// This works on a copy of the cursor, since a listing from a store that turns out to have moved must be discarded.
  private func listMore(with cursor: inout Cursor) throws -> Bool {
    cursor = try archives.store.admitting { [cursor] engine in
      var listing = cursor
      _ = try engine.withLatest { try listing.hasMore(in: $0) }
      return listing
    }
    return !cursor.upcomingKeys.isEmpty
  }

  /// Returns the change that saves an entry in its current encoding, or nil if its bytes would stay the same.
  private func migration(of entry: StoredEntry) throws -> Change? {
    let archives = archives.keepingLeftovers()
    let value: Value = try archives.decode(type, from: entry.value.data, forKey: entry.key)
    var change = try archives.change(to: value, forKey: entry.key, indexes: indexes, deadline: .kept)
    change.isUpkeep = true
    return change.data == entry.value.data ? nil : change
  }
}
