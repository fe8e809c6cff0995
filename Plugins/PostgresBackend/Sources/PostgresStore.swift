#if Postgres
  import ArchiveBackendKit

  /// The store behind `postgres:` URLs: a table with a row for each key.
  ///
  /// ``Table`` and ``TableWriter`` have the SQL, and a ``Session`` from the ``ConnectionPool`` sends it. This class
  /// decides which failures are retried: those of reads, and those of writes that are known not to have committed.
  final class PostgresStore: ArchiveStore {
    let table: Table
    let writer: TableWriter
    let limits: ArchiveLimits
    let pool: ConnectionPool
    let presence: TablePresence
    private let server: ServerSettings

    static var capabilities: StoreCapabilities { [.records, .hints] }

    init(settings: StoreSettings) throws {
      table = try Table(settings)
      server = try ServerSettings(settings)
      writer = TableWriter(table, limits: settings.limits)
      presence = TablePresence(table, settings: settings)
      limits = settings.limits
      pool = ConnectionPool(
        size: try settings.integer("pool_size", in: 1...1000) ?? 10,
        waitSeconds: try settings.integer("pool_timeout", in: 1...86_400) ?? 30
      ) { [server, presence] in
        let session = try Session(server)
        try presence.explaining(on: session) { try presence.inspect(on: session) }
        return session
      }
      if settings.mustExist { try pool.lend(for: .read) { _ in } }
    }

    var capabilities: StoreCapabilities { Self.capabilities }
    var isRemote: Bool { true }
    var mayHoldReservedRecords: Bool { presence.isMarked }

    func read(_ key: String) throws -> StoredValue? { try latest.read(key) }
    func read(_ keys: [String]) throws -> [StoredValue?] { try latest.read(keys) }
    func contains(_ key: String) throws -> Bool { try latest.contains(key) }
    func keys(in range: KeyRange) throws -> [String] { try latest.keys(in: KeyScan(range)) }

    func withSnapshot<Result>(_ body: (any StoreSnapshot) throws -> Result) throws -> Result {
      try TableSnapshot(of: self, isTentative: false).lend(to: body)
    }

    func withTentativeSnapshot<Result>(_ body: (any StoreSnapshot) throws -> Result) throws -> Result {
      try TableSnapshot(of: self, isTentative: true).lend(to: body)
    }

    func hints() throws -> any StoreHints {
      do {
        return try Notifications(Session(server), of: table)
      } catch let failure as ServerFailure {
        throw failure.asError(.storage)
      }
    }

    func close() { pool.close() }

    /// Runs `calls` on the latest state, and returns the rows of each. While the table does not exist, each gives no
    /// rows.
    func readLatest(_ calls: [Call]) throws -> [Rows] {
      try retrying(writes: false) { _ in
        try withSession(for: .read) { try presence.exists(on: $0) ? $0.read(calls) : calls.map { _ in [] } }
      }
    }

    /// Sends a further message in an open transaction. It is never retried, since a failure ends the transaction.
    func continueTransaction(on session: Session, with message: Message) throws -> [Rows] {
      guard session.isTransactionOpen else { throw ArchiveError(.storage, "PostgreSQL: an earlier read has failed") }
      do {
        return try presence.explaining(on: session) { try session.send(message) }
      } catch let failure as ServerFailure {
        throw failure.asError(failure.isLockRefused ? .conflict : .storage)
      }
    }

    func withSession<Result>(for use: ConnectionPool.Use, _ body: (Session) throws -> Result) throws -> Result {
      try pool.lend(for: use) { session in try presence.explaining(on: session) { try body(session) } }
    }

    /// Runs `body` with the number of its attempt, from 1, and turns a final ``ServerFailure`` into an `ArchiveError`.
    ///
    /// It makes up to three attempts after a deadlock, a lost connection or a failover. Lock time-outs do not count,
    /// and are retried until `statement_timeout` has passed. If `writes` is set, a failure that may have committed is
    /// not retried, and throws `outcomeUnknown`.
    func retrying<Result>(writes: Bool, _ body: (Int) throws -> Result) throws -> Result {
      let deadline = ContinuousClock.now + .seconds(server.statementSeconds)
      var attempt = 1
      while true {
        do {
          return try body(attempt)
        } catch let failure as ServerFailure {
          if failure.state == .lockNotAvailable, .now < deadline {
            try endStalledSessions()
            continue
          }
          // A server that refuses writes has been demoted to a standby. A new connection looks for the new primary.
          let isDemoted = failure.state == .readOnlyServer
          if failure.isConnectionLost || isDemoted { pool.dropIdleConnections() }
          if writes, failure.mayHaveCommitted { throw failure.asError(.outcomeUnknown) }
          let mayPass = isDemoted || failure.state == .deadlock || failure.isConnectionLost && !failure.isTimeout
          guard attempt < 3, mayPass else { throw failure.asError(.storage) }
          attempt += 1
        }
      }
    }

    /// Terminates this role's server sessions that hold locks on this table and have long been waiting for their
    /// clients.
    ///
    /// The server has no time limit for a client that stalls in the middle of sending a message or reading the answer.
    /// So a client whose wait for a lock has timed out terminates such sessions itself. Errors other than cancellation
    /// are ignored.
    private func endStalledSessions() throws {
      let statement = Statement(
        unprepared: """
          SELECT pg_terminate_backend(pid) FROM pg_stat_activity
          WHERE usename = current_user AND state = 'active' AND wait_event IN ('ClientRead', 'ClientWrite')
            AND state_change < now() - interval '\(ServerSettings.secondsBeforeRescue - 1) s' AND pid IN (
              SELECT pid FROM pg_locks WHERE locktype = 'advisory' AND granted
                AND (classid = to_regclass($1::text)::oid OR classid = \(table.nameHash) AND objid < 256)
            ) AND datname = current_database()
          """)
      do {
        _ = try withSession(for: .read) { try $0.read([statement(Data(table.quotedName.utf8))]) }
      } catch  where !(error is CancellationError) {
        // Ignore the failure and keep waiting, since the lock's holder may be healthy. If the lock never comes free,
        // the caller fails with its own time-out.
      }
    }

    private var latest: TableState { TableState(of: self, isReused: false) { [self] in try readLatest($0.calls) } }
  }
#endif
