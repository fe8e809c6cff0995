#if Postgres
  import TestSupport
  import Testing

  @Suite(.serialized) struct SessionTests {
    let server: Cluster

    init() throws { server = try Cluster() }

    @Test func aWriteThatOutlastsItsTimeIsCancelledOnTheServer() throws {
      try Archives(url: server.url()).save(1, forKey: "n")
      try server.sql("ALTER SYSTEM SET synchronous_standby_names = 'absent'")
      try server.crash()
      try server.start()
      let archives = try Archives(url: server.url("statement_timeout=1"))
      #expect(failure { try archives.save(2, forKey: "n") }?.remedy?.hasPrefix("Read the key") == true)
      #expect(
        try archives.load(Int.self, forKey: "n") == 2
          && server.sql("SELECT pid FROM pg_stat_activity WHERE wait_event = 'SyncRep'") == [])
    }

    @Test func aRenamedTableIsAnErrorNotAnEmptyStore() throws {
      let archives = try Archives(url: server.url())
      try archives.save(1, forKey: "n")
      try server.sql("ALTER TABLE archives RENAME TO moved")
      let errors = [
        failure { try archives.keys() }, failure { try archives.save(2, forKey: "n") },
        failure { try archives.count() },
      ]
      #expect(
        try errors.allSatisfy { $0?.message.contains("renamed") == true }
          && server.sql("SELECT to_regclass('archives') IS NULL") == ["t"])
    }

    @Test func aStandbyThatDefaultsToSerializableAndAServiceThatAsksForIt() throws {
      try Archives(url: server.url()).save(1, forKey: "n")
      try server.sql("ALTER ROLE admin SET default_transaction_isolation = 'serializable'")
      let standby = try Cluster(following: server)
      #expect(try Archives(url: standby.url("readonly=true")).entries(Int.self).map(\.value) == [1])
      for wish in ["standby", "any"] {
        let file = try Scratch().write(Data("[app]\ntarget_session_attrs=\(wish)\n"), to: "services")
        #expect(
          try Worker.start("reopen", standby.url("service=app"), 1, environment: ["PGSERVICEFILE": file]).succeed()
            .lines == ["1"])
      }
    }

    @Test(arguments: Route.allCases)
    func commitsStayDurableWhateverTheServersDefaultBecomes(route: Route) throws {
      try route.open(to: server) { port in
        let archives = try Archives(url: Cluster.url(port: port))
        try archives.save(0, forKey: "first")
        // The trigger stores the writer's setting in place of the value.
        try server.sql(
          """
          CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql
          AS 'BEGIN NEW.value = current_setting(''synchronous_commit'')::bytea; RETURN NEW; END'
          """, "CREATE TRIGGER note BEFORE INSERT ON archives FOR EACH ROW EXECUTE FUNCTION note()",
          "ALTER SYSTEM SET synchronous_commit = off", "SELECT pg_reload_conf()")
        try waitUntil { try server.sql("SHOW synchronous_commit") == ["off"] }
        try archives.save(0, forKey: "open")
        try Archives(url: Cluster.url(port: port)).update(Int.self, forKey: "new") { _ in 0 }
        #expect(try archives.loadData(forKey: "open") == Data("on") && archives.loadData(forKey: "new") == Data("on"))
      }
    }

    @Test func anObserverOnAStandbyPollsAndNeverListens() async throws {
      let writer = try Archives(url: server.url())
      try await writer.save(1, forKey: "n")
      let standby = try Cluster(following: server)
      var values = try Archives(url: standby.url("readonly=true")).values(Int.self, forKey: "n").makeAsyncIterator()
      #expect(try await values.next() == 1)
      try await writer.save(2, forKey: "n")
      #expect(try await values.next() == 2)
      #expect(try !String(contentsOfFile: standby.folder + "/log", encoding: .utf8).contains("ERROR"))
    }

    @Test(arguments: ["", "schema=shop"])
    func aRoleIsToldEachStatementThatTheOwnerMustRun(options: String) throws {
      try server.sql(
        "CREATE ROLE \"The App\" LOGIN PASSWORD '\(Cluster.password)'", "CREATE SCHEMA shop",
        "REVOKE CREATE ON SCHEMA public FROM public")
      let archives = try Archives(url: server.url(options, user: "The%20App"))
      let numbers = archives.collection("numbers", of: Int.self).indexed(by: Worker.byRemainder)
      var statements: [String] = []
      while let error = failure({ try numbers.save(1, forKey: "n", expiresIn: .seconds(99)) }), statements.count < 5 {
        statements.append(try #require(error.remedy?.components(separatedBy: "owner run: ").dropFirst().first))
        try server.sql(statements[statements.count - 1])
      }
      #expect(statements.map { $0.prefix(6) } == (options.isEmpty ? [] : ["GRANT "]) + ["CREATE"])
      try server.sql("REVOKE DELETE ON \(options.isEmpty ? "" : "shop.")archives FROM \"The App\"")
      let remedy = failure { try numbers.remove(forKey: "absent") }?.remedy
      try server.sql(#require(remedy?.components(separatedBy: "owner run: ").last))
      try archives.transaction { try $0.touch(forKey: $0.keys()[0], expiresIn: nil) }
      try archives.removeAll()
      #expect(try archives.count() == 0)
    }

    @Test func aRoleWithTheGrantsIsToldOfTheComment() throws {
      try Archives(url: server.url()).save(1, forKey: "n")
      try server.sql("CREATE ROLE app LOGIN PASSWORD '\(Cluster.password)'", "GRANT SELECT ON archives TO app")
      let archives = try Archives(url: server.url(user: "app"))
      let comment = "COMMENT ON TABLE public.archives IS 'ArchiveKit format 1+records';"
      let grant = "GRANT SELECT, INSERT, UPDATE, DELETE ON public.archives TO app;"
      #expect(
        failure { try archives.touch(forKey: "n", expiresIn: .seconds(9)) }?.remedy
          == "Have its owner run: \(grant) \(comment)")
      try server.sql(grant)
      #expect(
        failure { try archives.touch(forKey: "n", expiresIn: .seconds(9)) }?.remedy == "Have its owner run: " + comment)
      try server.sql(comment)
      #expect(try archives.touch(forKey: "n", expiresIn: .seconds(9)))
    }

    @Test func waitsCountOurOwnQueueAndCanBeCancelled() async throws {
      let archives = try Archives(url: server.url("pool_size=1&pool_timeout=1&statement_timeout=600"))
      try await Archives(url: server.url()).save(1, forKey: "n")
      let blocker = try server.session("BEGIN", "LOCK archives", "SELECT 'locked'", "SELECT pg_sleep(600)")
      try blocker.waitForOutput()
      let blocked = Task { try await archives.save(2, forKey: "n") }
      while try server.sql("SELECT pid FROM pg_locks WHERE NOT granted").isEmpty { await Task.yield() }
      for write in (0..<100).map({ _ in Task { try await archives.save(3, forKey: "n") } }) {
        await #expect(throws: ArchiveError.self) { try await write.value }
      }
      blocked.cancel()
      await #expect(throws: CancellationError.self) { try await blocked.value }
      try server.sql("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE wait_event = 'PgSleep'")
      #expect(try await archives.load(Int.self, forKey: "n") == 1 && blocker.wait().status != 0)
    }

    @Test func observersSeeOtherClientsAndPlainSQLAndOutlastARestart() async throws {
      var values = try Archives(url: server.url()).values(Int.self, forKey: "n").makeAsyncIterator()
      #expect(try await values.next() == .some(nil) && server.sql("SELECT to_regclass('archives') IS NULL") == ["t"])
      try Worker.start("set", server.url(), 1).succeed()
      #expect(try await values.next() == 1)
      try server.crash()
      let restart = Task { [server] in
        try await Task.sleep(for: .milliseconds(500))
        try server.start()
        try Worker.start("set", server.url(), 2).succeed()
      }
      #expect(try await values.next() == 2)
      try await restart.value
      try server.sql("DELETE FROM archives")
      #expect(try await values.next() == .some(nil))
    }

    @Test func recordsMarkTheTableAndTransactionsOnOtherKeysPass() throws {
      let archives = try Archives(url: server.url())
      try archives.save(1, forKey: "n", expiresIn: .seconds(99))
      #expect(try server.sql("SELECT obj_description('archives'::regclass)") == ["ArchiveKit format 1+records"])
      let blocker = try server.session(
        "BEGIN", "SELECT 'locked' FROM archives WHERE key = 'n' FOR UPDATE", "SELECT pg_sleep(600)")
      try blocker.waitForOutput()
      try inThreads(2) { [server] thread in
        if thread == 1 { try waitUntil { try !server.sql("SELECT pid FROM pg_locks WHERE NOT granted").isEmpty } }
        try archives.transaction { try $0.update(Int.self, forKey: thread == 0 ? "n" : "other") { ($0 ?? 0) + 1 } }
        if thread == 1 {
          try server.sql("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE wait_event = 'PgSleep'")
        }
      }
      #expect(
        try archives.load(Int.self, forKeys: ["n", "other"]) == ["n": 2, "other": 1] && blocker.wait().status != 0)
    }
  }
#endif
