/// Runs a query's `updateAll` or `removeAll`.
///
/// Each step either lists a page of matching keys, or runs a transaction that loads the values of a few of those keys,
/// checks that they still match, and changes them.
///
/// `@unchecked Sendable` is safe because `change` runs only on the caller, and the steps, which use the other
/// properties, run one at a time.
final class BulkChange<Value>: @unchecked Sendable {
  private let query: ArchiveQuery<Value>
  private let change: (QueryMatch) throws -> Change?
  /// The position in the query's results, or nil before the first step.
  private var cursor: QueryCursor?
  private var doneCount = 0
  /// Maps each key to the change that has been computed for it but not committed. With these changes, a retry after a
  /// conflict decodes and transforms only the values that another writer has changed.
  private var pending: [String: (match: QueryMatch, change: Change?)] = [:]
  private let evaluations = EvaluationCache()

  init(_ query: ArchiveQuery<Value>, change: @escaping (QueryMatch) throws -> Change?) {
    self.query = query
    self.change = change
  }

  func run(progress: (Int) throws -> Void) throws -> Int {
    try store.operations.run(.update) {
      while cursor?.isAtEnd != true {
        let hasVisitedRecords = try step.runAsStep()
        if hasVisitedRecords { try progress(doneCount) }
      }
      return doneCount
    }
  }

  nonisolated(nonsending) func runAwaiting(progress: (Int) throws -> Void) async throws -> Int {
    try await store.operations.run(.update) { meter in
      while cursor?.isAtEnd != true {
        let hasVisitedRecords = try await step.runAsStep(meter: meter)
        if hasVisitedRecords { try progress(doneCount) }
      }
      return doneCount
    }
  }

  private var store: StoreHandle { query.store }

  /// The call that makes the next step. Its result is whether the step visited any value.
  private var step: Call<Bool, Bool> {
    store.call(.update) { [self] store in
      try store.follower.engine.checkWritable()
      if let cursor, !cursor.needsListing { return try commitNextRecords(of: cursor) }
      try listNextKeys()
      return false
    }
  }

  /// Lists the next page of keys outside any transaction, so that values which other writers add cause no conflict.
  private func listNextKeys() throws {
    pending = [:]
    cursor = try query.call { [query, cursor] reader in
      var listing = try cursor ?? QueryCursor(inKeyOrder: query.checked(), with: reader)
      if listing.needsListing { try listing.list(with: reader) }
      return listing
    }.runAsStep()
  }

  private func commitNextRecords(of start: QueryCursor) throws -> Bool {
    var cursor = start
    var isRetry = false
    let step = try query.collection.archives.runTransaction { transaction in
      // A smaller transaction is less likely to conflict with other writers again.
      if isRetry { cursor.slowDown() }
      isRetry = true
      let step = try transaction.withReader { reader in
        reader.cache = evaluations
        return try cursor.read(with: reader)
      }
      let unknown = step.matches.filter { pending[$0.key]?.match !== $0 }
      if !unknown.isEmpty {
        try Caller.run { [self] in
          for match in unknown { pending[match.key] = (match, try change(match)) }
        }
      }
      for (match, data) in zip(step.matches, step.data) {
        guard let change = pending[match.key]?.change, change.data != data else { continue }
        try transaction.add(change)
      }
      return step
    }
    for match in step.matches { pending[match.key] = nil }
    evaluations.removeAll { pending[$0] == nil }
    query.collection.archives.leftovers?.forgetAll { pending[$0] == nil }
    cursor.advance(past: step)
    self.cursor = cursor
    doneCount += step.matches.count
    return !step.matches.isEmpty
  }
}
