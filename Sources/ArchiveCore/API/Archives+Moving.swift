extension Archives {
  /// Takes this store to an empty one while programs go on using it, and then seals it.
  ///
  /// Programs that were opened with `next` go on at the destination, and lose no write. For all others, calls throw `moved`
  /// from the seal on. After an error or a kill, call it again to go on, or call `cancelMove(to:)`.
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

  /// Ends a move before its seal, and empties its destination. Returns false if there was nothing to cancel or to empty.
  ///
  /// This store goes back to ordinary use first. If the destination then fails or is not that of the move, the error says so.
  /// With nil, the destination is left as it is. For a move that has been sealed, this throws `moved`.
  @discardableResult
  public func cancelMove(to destination: Archives?) throws -> Bool { try cancellingMove(to: destination).run() }

  /// The same, on a storage thread.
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
  /// The store that a move starts from: the current one, unless this is the move that has sealed the first.
  fileprivate func source(ofMoveTo destination: Engine) throws -> Engine {
    try admitting { engine in
      guard follower.hasNext, let id = try follower.first.sealID() else { return engine }
      guard try !destination.isDestination(ofMoveWithID: id) else { return follower.first }
      // At the sealed store this throws, and so leads on to the next.
      try engine.checkIsInUse()
      return engine
    }
  }

  /// Lends one of this handle's engines, or a twin whose writes wait for the disk.
  ///
  /// A note that is cleared, or a seal, must not outlast a power cut that takes the copy away.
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
