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
    let engine = store.engine
    return try store.admission.admitClosure {
      try engine.require(.snapshots, for: "a snapshot")
      let catchUp = IndexCatchUp(engine, interrupts: false)
      return try catchUp.afterwards {
        try engine.storage.withOneState { state in
          // A backend may put off choosing the state until it is first read.
          _ = try naming(nil) { try state.contains("-") }
          let snapshot = ArchiveSnapshot(engine.visible(state), of: self, catchUp: catchUp)
          return try snapshot.lending { try body(snapshot) }
        }
      }
    }
  }

  func runTransaction<Result>(_ body: (ArchiveTransaction) throws -> Result) throws -> Result {
    let engine = store.engine
    return try store.admission.admitClosure {
      let catchUp = IndexCatchUp(engine, interrupts: true)
      return try Retry(on: engine.storage, takesLock: true).run { retry in
        if retry.attempt > 1 { Meter.countRetry() }
        let run = try catchUp.afterwards {
          try engine.runTransaction(in: retry) { state in
            let transaction = ArchiveTransaction(state, of: self, catchUp: catchUp)
            return try transaction.lending { try body(transaction) }
          }
        }
        if run.write.changesAnything { try store.commit(run.write, given: run.reads, under: retry.lock) }
        return run.result
      }
    }
  }
}
