extension ArchiveQuery {
  /// Changes each record once, in short commits while other writers go on. Deadlines stay. Returns how many it has visited.
  ///
  /// A record that another writer changes meanwhile is checked again. `transform` then runs again for it, so it should
  /// have no side effects. `progress` gets the number done after each commit. If either throws, the earlier commits stay.
  @discardableResult
  public func updateAll(progress: (Int) throws -> Void = { _ in }, _ transform: @escaping (inout Value) throws -> Void)
    throws -> Int
  { try BulkChange(self, change: updating(with: transform)).run(progress: progress) }

  /// Changes each record once, in short commits while other writers go on. Deadlines stay. Returns how many it has visited.
  ///
  /// A record that another writer changes meanwhile is checked again. `transform` then runs again for it, so it should
  /// have no side effects. `progress` gets the number done after each commit. If either throws, or the task is cancelled,
  /// the earlier commits stay. Both closures run on the calling task.
  @discardableResult
  public nonisolated(nonsending) func updateAll(
    progress: (Int) throws -> Void = { _ in }, _ transform: @escaping (inout Value) throws -> Void
  ) async throws -> Int {
    try await BulkChange(self, change: updating(with: transform)).runAwaiting(progress: progress)
  }

  /// Removes the records, in short commits while other writers go on. Returns how many it has removed.
  ///
  /// A record that another writer changes meanwhile is checked again. `progress` gets the number done after each commit.
  /// If it throws, the earlier commits stay.
  @discardableResult
  public func removeAll(progress: (Int) throws -> Void = { _ in }) throws -> Int {
    try BulkChange(self) { Change(key: $0.key, data: nil) }.run(progress: progress)
  }

  /// Removes the records, in short commits while other writers go on. Returns how many it has removed.
  ///
  /// A record that another writer changes meanwhile is checked again. `progress` gets the number done after each commit.
  /// If it throws, or the task is cancelled, the earlier commits stay.
  @discardableResult
  public nonisolated(nonsending) func removeAll(progress: (Int) throws -> Void = { _ in }) async throws -> Int {
    try await BulkChange(self) { Change(key: $0.key, data: nil) }.runAwaiting(progress: progress)
  }

  private func updating(with transform: @escaping (inout Value) throws -> Void) -> (QueryMatch) throws -> Change? {
    { match in
      guard var value = Decoded<Value>.value(in: match.model) else { return nil }
      try transform(&value)
      return try collection.archives.change(to: value, forKey: match.key, indexes: collection.indexes, deadline: .kept)
    }
  }
}

/// Applies a change to each record of a query. Each step is a transaction that loads a few records and checks them again.
///
/// `@unchecked Sendable` is safe because `change` only runs on the caller, and one step at a time uses the rest.
private final class BulkChange<Value>: @unchecked Sendable {
  private let query: ArchiveQuery<Value>
  private let change: (QueryMatch) throws -> Change?
  private var cursor: QueryCursor
  private var doneCount = 0

  init(_ query: ArchiveQuery<Value>, change: @escaping (QueryMatch) throws -> Change?) throws {
    self.query = query
    self.change = change
    cursor = QueryCursor(try query.checked(), inKeyOrder: true)
  }

  func run(progress: (Int) throws -> Void) throws -> Int {
    try store.operations.run(.update) {
      while !cursor.isAtEnd {
        if try step.runAsStep() { try progress(doneCount) }
      }
      return doneCount
    }
  }

  nonisolated(nonsending) func runAwaiting(progress: (Int) throws -> Void) async throws -> Int {
    try await store.operations.run(.update) { meter in
      while !cursor.isAtEnd {
        if try await step.runAsStep(meter: meter) { try progress(doneCount) }
      }
      return doneCount
    }
  }

  private var store: StoreHandle { query.collection.archives.store }

  /// Gives whether it has visited any record.
  private var step: Call<Bool, Bool> {
    store.call(.update) { [self] store in
      try store.engine.checkWritable()
      guard cursor.needsListing else { return try commitNextRecords() }
      // The listing is no part of a transaction, so that other writers' new records are no conflict.
      cursor = try query.call { [cursor] reader in
        var listed = cursor
        try listed.list(with: reader)
        return listed
      }.runAsStep()
      return false
    }
  }

  private func commitNextRecords() throws -> Bool {
    // After a conflict, only the records that have changed are decoded and transformed again.
    let evaluations = EvaluationCache()
    var changesByModel: [ObjectIdentifier: (model: AnyObject, change: Change?)] = [:]
    let step = try query.collection.archives.runTransaction { transaction in
      let step = try transaction.withReader { reader in
        reader.cache = evaluations
        return try cursor.read(with: reader)
      }
      let changes: [Change] = try Caller.run { [change] in
        try zip(step.matches, step.data).compactMap { match, data in
          guard let model = match.model else { return nil }
          let known = try changesByModel[ObjectIdentifier(model)] ?? (model, change(match))
          changesByModel[ObjectIdentifier(model)] = known
          return known.change?.data == data ? nil : known.change
        }
      }
      for change in changes { try transaction.add(change) }
      return step
    }
    cursor.advance(past: step)
    doneCount += step.matches.count
    return !step.matches.isEmpty
  }
}
