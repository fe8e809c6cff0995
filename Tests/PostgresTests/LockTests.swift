#if Postgres
  import StoreSupport
  import Synchronization
  import TestSupport
  import Testing

  /// Who waits for whom.
  @Suite(.serialized) struct LockTests {
    let server: Cluster

    init() throws { server = try Cluster() }

    @Test(arguments: Route.allCases)
    func aClientThatIsPausedWhileItStarvesHoldsBackOnlyItsKeysAndNotForLong(route: Route) throws {
      try route.open(to: server) { port in
        let archives = try Archives(url: Cluster.url(port: port))
        try archives.save(0, forKey: "n")
        let child = try Worker.start("stop-in-transaction", Cluster.url(port: port), 0)
        var saved = 0
        // The child stops in each run of its closure, and each save makes it run again.
        while child.waitUntilStopped(), try heldLockCount() == 0 {
          saved += 1
          try archives.save(saved, forKey: "n")
          child.signal(SIGCONT)
        }
        try archives.save(1, forKey: "other")
        #expect(try heldLockCount() > 0)
        try archives.save(1000, forKey: "n")
        // It has lost its reservation, so it has to run once more.
        repeat { child.signal(SIGCONT) } while child.waitUntilStopped()
        try child.succeed()
        #expect(try archives.load(Int.self, forKey: "n") == 1100)
      }
    }

    @Test(arguments: Route.allCases)
    func aClientThatIsPausedInTheMiddleOfALongMessageLosesItsLocks(route: Route) throws {
      try route.open(to: server) { port in
        let relay = try Relay(to: port)
        let paused = try Archives(url: Cluster.url(port: relay.port, "connect_timeout=2"))
        try paused.batch { for key in ["a", "b"] { try $0.save(0, forKey: key) } }
        relay.stall(after: 20_000)
        try inThreads(2) { [server] thread in
          guard thread == 1 else {
            let error = failure {
              try paused.batch { for key in ["a", "b"] { try $0.save(Data(count: 50_000), forKey: key) } }
            }
            return #expect(error != nil)
          }
          try waitUntil { try relay.isStalled && heldLockCount() > 0 }
          try Archives(url: server.url()).save(1, forKey: "a")
          #expect(try Archives(url: server.url()).load(Int.self, forKeys: ["a", "b"]) == ["a": 1, "b": 0])
        }
      }
    }

    /// The server has no limit of its own for this, as when a network goes away between two packets.
    @Test(arguments: Route.allCases)
    func aClientThatStallsJustBeforeItsCommitIsEndedByThoseWhoWait(route: Route) throws {
      try route.open(to: server) { port in
        let relay = try Relay(to: port)
        let stalled = try Archives(url: Cluster.url(port: relay.port))
        for _ in 0..<5 { try stalled.save(0, forKey: "n") }
        let size = try relay.bytesSent { try stalled.save(0, forKey: "n") }
        // The last five bytes are the sync, which commits.
        relay.stall(after: size - 5)
        try inThreads(2) { [server] thread in
          guard thread == 1 else {
            return #expect(failure { try stalled.save(1, forKey: "n") }?.kind == .outcomeUnknown)
          }
          try waitUntil { try relay.isStalled && heldLockCount() > 0 }
          #expect(try Archives(url: server.url()).update(Int.self, forKey: "n") { ($0 ?? 0) + 2 } == 2)
        }
      }
    }

    @Test func aReservedRunThatIsRefusedAFurtherLockRunsAgain() throws {
      let archives = try Archives(url: server.url())
      let numbers = archives.collection("numbers", of: Int.self).indexed(by: Worker.byRemainder)
      try numbers.save(3, forKey: "blocked")
      let matches = numbers.query(Worker.byRemainder, equals: 3)
      #expect(try matches.count() == 1)
      let runs = Monitor(0)
      try whileRowIsLocked("numbers:blocked") {
        try numbers.save(4, forKey: "blocked")
      } check: { [server] in
        let rival = try Archives(url: server.url())
        try archives.transaction { transaction in
          let run = runs.withLock { exchange(&$0, with: $0 + 1) }
          try transaction.update(Int.self, forKey: "n") { ($0 ?? 0) + 1 }
          if run < 2 { try rival.save(run + 10, forKey: "n") }
          if run == 2 { _ = try transaction.count(matches) }
        }
      }
      #expect(try runs.withLock { $0 } == 4 && archives.load(Int.self, forKey: "n") == 12)
    }

    /// Plain SQL stands for an earlier release here: neither takes the locks of a reservation.
    @Test func aReservedRunSeesOneStateBesideEarlierReleases() throws {
      let archives = try Archives(url: server.url())
      try archives.saveData(Data(), forKey: "count")
      var seen: [[Int]] = []
      var runCount = 0
      try archives.transaction { transaction in
        runCount += 1
        let count = try transaction.loadData(forKey: "count")?.count ?? 0
        func addItem() throws {
          try server.sql(
            "UPDATE archives SET value = value || 'x' WHERE key = 'count'; INSERT INTO archives VALUES ('item:\(runCount)', '')"
          )
        }
        if runCount == 3 { try addItem() }
        seen.append([count, try transaction.count(prefix: "item:")])
        if runCount < 3 { try addItem() }
        try transaction.save(count, forKey: "copy")
      }
      #expect(seen == [[0, 0], [1, 1], [3, 3]])
    }

    @Test func aCheckedRangeHoldsBackOnlyWritersThatCouldTouchIt() throws {
      let archives = try Archives(url: server.url())
      let byOwner = ArchiveIndex<String, String>("owner") { $0 }
      let carts = archives.collection("carts", of: String.self).indexed(by: byOwner)
      try carts.save("ann", forKey: "1")
      for key in ["jobs:mail:1", "blocked"] { try archives.save(1, forKey: key) }
      let impatient = try Archives(url: server.url("statement_timeout=1"))
      let impatientCarts = impatient.collection("carts", of: String.self).indexed(by: byOwner)
      try whileRowIsLocked("blocked") {
        try archives.transaction { transaction in
          let count =
            try transaction.keys(prefix: "jobs:mail:").count + transaction.count(carts.query(byOwner, equals: "ann"))
          try transaction.save(count, forKey: "blocked")
        }
      } check: {
        for key in ["jobs:print:1", "other", "k"] { try impatient.save(1, forKey: key) }
        try impatientCarts.save("bo", forKey: "2")
        #expect(failure { try impatient.save(1, forKey: "jobs:mail:2") }?.nativeCode == "57014")
        #expect(failure { try impatientCarts.save("ann", forKey: "3") }?.nativeCode == "57014")
      }
      #expect(try archives.load(Int.self, forKey: "blocked") == 2)
    }

    @Test func locksBelongToOneTableHoweverItIsNamed() throws {
      try server.sql("CREATE SCHEMA north")
      let urls = [
        server.url("schema=public"), server.url("statement_timeout=1"), server.url("schema=north&statement_timeout=1"),
      ]
      for url in urls { try Archives(url: url).save(0, forKey: "login", expiresIn: .seconds(99)) }
      try BackendRegistry.standard.openStore(url: urls[0]).applyExclusively { _ in
        #expect(failure { try Archives(url: urls[1]).save(1, forKey: "k") }?.nativeCode == "57014")
        try Archives(url: urls[2]).save(1, forKey: "k")
        return StoreBatch()
      }
    }

    /// These numbers are what releases 1.0 and 1.1 compute for the table "archives" and the key "n".
    @Test func aTableThatEarlierReleasesCanWriteKeepsTheirLocks() throws {
      let archives = try Archives(url: server.url("statement_timeout=1"))
      try archives.save(1, forKey: "n")
      let earlier = try server.session("SELECT pg_advisory_lock(1190128577, 49)", "SELECT pg_sleep(600)")
      try waitUntil { try heldLockCount() == 1 }
      #expect(failure { try archives.save(2, forKey: "n") }?.nativeCode == "57014")
      #expect(
        failure { try archives.batch { for number in 0..<2000 { try $0.save(2, forKey: "\(number)") } } }?.nativeCode
          == "57014")
      try archives.save(1, forKey: "login", expiresIn: .seconds(99))
      try archives.save(2, forKey: "n")
      try endSleepers(earlier)
    }

    @Test func largeBatchesToManyTablesStayWithinTheServersLocks() throws {
      try inThreads(70) { [server] number in
        let archives = try Archives(url: server.url("table=tenant\(number)&pool_size=1"))
        let lifetime: Duration? = number % 10 == 0 ? .seconds(99) : nil
        try archives.batch { for key in 0..<600 { try $0.save(key, forKey: "\(key)", expiresIn: lifetime) } }
      }
      let archives = try Archives(url: server.url("table=tenant0"))
      try whileRowIsLocked("7", in: "tenant0") {
        try archives.batch { for key in 0..<600 { try $0.save(key, forKey: "\(key)") } }
      } check: {
        let count = try heldLockCount()
        #expect((1...96).contains(count))
      }
    }

    @Test func readsAnswerWhileWritesWait() throws {
      let archives = try Archives(url: server.url("pool_size=4"))
      try archives.save(1, forKey: "n")
      try whileRowIsLocked("n") {
        try inThreads(12) { _ in try archives.save(2, forKey: "n") }
      } check: {
        try archives.ping(timeout: .seconds(20))
        #expect(try archives.snapshot { try [$0.count(), archives.load(Int.self, forKey: "n")] } == [1, 1])
        #expect(try server.sql("SELECT pid FROM pg_stat_activity WHERE application_name = 'ArchiveKit'").count <= 4)
      }
    }

    @Test(arguments: [1, 4])
    func snapshotsCannotUseUpThePool(size: Int) throws {
      let archives = try Archives(url: server.url("pool_size=\(size)"))
      try archives.save(0, forKey: "n")
      try inThreads(size + 2) { _ in
        try archives.snapshot { _ in
          try archives.snapshot { _ in _ = try archives.update(Int.self, forKey: "n") { ($0 ?? 0) + 1 } }
        }
      }
      #expect(try archives.load(Int.self, forKey: "n") == size + 2)
    }

    @Test func aBlockedActorGetsAConnectionWhileAwaitedSnapshotsWaitForIt() async throws {
      let archives = try Archives(url: server.url("pool_size=3"))
      try await archives.save(1, forKey: "n")
      let progress = Monitor((opened: 0, mayEnd: false))
      let waiting = (0..<6).map { _ in
        Task {
          try await archives.snapshot { _ in
            progress.withLock { $0.opened += 1 }
            progress.withLock(when: \.mayEnd) { _ in }
          }
        }
      }
      try await wait { progress.withLock { $0.opened > 0 } }
      let counts = try inThreads { _ in try archives.snapshot { try $0.count() } }
      progress.withLock { $0.mayEnd = true }
      progress.wakeAll()
      for task in waiting { try await task.value }
      #expect(counts == [1])
    }

    @Test func aSlowTransactionGetsThroughBesideFastWriters() throws {
      let archives = try Archives(url: server.url())
      let isDone = Atomic(false)
      let counts = try inThreads(4) { [server] thread in
        guard thread == 0 else {
          let rival = try Archives(url: server.url())
          var count = 0
          while !isDone.load(ordering: .relaxed) {
            try rival.update(Int.self, forKey: "n") { ($0 ?? 0) + 1 }
            count += 1
          }
          return count
        }
        defer { isDone.store(true, ordering: .relaxed) }
        try waitUntil { try archives.contains(key: "n") }
        for _ in 0..<3 {
          try archives.transaction { transaction in
            try transaction.update(Int.self, forKey: "n") { ($0 ?? 0) + 1 }
            try transaction.save(transaction.count(prefix: "log:"), forKey: "log:\(UUID())")
            usleep(50_000)
          }
        }
        return 3
      }
      #expect(try archives.load(Int.self, forKey: "n") == counts.reduce(0, +))
      #expect(try archives.entries(Int.self, prefix: "log:").map(\.value).sorted() == [0, 1, 2])
    }

    /// Each save of a full cache lists and evicts other keys than its last attempt, and all of them meet at its total.
    @Test func writersThatWaitForAReservationAreNotInItsWay() throws {
      let url = "cache+" + server.url("capacity=20000")
      try inThreads(6) { thread in
        let cache = try Archives(url: url)
        for number in 0..<25 { try cache.saveData(Data(count: 1000), forKey: "\(thread)-\(number)") }
      }
      #expect(try Archives(url: url).count() == 20)
      #expect(try !String(contentsOfFile: server.folder + "/log", encoding: .utf8).contains("deadlock detected"))
    }

    @Test func aRowThatIsNoKeyCannotStopATransactionThatListsIt() throws {
      let archives = try Archives(url: server.url())
      try archives.save(1, forKey: "job:1")
      try server.sql("INSERT INTO archives VALUES ('job:2'::bytea || '\\xc3'::bytea, '')")
      try archives.transaction { try $0.save($0.keys(prefix: "job:"), forKey: "jobs") }
      #expect(try archives.load([String].self, forKey: "jobs") == ["job:1"])
    }

    private func heldLockCount() throws -> Int {
      try server.sql("SELECT pid FROM pg_locks WHERE locktype = 'advisory' AND granted").count
    }

    /// Runs `check` while `write` is stuck at a row, with all its locks held.
    private func whileRowIsLocked(
      _ key: String, in table: String = "archives", _ write: @escaping @Sendable () throws -> Void,
      check: @escaping @Sendable () throws -> Void
    ) throws {
      let blocker = try server.session(
        "BEGIN", "SELECT 'locked' FROM \(table) WHERE key = '\(key)' FOR UPDATE", "SELECT pg_sleep(600)")
      try blocker.waitForOutput()
      try inThreads(2) { [server] thread in
        guard thread == 1 else { return try write() }
        try waitUntil { try !server.sql("SELECT pid FROM pg_locks WHERE NOT granted").isEmpty }
        let outcome = Result(catching: check)
        try endSleepers(blocker)
        try outcome.get()
      }
    }

    private func endSleepers(_ session: Child) throws {
      try waitUntil {
        try !server.sql("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE wait_event = 'PgSleep'").isEmpty
      }
      _ = try session.wait()
    }
  }
#endif
