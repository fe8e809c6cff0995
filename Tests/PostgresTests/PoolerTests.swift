#if Postgres
  import Simulation
  import TestSupport
  import Testing

  @Suite(.serialized) struct PoolerTests {
    let server: Cluster
    let bouncer: Bouncer

    init() throws {
      server = try Cluster()
      bouncer = try Bouncer(before: server, sessionCount: 4)
    }

    @Test func conformance() throws {
      // Its exclusive writes use the store from inside, which takes a session beside those of the writers that wait.
      let roomy = try Bouncer(before: server)
      try withExtendedLifetime(roomy) { _ = try checkConformance(of: roomy.url("table={name}")) }
    }

    @Test func moreClientsThanSessionsLoseNoUpdate() throws {
      let few = try Bouncer(before: server, sessionCount: 2)
      #expect(try withExtendedLifetime(few) { try Worker.countInFourProcesses(few.url()) } == 2000)
    }

    @Test func aDefaultOfRepeatableReadLosesNoUpdate() throws {
      try server.sql("ALTER ROLE admin SET default_transaction_isolation = 'repeatable read'")
      let fresh = try Bouncer(before: server)
      #expect(try withExtendedLifetime(fresh) { try Worker.countInFourProcesses(fresh.url()) } == 2000)
    }

    @Test func aSessionKeepsNoSettingAndNoLockOfOurs() throws {
      let single = try Bouncer(before: server, sessionCount: 1)
      func ask(_ query: String) throws -> [String] {
        try Child.run("psql", "-XAtc", query, single.url("dbname=postgres")).lines
      }
      let settings = "SELECT name, setting FROM pg_settings WHERE name !~ '^plpgsql' ORDER BY name"
      let before = try ask(settings)
      let archives = try Archives(url: single.url("durability=relaxed"))
      try archives.save(1, forKey: "n", expiresIn: .seconds(99))
      try archives.transaction { try $0.save($0.count(), forKey: "count") }
      #expect(try before.count > 100 && ask(settings) == before)
      #expect(try server.sql("SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'") == ["0"])
    }

    @Test func sessionsCanBeReplacedAtAnyTime() throws {
      let archives = try Archives(url: bouncer.url())
      for round in 1...3 {
        #expect(try archives.update(Int.self, forKey: "n") { ($0 ?? 0) + 1 } == round)
        #expect(try archives.snapshot { try [$0.count(), $0.keys().count] } == [1, 1])
        try server.sql("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = 'ArchiveKit'")
        try server.waitForClientsToLeave()
      }
    }

    @Test func observersPollAndWritersStillNotify() async throws {
      let writer = try Archives(url: bouncer.url())
      var values = try Archives(url: bouncer.url()).values(Int.self, forKey: "n").makeAsyncIterator()
      #expect(try await values.next() == .some(nil))
      try Worker.start("set", bouncer.url(), 1).succeed()
      #expect(try await values.next() == 1)
      #expect(try server.sql("SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'") == ["0"])

      let hints = try BackendRegistry.standard.openStore(url: server.url()).hints()
      try await writer.save(2, forKey: "n")
      var socket = pollfd(fd: hints.descriptor, events: Int16(POLLIN), revents: 0)
      #expect(withExtendedLifetime(hints) { poll(&socket, 1, 60_000) } == 1)
    }

    @Test func theServiceExampleRunsUnchanged() throws {
      let copies = try (0..<3).map { _ in
        try Child([Child.product("ServiceExample")], environment: ["ARCHIVE_STORE_URL": bouncer.url()])
      }
      for copy in copies { #expect(try copy.succeed().text.contains("Every audit found 3000")) }
    }
  }
#endif
