#if Postgres
  import Simulation
  import TestSupport
  import Testing

  /// The simulator's workload from four processes, while clients are paused and killed, connections are cut and the server crashes.
  @Suite(.serialized) struct ChaosTests {
    /// The trigger runs as each transaction commits, and its lock puts those in order. All checks have been made by then.
    static let loggedTable = """
      CREATE TABLE archives (key bytea PRIMARY KEY, value bytea NOT NULL);
      CREATE TABLE log (position serial, commit xid8, handle text, time float8, key bytea, value bytea);
      CREATE FUNCTION log() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
        PERFORM pg_advisory_xact_lock(1);
        INSERT INTO log VALUES (DEFAULT, pg_current_xact_id(), current_setting('application_name'),
          extract(epoch FROM clock_timestamp()), coalesce(NEW.key, OLD.key), NEW.value);
        RETURN NULL;
      END $$;
      CREATE CONSTRAINT TRIGGER log AFTER INSERT OR UPDATE OR DELETE ON archives
        INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION log()
      """

    /// `ARCHIVEKIT_SEED` picks another run.
    static let seed = ProcessInfo.processInfo.environment["ARCHIVEKIT_SEED"].flatMap { UInt64($0) } ?? 1

    @Test(arguments: Route.allCases)
    func nothingAcknowledgedIsLost(route: Route) throws {
      let server = try Cluster()
      try server.sql(Self.loggedTable)
      try route.open(to: server) { port in
        let relay = try Relay(to: port, delay: .milliseconds(1))
        var started = 0
        func start() throws -> Child {
          started += 1
          return try Child([
            Child.product("StoreWorker"), "simulate", Cluster.url(port: relay.port, "pool_size=5"), "\(started)",
            "\(Self.seed)",
          ])
        }
        var clients = try (0..<4).map { _ in try start() }
        defer { for client in clients { _ = try? client.kill() } }
        var lines: [String] = []
        try awaitWrites(of: clients)

        let paused = try pauseLockHolder(among: clients, on: server)
        try awaitWrites(of: clients.filter { $0.identifier != paused.identifier })
        paused.signal(SIGCONT)
        for position in 0..<2 {
          try awaitWrites(of: clients)
          lines += try clients[position].kill().lines
          clients[position] = try start()
          try awaitWrites(of: clients)
          relay.cut()
        }
        try awaitWrites(of: clients)
        try server.crash()
        try server.start()
        try awaitWrites(of: clients)

        for client in exchange(&clients, with: []) { lines += try client.kill().lines }
        try waitUntil {
          try server.sql("SELECT pid FROM pg_stat_activity WHERE application_name ~ '^[0-9]' AND state <> 'idle'")
            .isEmpty
        }
        let counts = try ProcessRun(seed: Self.seed).judge(clientsLines: lines, commits: commits(on: server))
        #expect(counts.calls > 100 && counts.faults > 6)
      }
    }

    /// Throws unless each client has some more writes acknowledged within 30 seconds.
    private func awaitWrites(of clients: [Child]) throws {
      func counts() throws -> [Int] { try clients.map { ProcessRun.acknowledgedWrites(in: try $0.outputSoFar) } }
      let before = try counts()
      let deadline = ContinuousClock.now + .seconds(30)
      while try zip(before, counts()).contains(where: { $1 < $0 + 3 }) {
        try #require(.now < deadline, "a client has not written for 30 seconds")
        usleep(50_000)
      }
    }

    /// Pauses one client after another, until it catches one that keeps other writers out.
    private func pauseLockHolder(among clients: [Child], on server: Cluster) throws -> Child {
      let holders = """
        SELECT DISTINCT application_name::int / 100000 FROM pg_locks JOIN pg_stat_activity USING (pid)
        WHERE locktype = 'advisory' AND granted AND state = 'idle in transaction'
        """
      var holder: Int?
      try waitUntil {
        for client in clients { client.signal(SIGSTOP) }
        holder = try server.sql(holders).first.flatMap { Int($0) }
        for (number, client) in zip(1..., clients) where number != holder { client.signal(SIGCONT) }
        usleep(20_000)
        return holder != nil
      }
      return clients[try #require(holder) - 1]
    }

    private func commits(on server: Cluster) throws -> [ProcessRun.Commit] {
      func base64(_ column: String) -> String { "replace(encode(\(column), 'base64'), chr(10), '')" }
      let rows = try server.sql(
        """
        SELECT commit, handle, time, \(base64("key")), coalesce(\(base64("value")), '-') FROM log
        WHERE get_byte(key, 0) > 0 ORDER BY position
        """)
      var commits: [ProcessRun.Commit] = []
      var lastID = ""
      for row in rows {
        let columns = row.components(separatedBy: "|")
        if exchange(&lastID, with: columns[0]) != columns[0] {
          commits.append(try ProcessRun.Commit(by: #require(Int(columns[1])), at: #require(Double(columns[2]))))
        }
        let key = String(decoding: try #require(Data(base64Encoded: columns[3])), as: UTF8.self)
        commits[commits.count - 1].changes.append(
          .init(key: key, data: columns[4] == "-" ? nil : Data(base64Encoded: columns[4])))
      }
      return commits
    }
  }
#endif
