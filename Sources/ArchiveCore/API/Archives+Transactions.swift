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
      try store.follower.run { engine in
        try engine.require(.snapshots, for: "a snapshot")
        let catchUp = IndexCatchUp(engine, interrupts: false)
        return try catchUp.afterwards {
          try engine.storage.withOneState { state in
            try naming(nil) { try engine.pin(state) }
            let snapshot = ArchiveSnapshot(engine.visible(state), of: self, catchUp: catchUp)
            // Whatever the closure throws must not make it run a second time.
            return Swift.Result { try snapshot.lending { try body(snapshot) } }
          }
        }
      }.get()
    }
  }

  func runTransaction<Result>(_ body: (ArchiveTransaction) throws -> Result) throws -> Result {
    try store.admission.admitClosure { try store.follower.run { try runTransaction(on: $0, body) } }
  }

  private func runTransaction<Result>(on engine: Engine, _ body: (ArchiveTransaction) throws -> Result) throws -> Result
  {
    let catchUp = IndexCatchUp(engine, interrupts: true)
    return try Retry(on: engine.storage, takesLock: true).run { retry in
      if retry.attempt > 1 { Meter.countRetry() }
      let run = try catchUp.afterwards {
        try engine.runTransaction(in: retry) { state in
          let transaction = ArchiveTransaction(state, of: self, catchUp: catchUp)
          return try transaction.lending { try body(transaction) }
        }
      }
      if run.write.changesAnything { try store.commit(run.write, to: engine, given: run.reads, under: retry.lock) }
      return run.result
    }
  }
}
