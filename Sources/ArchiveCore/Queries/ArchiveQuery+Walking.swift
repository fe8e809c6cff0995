extension ArchiveQuery {
  /// Calls `body` with each matching record, in order.
  ///
  /// The walk is not a snapshot: `body` may change the store. If `body` moves the current record within the index, that
  /// record is not visited again. Any other record that moves meanwhile may be visited twice or not at all, as between
  /// two pages. To visit each record exactly once, use the `forEach` of a snapshot or a transaction.
  ///
  /// - Throws: Whatever `body` throws, and the errors listed under ``ArchiveQuery``.
  /// - Complexity: Reads and decodes every matching record, a few megabytes at a time.
  public func forEach(_ body: ((key: String, value: Value)) throws -> Void) throws {
    var walk = try QueryWalk(self)
    while !walk.isAtEnd {
      let hasChanged = watchCommits()
      walk.begin(try call(walk.nextStep).run(), hasChanged: hasChanged)
      while let record = walk.next() { try body(record) }
    }
  }

  /// Returns a closure that tells whether this process has committed to any store since this call.
  fileprivate func watchCommits() -> () -> Bool {
    let runtime = store.runtime
    let commitCount = runtime.commitCount
    return { runtime.commitCount != commitCount }
  }
}

// This is a separate extension because the linter reports the blocking and `async` forms of a call as ambiguous
// overloads when they are declared together.
extension ArchiveQuery {
  /// Asynchronously calls `body` with each matching record, in order.
  ///
  /// The walk is not a snapshot: `body` may change the store. If `body` moves the current record within the index, that
  /// record is not visited again. Any other record that moves meanwhile may be visited twice or not at all, as between
  /// two pages. To visit each record exactly once, use the `forEach` of a snapshot or a transaction.
  ///
  /// - Throws: Whatever `body` throws, and the errors listed under ``ArchiveQuery``. Cancelling the task can throw
  ///   `CancellationError`.
  /// - Complexity: Reads and decodes every matching record, a few megabytes at a time.
  public nonisolated(nonsending) func forEach(_ body: ((key: String, value: Value)) throws -> Void) async throws {
    // Without this overload, a closure that never suspends would select the blocking form.
    try await forEach { record async throws in try body(record) }
  }

  /// Calls an `async` closure with each matching record in order, awaiting each call.
  ///
  /// The walk is not a snapshot: `body` may change the store. If `body` moves the current record within the index, that
  /// record is not visited again. Any other record that moves meanwhile may be visited twice or not at all, as between
  /// two pages. To visit each record exactly once, use the `forEach` of a snapshot or a transaction.
  ///
  /// - Throws: Whatever `body` throws, and the errors listed under ``ArchiveQuery``. Cancelling the task can throw
  ///   `CancellationError`.
  /// - Complexity: Reads and decodes every matching record, a few megabytes at a time.
  public nonisolated(nonsending) func forEach(
    _ body: nonisolated(nonsending) ((key: String, value: Value)) async throws -> Void
  ) async throws {
    var walk = try QueryWalk(self)
    while !walk.isAtEnd {
      let hasChanged = watchCommits()
      walk.begin(try await call(walk.nextStep).run(), hasChanged: hasChanged)
      while let record = walk.next() { try await body(record) }
    }
  }
}
