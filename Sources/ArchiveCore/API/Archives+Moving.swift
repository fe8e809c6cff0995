extension Archives {
  /// Moves this store's contents to an empty store, while programs go on using it.
  ///
  /// The move ends by *sealing* this store. From then on, programs that opened it with `next` continue at the
  /// destination without losing a write, and all other programs' calls throw `moved`. After an error or a crash, call
  /// this again to resume, or call `cancelMove(to:)`.
  ///
  /// - Parameters:
  ///   - destination: The store to fill. It may have a different backend and different layers.
  ///   - dryRun: Whether to only check and count, without writing anything.
  ///   - checksValues: Whether to stop at a value that is not a valid archive or property list.
  ///   - allowsPlaintext: Whether an encrypted store may move to one without encryption.
  ///   - progress: Called after each step. If it throws, the work stops and the error is rethrown.
  /// - Returns: The counts, and the other programs' files that stay behind in this store's folder.
  /// - Throws: A `configuration` error if the destination is not empty, is in memory, is a cache or is not the store
  ///   that `next` names; `unprotected` if it lacks this store's encryption; `unsupported` if either store cannot keep
  ///   reserved records; `conflict` if another move is under way; `moved` if this store has already moved elsewhere;
  ///   the error of a value that cannot be copied, such as `corrupt` or `limit`; and whatever `progress` throws. All of
  ///   these are thrown before this run seals the store. Either store can also throw the common and write errors listed
  ///   under ``Archives``.
  /// - Complexity: Copies every value and reads it back, and blocks the thread until it is done. Other writers usually
  ///   wait only for some milliseconds at the end.
  @discardableResult
  public func move(
    to destination: Archives, dryRun: Bool = false, checksValues: Bool = true, allowsPlaintext: Bool = false,
    progress: (TransferProgress) throws -> Void = { _ in }
  ) throws -> MoveReport {
    try store.operations.run(.maintenance) {
      try runMove(
        to: destination, dryRun: dryRun, checksValues: checksValues, allowsPlaintext: allowsPlaintext,
        progress: progress)
    }
  }

  /// Cancels an unfinished move of this store, and empties the move's destination.
  ///
  /// This store returns to ordinary use first, so it does so even if the destination then fails. The error's message
  /// then says that the move is cancelled. If `destination` is nil, the destination is left as it is.
  ///
  /// - Returns: False if there was nothing to cancel and nothing to empty.
  /// - Throws: A `moved` error if the destination has already taken over from this store, `configuration` if
  ///   `destination` is not the destination of the move, and the common and write errors listed under ``Archives``.
  /// - Complexity: Linear in what the move has copied so far.
  @discardableResult
  public func cancelMove(to destination: Archives?) throws -> Bool { try cancellingMove(to: destination).run() }

  /// Asynchronously cancels an unfinished move of this store, and empties the move's destination.
  ///
  /// This store returns to ordinary use first, so it does so even if the destination then fails. The error's message
  /// then says that the move is cancelled. If `destination` is nil, the destination is left as it is.
  ///
  /// - Returns: False if there was nothing to cancel and nothing to empty.
  /// - Throws: A `moved` error if the destination has already taken over from this store, `configuration` if
  ///   `destination` is not the destination of the move, and the common and write errors listed under ``Archives``.
  ///   Cancelling the task can throw `CancellationError`, and keeps the commits made so far.
  /// - Complexity: Linear in what the move has copied so far.
  @discardableResult
  public nonisolated(nonsending) func cancelMove(to destination: Archives?) async throws -> Bool {
    try await cancellingMove(to: destination).run()
  }

  private func runMove(
    to destination: Archives, dryRun: Bool, checksValues: Bool, allowsPlaintext: Bool, progress: ProgressHandler
  ) throws -> MoveReport {
    try reporting(to: progress) { progress in
      try destination.store.withDurableEngine(destination.store.follower.first) { target in
        let source = try store.source(ofMoveTo: target)
        return try store.withDurableEngine(source) { durableSource in
          try withEngine(source === store.follower.first ? store.opener?.openNext() : nil) { next in
            try Move(from: durableSource, to: target, next: next).run(
              isDryRun: dryRun, limits: unarchiver.limits, checksValues: checksValues, allowsPlaintext: allowsPlaintext,
              progress: progress)
          }
        }
      }
    }
  }

  private func cancellingMove(to destination: Archives?) -> Call<Bool, Bool> {
    store.call(.maintenance) { store in
      guard let other = destination?.store else {
        return try store.withDurableEngine(store.follower.engine) { try Cancellation(of: $0).run(emptying: nil) }
      }
      return try other.withDurableEngine(other.follower.first) { target in
        try store.withDurableEngine(store.source(ofMoveTo: target)) { try Cancellation(of: $0).run(emptying: target) }
      }
    }
  }
}

