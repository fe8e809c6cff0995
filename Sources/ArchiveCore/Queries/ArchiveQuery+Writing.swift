extension ArchiveQuery {
  /// Changes each record once, in short commits while other writers go on. Deadlines stay. Returns how many it has visited.
  ///
  /// A record that another writer changes meanwhile is checked again. `transform` then runs again for it, so it should
  /// have no side effects. `progress` gets the number done after each commit. If either throws, the earlier commits stay.
  @discardableResult
  public func updateAll(_ transform: @escaping (inout Value) throws -> Void, progress: (Int) throws -> Void = { _ in })
    throws -> Int
  { try updating(with: transform).run(progress: progress) }

  /// Removes the records, in short commits while other writers go on. Returns how many it has removed.
  ///
  /// A record that another writer changes meanwhile is checked again. `progress` gets the number done after each commit.
  /// If it throws, the earlier commits stay.
  @discardableResult
  public func removeAll(progress: (Int) throws -> Void = { _ in }) throws -> Int {
    try removing.run(progress: progress)
  }

  /// Short for `filter(isRemoved).removeAll()`. With it, a trailing predicate is never taken for `progress`.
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

// An extension of its own, since the linter takes the blocking and the `async` form of a call for ambiguous.
extension ArchiveQuery {
  /// Changes each record once, in short commits while other writers go on. Deadlines stay. Returns how many it has visited.
  ///
  /// A record that another writer changes meanwhile is checked again. `transform` then runs again for it, so it should
  /// have no side effects. `progress` gets the number done after each commit. If either throws, or the task is cancelled,
  /// the earlier commits stay. Both closures run on the calling task.
  @discardableResult
  public nonisolated(nonsending) func updateAll(
    _ transform: @escaping (inout Value) throws -> Void, progress: (Int) throws -> Void = { _ in }
  ) async throws -> Int { try await updating(with: transform).runAwaiting(progress: progress) }

  /// Removes the records, in short commits while other writers go on. Returns how many it has removed.
  ///
  /// A record that another writer changes meanwhile is checked again. `progress` gets the number done after each commit.
  /// If it throws, or the task is cancelled, the earlier commits stay.
  @discardableResult
  public nonisolated(nonsending) func removeAll(progress: (Int) throws -> Void = { _ in }) async throws -> Int {
    try await removing.runAwaiting(progress: progress)
  }

  /// Short for `filter(isRemoved).removeAll()`.
  @discardableResult
  public nonisolated(nonsending) func removeAll(where isRemoved: @escaping @Sendable (Value) throws -> Bool)
    async throws
    -> Int
  {
    try await filter(isRemoved).removeAll()
  }
}
