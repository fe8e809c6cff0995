extension Archives {
  /// Takes this store to an empty one while programs go on using it, and then seals it.
  ///
  /// Programs that were opened with `next` go on at the destination, and lose no write. For all others, calls throw `moved`
  /// from the seal on. After an error or a kill, call it again to go on, or call ``cancelMove(to:)``.
  ///
  /// - Parameters:
  ///   - destination: The store to fill. It may have another backend and other layers.
  ///   - dryRun: Whether to check and count only, and write nothing.
  ///   - checksValues: Whether bytes that are no sound archive or property list stop the move.
  ///   - allowsPlaintext: Whether an encrypted store may go to one without encryption.
  ///   - progress: Is told after each step. If it throws, the move stops there.
  /// - Returns: The counts, and the other programs' files that stay in the source's folder.
  /// - Throws: Before the seal, if the destination does not suit, another move is under way, or a value cannot be carried.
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

  /// Ends a move before its seal, and empties its destination. Returns false if that store holds nothing of the move.
  ///
  /// This store goes back to ordinary use first, so that also works while the destination cannot be reached.
  /// After the seal it throws `moved`.
  @discardableResult
  public func cancelMove(to destination: Archives) throws -> Bool { try cancellingMove(to: destination).run() }

  /// The same, on a storage thread.
  @discardableResult
  public nonisolated(nonsending) func cancelMove(to destination: Archives) async throws -> Bool {
    try await cancellingMove(to: destination).run()
  }

  private func runMove(
    to destination: Archives, dryRun: Bool, checksValues: Bool, allowsPlaintext: Bool, progress: Move.Progress
  ) throws -> MoveReport {
    let limits = checksValues ? unarchiver.limits : nil
    return try reporting(to: progress) { progress in
      try withMove(to: destination) { move in
        try move.run(isDryRun: dryRun, checkingWithin: limits, allowsPlaintext: allowsPlaintext, progress: progress)
      }
    }
  }

  private func cancellingMove(to destination: Archives) -> Call<Bool, Bool> {
    store.call(.maintenance) { _ in try withMove(to: destination) { try $0.cancel() } }
  }

  private func withMove<Result>(to destination: Archives, _ body: (Move) throws -> Result) throws -> Result {
    try destination.store.withDurableEngine(destination.store.follower.first) { target in
      try store.withDurableEngine(store.follower.source(ofMoveTo: target)) { try body(Move(from: $0, to: target)) }
    }
  }
}

// An extension of its own, since the linter takes the blocking and the `async` form of a call for ambiguous.
extension Archives {
  /// The same, with `progress` on a storage thread. Cancelling the task stops the move, and does not undo it.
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
  /// Lends one of this handle's engines, or a twin whose writes wait for the disk.
  ///
  /// A note that is cleared, or a seal, must not outlast a power cut that takes the copy away.
  fileprivate func withDurableEngine<Result>(
    _ choose: @autoclosure () throws -> Engine, _ body: (Engine) throws -> Result
  )
    throws -> Result
  {
    try naming(nil) {
      try admission.admitClosure {
        let engine = try choose()
        guard !engine.options.isDurable, !(engine.layers.backend is MemoryStore), let opener else {
          return try body(engine)
        }
        let twin = try opener.openDurably(isNext: engine !== follower.first)
        twin.expiry.useClock(of: engine.expiry)
        let outcome = Swift.Result { try body(twin) }
        try twin.storage.store.close()
        return try outcome.get()
      }
    }
  }
}
