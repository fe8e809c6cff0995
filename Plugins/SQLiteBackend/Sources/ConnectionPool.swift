#if SQLite
  import ArchiveBackendKit

  /// Gives each running call of ``SQLiteStore`` a connection of its own, and keeps up to 16 idle ones for reuse.
  ///
  /// Once it finds that the database's files have been removed, moved or replaced, it refuses all further calls.
  final class ConnectionPool: Sendable {
    private struct State {
      var idle: [OpenDatabase] = []
      var lentCount = 0
      /// The identities of the files that the newest connection opened.
      var footprint = Footprint()
      /// The database file that was in use when the locks were released, until a connection is opened again.
      var released = Footprint()
      /// The error that all calls throw, once the store has been closed or its files have been replaced.
      var refusal: ArchiveError?
    }

    private let file: DatabaseFile
    private let state = Monitor(State())
    private let placeCheck = Throttle()

    init(file: DatabaseFile) { self.file = file }

    func close() { refuse(with: .closedStore) }

    /// Closes the connections that no call is using. In WAL mode even those hold a shared lock on the database.
    func releaseLocks() {
      // Without a connection of ours, another program may rightly remove the log. So only the database must stay.
      state.withLock { $0.released = $0.footprint.only(file.path) }
      closeIdleConnections()
    }

    private func closeIdleConnections() {
      // Closing a connection can take long, so it happens outside the pool's lock.
      let idle = state.withLock { exchange(&$0.idle, with: []) }
      withExtendedLifetime(idle) {}
    }

    /// Runs `body` with a connection, and then rolls back any open transaction. Returns nil if nothing was ever saved.
    ///
    /// An immutable connection reads without locks, so a concurrent write invalidates its results. In that case `body`
    /// runs again if `mayRepeat` is set, and otherwise this throws `conflict`.
    @inline(__always)
    func lend<Result>(forWriting: Bool = false, mayRepeat: Bool = false, _ body: (OpenDatabase) throws -> Result) throws
      -> Result?
    {
      while true {
        guard let database = try take(forWriting: forWriting) else { return nil }
        state.withLock { $0.lentCount += 1 }
        defer { state.withLock { $0.lentCount -= 1 } }
        let outcome = Swift.Result { try body(database) }
        guard try !database.isOutdated else {
          if mayRepeat { continue }
          throw ArchiveError(.conflict, "\(file.path) changed while it was read without locks", remedy: "Try again.")
        }
        if case .failure(let error as ArchiveError) = outcome {
          // Report replaced files as such. A file that is being replaced looks damaged, and a removed folder looks like
          // a failing disk.
          if error.kind == .corrupt || error.kind == .storage { try checkIsInPlace(database) }
          // Drop the connection instead of reusing it: one that could not open a file for writing stays read-only.
          if error.kind == .storage && !error.isBusy || error.kind == .outcomeUnknown { throw error }
        }
        giveBack(database)
        return try outcome.get()
      }
    }

    /// Throws if the files that `database` opened are no longer those at the store's path.
    ///
    /// All later calls then throw too, since the store would otherwise silently continue with different contents.
    func checkIsInPlace(_ database: OpenDatabase) throws {
      if try !database.isInPlace || file.isRelinked { throw refuseAsDisplaced() }
    }

    private func refuseAsDisplaced() -> ArchiveError {
      refuse(with: .displaced(file.path))
      return .displaced(file.path)
    }

    private func take(forWriting: Bool) throws -> OpenDatabase? {
      while let database = try takeIdle() {
        if database.isImmutable {
          if try !forWriting && !database.isOutdated { return database }
          continue
        }
        // Readers check at most once a millisecond. Writers always check, but only once they hold the lock.
        if !forWriting { try placeCheck.check { try checkIsInPlace(database) } }
        return database
      }
      // A new connection must open the same files as the connections that are in use, or were released.
      let inUse = state.withLock { $0.lentCount > 0 ? $0.footprint : $0.released }
      guard try inUse.isInPlace else { throw refuseAsDisplaced() }
      let database = try file.open(forWriting: forWriting)
      state.withLock { state in
        state.footprint = database?.footprint ?? Footprint()
        state.released = Footprint()
      }
      return database
    }

    private func takeIdle() throws -> OpenDatabase? {
      try state.withLock { state in
        if let refusal = state.refusal { throw refusal }
        return state.idle.popLast()
      }
    }

    /// Returns a connection to the pool. If its transaction cannot be rolled back, the connection is closed instead,
    /// which ends the transaction.
    private func giveBack(_ database: OpenDatabase) {
      let didRollBack = database.table.rollBack()
      guard didRollBack else { return }
      state.withLock { if $0.refusal == nil, $0.idle.count < 16 { $0.idle.append(database) } }
    }

    private func refuse(with refusal: ArchiveError) {
      state.withLock { state in
        if state.refusal?.kind != .closed { state.refusal = refusal }
      }
      closeIdleConnections()
    }
  }
#endif
