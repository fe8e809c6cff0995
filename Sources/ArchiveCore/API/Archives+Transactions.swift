extension Archives {
  /// Calls `body` once with a snapshot, so that all its reads see the same state of the store.
  ///
  /// Writers go on meanwhile, so the backend has to keep the old state until `body` returns.
  ///
  /// - Throws: Whatever `body` throws, `unsupported` if the store has no snapshots, and the common errors listed under
  ///   ``Archives``.
  /// - Complexity: That of the reads in `body`. If a query in it found an index out of date, that index is built before
  ///   the call returns.
  public func snapshot<Result>(_ body: (ArchiveSnapshot) throws -> Result) throws -> Result {
    try store.operations.run(.snapshot) { try runSnapshot(body) }
  }

  /// Asynchronously calls `body` once with a snapshot, so that all its reads see the same state of the store.
  ///
  /// Writers go on meanwhile, so the backend has to keep the old state until `body` returns.
  ///
  /// `body` runs on a background thread, and so does all decoding for it.
  ///
  /// - Throws: Whatever `body` throws, `unsupported` if the store has no snapshots, and the common errors listed under
  ///   ``Archives``. Cancelling the task can throw `CancellationError`.
  /// - Complexity: That of the reads in `body`. If a query in it found an index out of date, that index is built before
  ///   the call returns.
  public nonisolated(nonsending) func snapshot<Result>(_ body: @escaping @Sendable (ArchiveSnapshot) throws -> Result)
    async throws -> Result
  {
    try await store.call(.snapshot) { _ in try runSnapshot(body) }.run()
  }

  /// Runs `body` as a serialisable transaction, and commits all its changes together.
  ///
  /// The outcome is as if nobody else had used the store meanwhile. `body` runs again if another writer has changed
  /// what it read, or an index had to be built for it, so it should have no side effects. After a few such conflicts,
  /// other writers are locked out, if the store allows that, so that the transaction gets through.
  ///
  /// - Throws: Whatever `body` throws, in which case nothing is written; `conflict` if a unique index already has a
  ///   saved value, or if the reads are invalidated in every attempt; `unsupported` if `body` lists keys and writes, on
  ///   a store without exclusive writes; and the common and write errors listed under ``Archives``.
  /// - Complexity: The reads in `body` for each attempt, and one commit if it changes anything. The changes are held in
  ///   memory until then.
  @discardableResult
  public func transaction<Result>(_ body: (ArchiveTransaction) throws -> Result) throws -> Result {
    try store.operations.run(.transaction) { try runTransaction(body) }
  }

  /// Asynchronously runs `body` as a serialisable transaction, and commits all its changes together.
  ///
  /// The outcome is as if nobody else had used the store meanwhile. `body` runs again if another writer has changed
  /// what it read, or an index had to be built for it, so it should have no side effects. After a few such conflicts,
  /// other writers are locked out, if the store allows that, so that the transaction gets through.
  ///
  /// `body` runs on a background thread, and so do all encoding and decoding for it.
  ///
  /// - Throws: Whatever `body` throws, in which case nothing is written; `conflict` if a unique index already has a
  ///   saved value, or if the reads are invalidated in every attempt; `unsupported` if `body` lists keys and writes, on
  ///   a store without exclusive writes; and the common and write errors listed under ``Archives``. Cancelling the task
  ///   can throw `CancellationError`, in which case nothing was written.
  /// - Complexity: The reads in `body` for each attempt, and one commit if it changes anything. The changes are held in
  ///   memory until then.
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
            // Return the closure's error as a value. If it were thrown, a `moved` error would make `follower.run` call
            // the closure a second time.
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
