import StoreSupport

extension ArchiveCollection {
  /// Saves a value. With a `lifetime`, it is absent for every reader once that has passed.
  public func save(
    _ value: Value, forKey key: String, expiresIn lifetime: Duration? = nil, if condition: WriteCondition? = nil
  ) throws { try saving(value, forKey: key, expiresIn: lifetime, if: condition).run() }

  /// Saves a value. With a `lifetime`, it is absent for every reader once that has passed.
  public nonisolated(nonsending) func save(
    _ value: Value, forKey key: String, expiresIn lifetime: Duration? = nil, if condition: WriteCondition? = nil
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
    try archives.writing(Change(key: storeKey(for: key), data: nil), if: condition).run()
  }

  /// Removes a key, if it is there.
  public nonisolated(nonsending) func remove(forKey key: String, if condition: WriteCondition? = nil) async throws {
    try await archives.writing(Change(key: storeKey(for: key), data: nil), if: condition).run()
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

  /// False at the end. The cursor moves only if the listing counts, which it does not at a store that has moved.
  private func listMore(with cursor: inout Cursor) throws -> Bool {
    cursor = try archives.store.admitting { [cursor] engine in
      var listing = cursor
      _ = try engine.withLatest { try listing.hasMore(in: $0) }
      return listing
    }
    return !cursor.upcomingKeys.isEmpty
  }

  /// Nil if loading and saving leaves the bytes as they are.
  private func migration(of entry: StoredEntry) throws -> Change? {
    let archives = archives.keepingLeftovers()
    let value: Value = try archives.decode(type, from: entry.value.data, forKey: entry.key)
    var change = try archives.change(to: value, forKey: entry.key, indexes: indexes, deadline: .kept)
    change.isUpkeep = true
    return change.data == entry.value.data ? nil : change
  }
}
