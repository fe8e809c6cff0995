extension ArchiveQuery {
  /// Visits each record in order, a few at a time. It is no snapshot: `body` may change the store.
  ///
  /// Each record still matches when it is visited, and one that `body` moves in the index does not come again.
  public func forEach(_ body: ((key: String, value: Value)) throws -> Void) throws {
    var walk = try QueryWalk(self)
    while !walk.isAtEnd {
      let hasChanged = watchCommits()
      walk.begin(try call(walk.nextStep).run(), hasChanged: hasChanged)
      while let record = walk.next() { try body(record) }
    }
  }

  /// Gives a closure that says whether this process has written to the store since now.
  fileprivate func watchCommits() -> () -> Bool {
    let runtime = collection.archives.store.runtime
    let commitCount = runtime.commitCount
    return { runtime.commitCount != commitCount }
  }
}

// An extension of its own, since the linter takes the blocking and the `async` form of a call for ambiguous.
extension ArchiveQuery {
  /// Visits each record in order, a few at a time. It is no snapshot: `body` may change the store.
  ///
  /// Each record still matches when it is visited, and one that `body` moves in the index does not come again.
  public nonisolated(nonsending) func forEach(_ body: ((key: String, value: Value)) throws -> Void) async throws {
    // Without this overload, a closure that never waits would select the blocking form.
    try await forEach { record async throws in try body(record) }
  }

  /// The same, with a body that may wait.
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

/// A cursor with the records of its current step. Those that are left after a change to the store are read again.
struct QueryWalk<Value> {
  typealias Progress = (cursor: QueryCursor, step: QueryCursor.Step)

  private let query: ArchiveQuery<Value>
  private var cursor: QueryCursor
  private var current: (step: QueryCursor.Step, hasChanged: () -> Bool)?
  private var visitedCount = 0

  init(_ query: ArchiveQuery<Value>) throws {
    self.query = query
    cursor = QueryCursor(try query.checked())
  }

  var isAtEnd: Bool { cursor.isAtEnd }

  /// Reads what ``begin(_:hasChanged:)`` takes. It changes nothing, so it can run again.
  var nextStep: @Sendable (QueryReader) throws -> Progress {
    { [cursor] reader in
      var cursor = cursor
      if cursor.needsListing { try cursor.list(with: reader) }
      return (cursor, try cursor.read(with: reader))
    }
  }

  mutating func begin(_ progress: Progress, hasChanged: @escaping () -> Bool) {
    cursor = progress.cursor
    current = (progress.step, hasChanged)
    visitedCount = 0
  }

  /// Nil once the step is over.
  mutating func next() -> (key: String, value: Value)? {
    guard let (step, hasChanged) = current else { return nil }
    // The first record is visited in any case, so that a busy writer cannot hold the walk up.
    if visitedCount > 0, hasChanged() {
      cursor.advance(pastFirst: visitedCount, of: step)
    } else if visitedCount == step.matches.count {
      cursor.advance(past: step)
    } else {
      let match = step.matches[visitedCount]
      visitedCount += 1
      query.collection.archives.store.engine.noteUse(of: match.key)
      return Decoded<Value>.value(in: match.model).map { (query.collection.ownKey(match.key), $0) }
    }
    current = nil
    return nil
  }
}
