extension Archives {
  /// Runs `body` once, on one state of the store. Writers go on meanwhile.
  public func snapshot<Result>(_ body: (ArchiveSnapshot) throws -> Result) throws -> Result {
    try store.operations.run(.snapshot) { try runSnapshot(body) }
  }

  /// Runs `body` once, on a storage thread and on one state of the store. Writers go on meanwhile.
  public nonisolated(nonsending) func snapshot<Result>(_ body: @escaping @Sendable (ArchiveSnapshot) throws -> Result)
    async throws -> Result
  {
    try await store.call(.snapshot) { _ in try runSnapshot(body) }.run()
  }

  /// Runs `body` as if nobody else used the store meanwhile, and commits its changes together. If it throws, none.
  ///
  /// `body` runs again if another writer has changed what it read, so it should have no side effects.
  @discardableResult
  public func transaction<Result>(_ body: (ArchiveTransaction) throws -> Result) throws -> Result {
    try store.operations.run(.transaction) { try runTransaction(body) }
  }

  /// The same, with `body` on a storage thread.
  @discardableResult
  public nonisolated(nonsending) func transaction<Result>(
    _ body: @escaping @Sendable (ArchiveTransaction) throws -> Result
  ) async throws -> Result {
    try await store.call(.transaction) { _ in try runTransaction(body) }.run()
  }

  private func runSnapshot<Result>(_ body: (ArchiveSnapshot) throws -> Result) throws -> Result {
    try store.admission.admitClosure {
      try store.records.require(.snapshots, for: "a snapshot")
      let (result, snapshot) = try store.records.withSnapshot { state in
        // A backend may put off choosing the state until it is first read.
        _ = try naming(nil) { try state.contains("-") }
        let snapshot = ArchiveSnapshot(state, of: self)
        return (try snapshot.lending { try body(snapshot) }, snapshot)
      }
      try snapshot.catchUp()
      return result
    }
  }

  private func runTransaction<Result>(_ body: (ArchiveTransaction) throws -> Result) throws -> Result {
    try store.admission.admitClosure {
      let contender = Contender(store)
      defer { contender.end() }
      var mayCatchUp = true
      while true {
        let run = try contender.reading { recorder in
          let transaction = ArchiveTransaction(over: recorder, of: self)
          return (try transaction.lending { try contender.run { try body(transaction) } }, transaction, recorder.reads)
        }
        if let (result, transaction, reads) = run {
          // Before the commit, so that its failure means that nothing was written.
          if !transaction.laggingIndexes.isEmpty, exchange(&mayCatchUp, with: false) {
            contender.end()
            try transaction.catchUp()
          }
          let commit = transaction.batch.commit
          if try commit.batch.changes.isEmpty || contender.commit(commit, reads: reads) { return result }
        }
        try contender.awaitNextRun()
      }
    }
  }
}