// This is a separate extension because the linter reports the blocking and `async` forms of a call as ambiguous
// overloads when they are declared together.
extension Archives {
  /// Asynchronously moves this store's contents to an empty store, while programs go on using it.
  ///
  /// The work runs on a background thread, and so does `progress`. Cancelling the task stops the move, but does not
  /// undo it.
  ///
  /// The move ends by *sealing* this store. From then on, programs that opened it with `next` continue at the
  /// destination without losing a write, and all other programs' calls throw `moved`. After an error or a crash, call
  /// this again to resume, or call `cancelMove(to:)`.
  ///
  /// - Parameters:
  ///   - destination: The store to fill. It may have a different backend and different layers.
  ///   - dryRun: Whether to only check and count, without writing anything.
  ///   - checksValues: Whether to stop at a value that is not a valid archive or property list.
  ///   - allowsPlaintext: Whether an encrypted store may move to one without encryption.
  ///   - progress: Called after each step. If it throws, the work stops and the error is rethrown.
  /// - Returns: The counts, and the other programs' files that stay behind in this store's folder.
  /// - Throws: `CancellationError` if cancellation stops the move, and the errors of the blocking form: chiefly
  ///   `configuration` for an unsuitable destination, and `conflict` if another move is under way.
  /// - Complexity: Copies every value and reads it back. Other writers usually wait only for some milliseconds at the
  ///   end.
  @discardableResult
  public nonisolated(nonsending) func move(
    to destination: Archives, dryRun: Bool = false, checksValues: Bool = true, allowsPlaintext: Bool = false,
    progress: @escaping @Sendable (TransferProgress) throws -> Void = { _ in }
  ) async throws -> MoveReport {
    try await store.call(.maintenance) { _ in
      try runMove(
        to: destination, dryRun: dryRun, checksValues: checksValues, allowsPlaintext: allowsPlaintext,
        progress: progress)
    }.run()
  }
}

extension StoreHandle {
  /// Returns the engine that a move to `destination` starts from. That is the handle's current engine, unless the call
  /// repeats the finished move of the handle's first store, in which case it is that first store's engine.
  fileprivate func source(ofMoveTo destination: Engine) throws -> Engine {
    try admitting { engine in
      guard follower.hasNext, let id = try follower.first.sealID() else { return engine }
      guard try !destination.isDestination(ofMoveWithID: id) else { return follower.first }
      // If `engine` is the store that has moved, this throws `moved`, which makes `admitting` run the closure again on
      // `next`.
      try engine.checkIsInUse()
      return engine
    }
  }

  /// Calls `body` with an engine whose commits are synced to disk. If `engine` has `durability=relaxed`, that is a
  /// second engine opened on the same store.
  ///
  /// Otherwise a power cut could lose copied values at the destination, while the source stays `sealed` or has already
  /// deleted the change-log entries for those keys.
  fileprivate func withDurableEngine<Result>(_ engine: Engine, _ body: (Engine) throws -> Result) throws -> Result {
    try naming(nil) {
      try admission.admitMaintenance {
        let needsTwin = !engine.options.isDurable && !(engine.layers.backend is MemoryStore)
        return try withEngine(needsTwin ? opener?.openDurably(isNext: engine !== follower.first) : nil) { twin in
          twin?.expiry.useClock(of: engine.expiry)
          return try body(twin ?? engine)
        }
      }
    }
  }
}
