#if Postgres
  import Simulation
  import TestSupport
  import Testing

  @Suite(.serialized) struct PostgresTests {
    let server: Cluster

    init() throws { server = try Cluster() }

    @Test(arguments: ["", "zlib+"])
    func conformance(layer: String) throws {
      let report = try checkConformance(of: layer + server.url("table={name}"))
      #expect(report.passed.contains("remote stores"))
      #expect(report.passed.contains("kills"))
    }

    @Test(.enabled(if: Machine.hasThreadSanitizer, "Otherwise conformance has these checks"))
    func races() throws {
      #expect(try checkRaces(of: server.url("table={name}")).passed.contains("racing writers"))
    }

    @Test func randomQueriesAnswerAsAnArrayDoes() throws {
      let archives = try Archives(url: server.url())
      var queries = RandomQueries(in: archives, seed: 1)
      try queries.change(in: archives) { try $0.write(400, in: $1) }
      for _ in 0..<3 {
        try queries.check(8)
        try queries.changeAll()
      }
    }

    @Test func fourProcessesStartTogetherAndLoseNoUpdate() throws {
      #expect(try Worker.countInFourProcesses(server.url()) == 2000)
    }

    @Test func aKilledTransactionLeavesAllOrNothing() throws { try Worker.killTransactions(6, url: server.url()) }

    @Test func aBackupIsAFileStoreThatCopiesBack() throws {
      let scratch = try Scratch()
      let archives = try Archives(url: "checked+" + server.url())
      for round in 1...9 { try Worker.transfer(round, in: archives) }
      try archives.backup(to: scratch["store"])
      let restored = try Archives(url: server.url("table=restored"))
      #expect(try Archives(url: scratch.url("checked+file")).copy(to: restored).copiedCount == 6)
      try Worker.checkRestored(restored)
      try archives.ping()
      try server.crash()
      #expect(failure { try archives.ping() }?.kind == .storage)
    }

    @Test func theNextBackupRemovesWhatAKilledOneLeft() throws {
      let scratch = try Scratch()
      try Archives(url: server.url()).save(Data(count: 900_000), forKey: "large")
      #expect(try scratch.shell("$WORKER back-up '\(server.url())' 400000 monday || echo $?") == ["\(128 + SIGKILL)"])
      #expect(try scratch.names().count == 1)
      try Archives(url: server.url()).backup(to: scratch["monday"])
      #expect(try scratch.names() == ["monday"])
    }

    @Test(.enabled(if: Corpus.isPresent, "The corpus is absent"))
    func realArchivesComeBackTheSame() throws {
      try Corpus.checkRoundTrip(through: Archives(url: server.url()))
      #if Encryption
        let keys = BackendRegistry.standard.adding(.encrypted(keys: [try EncryptionKey()]))
        try Corpus.checkRoundTrip(through: Archives(url: "encrypted+" + server.url("table=vault"), backends: keys))
      #endif
    }

    #if Encryption
      @Test func anEncryptedTableRefusesPlaintextAndOtherKeys() throws {
        func open() throws -> Archives {
          try Archives(
            url: "encrypted+" + server.url(), backends: .standard.adding(.encrypted(keys: [EncryptionKey()])))
        }
        let vault = try open()
        try vault.save(1, forKey: "n")
        #expect(failure { try open().save(2, forKey: "n") }?.kind == .unknownKey)
        #expect(failure { try Archives(url: server.url()).save(3, forKey: "n") }?.kind == .configuration)
        #expect(try vault.load(Int.self, forKey: "n") == 1)
      }
    #endif

    @Test func theServiceExampleRunsUnchanged() throws {
      let copies = try (0..<3).map { _ in
        try Child([Child.product("ServiceExample")], environment: ["ARCHIVE_STORE_URL": server.url()])
      }
      for copy in copies { #expect(try copy.succeed().text.contains("Every audit found 3000")) }
    }

    @Test func theReaderExampleRunsUnchanged() throws {
      let driver = URL(filePath: #filePath).appending(path: "../../../scripts/drive-reader").standardized.path
      let run = try Child([driver, Child.product("ReaderExample")], environment: ["ARCHIVE_STORE_URL": server.url()])
      #expect(try run.succeed().text.contains("Every screen was right"))
    }

    @Test func variablesAndPasswordFiles() throws {
      let file = try Scratch().write(Data("*:*:*:admin:\(Cluster.password)\n"), to: "pgpass")
      chmod(file, 0o600)
      let variables = [
        "PGHOST": "127.0.0.1", "PGPORT": "\(server.port)", "PGUSER": "admin", "PGDATABASE": "postgres",
        "PGPASSFILE": file,
      ]
      try Worker.start("count", "postgresql://", 2, environment: variables).succeed()
      #expect(try Archives(url: server.url()).load(Int.self, forKey: "counter") == 2)
    }

    @Test func tls() throws {
      #expect(failure { try Archives(url: server.url("sslmode=require")).keys() }?.kind == .storage)
      try server.shell(
        "openssl req -x509 -nodes -newkey rsa:2048 -subj /CN=127.0.0.1 -keyout server.key -out server.crt")
      try server.sql("ALTER SYSTEM SET ssl = on")
      try server.crash()
      try server.start()
      let archives = try Archives(url: server.url("sslmode=verify-full&sslrootcert=\(server.folder)/data/server.crt"))
      try archives.saveData(Data(count: 5 << 20), forKey: "big")
      #expect(try archives.loadData(forKey: "big")?.count == 5 << 20)
    }

    @Test func passwordsStayOutOfErrors() throws {
      let host = "127.0.0.1:\(server.port)"
      let urls = [
        "admin:hunter2@\(host)/postgres", "admin:hunter2%zz@\(host)", "admin:a@hunter2@\(host)",
        "admin:a/hunter2@\(host)", "\(host)?password=hunter2&bad=1",
      ]
      for url in urls {
        let error = try #require(failure { try Archives(url: "postgres://" + url).keys() })
        #expect(!error.description.contains("hunter2"))
      }
    }

    @Test func tableNamesAreQuoted() throws {
      try Archives(url: server.url("table=a%22%3B%20DROP%20x")).save(1, forKey: "'); --")
      #expect(try server.sql("SELECT convert_from(key, 'UTF8') FROM \"a\"\"; DROP x\"") == ["'); --"])
    }

    @Test func aRoleThatMayNotCreateUsesAnExistingTable() throws {
      try server.sql(
        "CREATE ROLE app LOGIN PASSWORD '\(Cluster.password)'", "REVOKE CREATE ON SCHEMA public FROM public")
      let archives = try Archives(url: server.url(user: "app"))
      #expect(failure { try archives.save(1, forKey: "n") }?.nativeCode == "42501")
      try Archives(url: server.url()).save(1, forKey: "n")
      try server.sql("GRANT SELECT, INSERT, UPDATE, DELETE ON archives TO app")
      #expect(try archives.update(Int.self, forKey: "n") { ($0 ?? 0) + 1 } == 2)
    }

    @Test func aTableInAForbiddenSchemaIsNotAnEmptyStore() throws {
      try Archives(url: server.url()).save(1, forKey: "n")
      try server.sql(
        "CREATE ROLE app LOGIN PASSWORD '\(Cluster.password)'", "REVOKE ALL ON SCHEMA public FROM public",
        "GRANT SELECT ON archives TO app", "CREATE SCHEMA elsewhere", "CREATE TABLE elsewhere.other (key bytea)")
      let archives = try Archives(url: server.url(user: "app"))
      #expect(failure { try archives.load(Int.self, forKey: "n") }?.remedy?.contains("USAGE") == true)
      #expect(try Archives(url: server.url("table=other", user: "app")).keys() == [])
      try server.sql("GRANT USAGE ON SCHEMA public TO app")
      #expect(try archives.load(Int.self, forKey: "n") == 1)
    }

    @Test func readingCommandsCreateNothing() throws {
      #expect(try Child.run(Child.product("archivectl"), "list", server.url()).errors.contains("there is no store"))
      #expect(
        try Archives(url: server.url()).keys() == []
          && server.sql("SELECT to_regclass('archives') IS NULL") == ["t"])
    }

    @Test func listingUsesTheIndex() throws {
      let writer = try Archives(url: server.url())
      try writer.batch { for number in 0..<2000 { $0.saveData(Data([1]), forKey: "k\(number)") } }
      #expect(try writer.keys(prefix: "k199").count == 11)
      try writer.close()
      let statistics =
        "SELECT seq_tup_read, idx_tup_fetch FROM pg_stat_user_tables WHERE n_tup_ins = 2000 AND idx_tup_fetch > 0"
      try waitUntil { try !server.sql(statistics).isEmpty }
      #expect(try server.sql(statistics) == ["0|11"])
    }

    @Test func thePoolIsBoundedAndWaitsEnd() throws {
      let archives = try Archives(url: server.url("pool_size=4&pool_timeout=1&statement_timeout=4"))
      try Archives(url: server.url()).save(1, forKey: "n")
      let blocker = try server.session(
        "BEGIN", "LOCK archives IN EXCLUSIVE MODE", "SELECT 'locked'", "SELECT pg_sleep(600)")
      try blocker.waitForOutput()
      let errors = try inThreads(4) { _ in failure { try archives.save(2, forKey: "n") } }
      #expect(errors.count { $0?.nativeCode == "57014" && $0?.kind == .storage } == 2)
      #expect(errors.count { $0?.message.contains("none of the 4 connections") == true } == 2)
      try server.sql("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE wait_event = 'PgSleep'")
      _ = try blocker.wait()
      #expect(try archives.load(Int.self, forKey: "n") == 1)
    }

    @Test func aSilentServerTimesOut() throws {
      let archives = try Archives(url: server.url("statement_timeout=1&connect_timeout=4"))
      try Archives(url: server.url()).save(1, forKey: "n")
      try server.waitForClientsToLeave()
      // This prepares the statement, so that the next write is sent at once.
      try archives.save(1, forKey: "n")
      let session = try server.sql("SELECT pid FROM pg_stat_activity WHERE application_name = 'ArchiveKit'")[0]
      let processes = "\(session) $(head -1 postmaster.pid)"
      try server.shell("kill -STOP " + processes)
      let errors = [failure { try archives.save(2, forKey: "n") }, failure { try archives.keys() }]
      try server.shell("kill -CONT " + processes)
      #expect(errors.map { $0?.kind } == [.outcomeUnknown, .storage])
      #expect(try archives.keys() == ["n"])
    }

    @Test func aLaterLayoutIsRefused() throws {
      try server.sql("CREATE TABLE archives (key bytea)", "COMMENT ON TABLE archives IS 'ArchiveKit format 2'")
      #expect(failure { try Archives(url: server.url()).keys() }?.kind == .tooNew)
    }

    @Test func theReleasedLayoutOpensWhole() throws {
      try server.sql("\\i \(repository)/Tests/Fixtures/1/postgres.sql")
      #expect(try Fixture.differences(in: Archives(url: server.url())) == [])
    }

    @Test(arguments: ["1.1", "2"])
    func aLayoutWithRecordsOpensWholeBeforeAndAfterAWrite(folder: String) throws {
      try server.sql("\\i \(repository)/Tests/Fixtures/\(folder)/postgres.sql")
      #expect(try RecordsFixture.differences(in: Archives(url: server.url("readonly=true"))) == [])
      try Archives(url: server.url()).remove(forKey: "absent")
      #expect(try RecordsFixture.differences(in: Archives(url: server.url("readonly=true"))) == [])
    }

    @Test(.enabled(if: ReleasedWriter.path != nil, "make test-upgrade builds that release"))
    func besideRelease1_1() throws { try ReleasedWriter.checkUpgrade(of: server.url()) }

    @Test(.enabled(if: ReleasedWriter.path != nil, "make test-upgrade builds that release"))
    func besideRelease1_1NoUpdateOfAPlainTableIsLost() throws {
      let earlier = try Child([ReleasedWriter.path ?? "", server.url(), "count"])
      try earlier.waitForOutput()
      let archives = try Archives(url: server.url())
      for _ in 0..<300 {
        try archives.update(Int.self, forKey: "counter") { ($0 ?? 0) + 1 }
        try archives.transaction { try $0.save(0, forKey: "log:\($0.count(prefix: "log:"))") }
      }
      try earlier.succeed()
      #expect(try archives.load(Int.self, forKey: "counter") == 600 && archives.count(prefix: "log:") == 600)
    }
  }
#endif
