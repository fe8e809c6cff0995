extension ArchiveQuery {
  /// Changes each matching record once, in short commits while other writers go on.
  ///
  /// The records keep their deadlines. If another writer changes a record meanwhile, it is checked against the query
  /// again and `transform` runs again for it, so `transform` should have no side effects.
  ///
  /// - Parameters:
  ///   - transform: Changes one record in place.
  ///   - progress: Called after each commit, with the number of records visited so far.
  /// - Returns: The number of records visited, whether or not `transform` changed them.
  /// - Throws: Whatever either closure throws, the errors listed under ``ArchiveQuery``, and the encoding and write
  ///   errors listed under ``Archives``. The call is not atomic, so an error does not undo earlier commits.
  /// - Complexity: Decodes and encodes every matching record, in commits of at most 1,000 records.
  @discardableResult
  public func updateAll(_ transform: @escaping (inout Value) throws -> Void, progress: (Int) throws -> Void = { _ in })
    throws -> Int
  { try updating(with: transform).run(progress: progress) }

  /// Removes the matching records, in short commits while other writers go on.
  ///
  /// If another writer changes a record meanwhile, it is checked against the query again.
  ///
  /// - Parameter progress: Called after each commit, with the number of records removed so far.
  /// - Returns: The number of records removed.
  /// - Throws: Whatever `progress` throws, the errors listed under ``ArchiveQuery``, and the write errors listed under
  ///   ``Archives``. The call is not atomic, so an error does not undo earlier commits.
  /// - Complexity: Decodes every matching record, and removes at most 1,000 in each commit.
  @discardableResult
  public func removeAll(progress: (Int) throws -> Void = { _ in }) throws -> Int {
    try removing.run(progress: progress)
  }

  /// Removes the matching records for which `isRemoved` returns true, and returns how many it removed.
  ///
  /// This is shorthand for `filter(isRemoved).removeAll()`. It also keeps a trailing predicate from being taken for
  /// `progress`.
  ///
  /// - Throws: Whatever `isRemoved` throws, and the errors of `removeAll(progress:)`.
  /// - Complexity: Decodes every matching record, and removes at most 1,000 in each commit.
  @discardableResult
  public func removeAll(where isRemoved: @escaping @Sendable (Value) throws -> Bool) throws -> Int {
    try filter(isRemoved).removeAll()
  }

  private var removing: BulkChange<Value> { BulkChange(self) { Change(key: $0.key, data: nil) } }

  private func updating(with transform: @escaping (inout Value) throws -> Void) -> BulkChange<Value> {
    let query = keepingLeftovers(in: LeftoverLog())
    return BulkChange(query) { [collection = query.collection] match in
      guard var value = Decoded<Value>.value(in: match.model) else { return nil }
      try transform(&value)
      return try collection.archives.change(to: value, forKey: match.key, indexes: collection.indexes, deadline: .kept)
    }
  }
}

// This is a separate extension because the linter reports the blocking and `async` forms of a call as ambiguous
// overloads when they are declared together.
extension ArchiveQuery {
  /// Asynchronously changes each matching record once, in short commits while other writers go on.
  ///
  /// The records keep their deadlines. If another writer changes a record meanwhile, it is checked against the query
  /// again and `transform` runs again for it, so `transform` should have no side effects.
  ///
  /// Both closures run on the calling task.
  ///
  /// - Parameters:
  ///   - transform: Changes one record in place.
  ///   - progress: Called after each commit, with the number of records visited so far.
  /// - Returns: The number of records visited, whether or not `transform` changed them.
  /// - Throws: Whatever either closure throws, the errors listed under ``ArchiveQuery``, and the encoding and write
  ///   errors listed under ``Archives``. The call is not atomic, so an error does not undo earlier commits. Cancelling
  ///   the task can throw `CancellationError`, and keeps the commits made so far.
  /// - Complexity: Decodes and encodes every matching record, in commits of at most 1,000 records.
  @discardableResult
  public nonisolated(nonsending) func updateAll(
    _ transform: @escaping (inout Value) throws -> Void, progress: (Int) throws -> Void = { _ in }
  ) async throws -> Int { try await updating(with: transform).runAwaiting(progress: progress) }

  /// Asynchronously removes the matching records, in short commits while other writers go on.
  ///
  /// If another writer changes a record meanwhile, it is checked against the query again.
  ///
  /// - Parameter progress: Called after each commit, with the number of records removed so far.
  /// - Returns: The number of records removed.
  /// - Throws: Whatever `progress` throws, the errors listed under ``ArchiveQuery``, and the write errors listed under
  ///   ``Archives``. The call is not atomic, so an error does not undo earlier commits. Cancelling the task can throw
  ///   `CancellationError`, and keeps the commits made so far.
  /// - Complexity: Decodes every matching record, and removes at most 1,000 in each commit.
  @discardableResult
  public nonisolated(nonsending) func removeAll(progress: (Int) throws -> Void = { _ in }) async throws -> Int {
    try await removing.runAwaiting(progress: progress)
  }

  /// Asynchronously removes the matching records for which `isRemoved` returns true, and returns how many it removed.
  ///
  /// This is shorthand for `filter(isRemoved).removeAll()`. It also keeps a trailing predicate from being taken for
  /// `progress`.
  ///
  /// - Throws: Whatever `isRemoved` throws, and the errors of `removeAll(progress:)`. Cancelling the task can throw
  ///   `CancellationError`, and keeps the commits made so far.
  /// - Complexity: Decodes every matching record, and removes at most 1,000 in each commit.
  @discardableResult
  public nonisolated(nonsending) func removeAll(where isRemoved: @escaping @Sendable (Value) throws -> Bool)
    async throws
    -> Int
  {
    try await filter(isRemoved).removeAll()
  }
}
