/// Applies a change to each record of a query. Each step is a transaction that loads a few records and checks them again.
///
/// `@unchecked Sendable` is safe because `change` only runs on the caller, and one step at a time uses the rest.
final class BulkChange<Value>: @unchecked Sendable {
  private let query: ArchiveQuery<Value>
  private let change: (QueryMatch) throws -> Change?
  /// Nil before the first step.
  private var cursor: QueryCursor?
  private var doneCount = 0
  /// What is not committed yet. After a conflict, only the records that have changed are decoded and transformed again.
  private var pending: [String: (match: QueryMatch, change: Change?)] = [:]
  private let evaluations = EvaluationCache()

  init(_ query: ArchiveQuery<Value>, change: @escaping (QueryMatch) throws -> Change?) {
    self.query = query
    self.change = change
  }

  func run(progress: (Int) throws -> Void) throws -> Int {
    try store.operations.run(.update) {
      while cursor?.isAtEnd != true {
        if try step.runAsStep() { try progress(doneCount) }
      }
      return doneCount
    }
  }

  nonisolated(nonsending) func runAwaiting(progress: (Int) throws -> Void) async throws -> Int {
    try await store.operations.run(.update) { meter in
      while cursor?.isAtEnd != true {
        if try await step.runAsStep(meter: meter) { try progress(doneCount) }
      }
      return doneCount
    }
  }

  private var store: StoreHandle { query.store }

  /// Gives whether it has visited any record.
  private var step: Call<Bool, Bool> {
    store.call(.update) { [self] store in
      try store.follower.engine.checkWritable()
      if let cursor, !cursor.needsListing { return try commitNextRecords(of: cursor) }
      try listNextKeys()
      return false
    }
  }

  /// The listing is no part of a transaction, so that other writers' new records are no conflict.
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
      // Fewer records meet fewer other writers.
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
