#if SQLite
  import ArchiveBackendKit

  /// Lends each running call a connection of its own, for as long as the database's files are those that it opened.
  final class ConnectionPool: Sendable {
    private struct State {
      var idle: [OpenDatabase] = []
      var lentCount = 0
      /// The files of the connection that was opened last.
      var footprint = Footprint()
      /// Why the store cannot be used any more.
      var refusal: ArchiveError?
    }

    private let file: DatabaseFile
    private let state = Monitor(State())
    private let placeCheck = Throttle()

    init(file: DatabaseFile) { self.file = file }

    func close() { refuse(with: .closedStore) }

    /// Closes the connections that no call is using. In WAL mode even those hold a shared lock on the database.
    func closeIdleConnections() {
      // Closing a connection can take long, so it happens outside the pool's lock.
      let idle = state.withLock { exchange(&$0.idle, with: []) }
      withExtendedLifetime(idle) {}
    }

    /// Nil if nothing was ever saved. With `mayRepeat`, `body` runs again if a write has spoilt reads without locks.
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
          // A file that is being replaced looks damaged, and a folder that is gone looks like a failing disk.
          if error.kind == .corrupt || error.kind == .storage { try checkIsInPlace(database) }
          // A connection that could not open a file for writing stays read-only.
          if error.kind == .storage && !error.isBusy || error.kind == .outcomeUnknown { throw error }
        }
        giveBack(database)
        return try outcome.get()
      }
    }

    /// Once this has thrown, so does every later call: the store would otherwise go on with other contents.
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
        // A writer looks once it has the lock.
        if !forWriting { try placeCheck.check { try checkIsInPlace(database) } }
        return database
      }
      // A new connection must not open other files than those in use.
      let inUse = state.withLock { $0.lentCount > 0 ? $0.footprint : Footprint() }
      guard try inUse.isInPlace else { throw refuseAsDisplaced() }
      let database = try file.open(forWriting: forWriting)
      state.withLock { $0.footprint = database?.footprint ?? Footprint() }
      return database
    }

    private func takeIdle() throws -> OpenDatabase? {
      try state.withLock { state in
        if let refusal = state.refusal { throw refusal }
        return state.idle.popLast()
      }
    }

    /// A connection whose transaction cannot be ended is closed, which ends it.
    private func giveBack(_ database: OpenDatabase) {
      guard database.table.rollBack() else { return }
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
