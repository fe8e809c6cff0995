extension ArchiveQuery {
  /// Visits each record in order, a few at a time. It is no snapshot: `body` may change the store.
  ///
  /// The record that `body` is visiting does not come again if `body` moves it in the index. Any other that moves meanwhile
  /// can come twice or not at all, as between two pages. In a snapshot or a transaction, each comes once.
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
    let runtime = store.runtime
    let commitCount = runtime.commitCount
    return { runtime.commitCount != commitCount }
  }
}

// An extension of its own, since the linter takes the blocking and the `async` form of a call for ambiguous.
extension ArchiveQuery {
  /// Visits each record in order, a few at a time. It is no snapshot: `body` may change the store.
  ///
  /// The record that `body` is visiting does not come again if `body` moves it in the index. Any other that moves meanwhile
  /// can come twice or not at all, as between two pages. In a snapshot or a transaction, each comes once.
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
