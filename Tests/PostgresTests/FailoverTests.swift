#if Postgres
  import Synchronization
  import TestSupport
  import Testing

  @Suite(.serialized) struct FailoverTests {
    /// Counts up on four threads while `disturb` runs, and checks that nothing was lost or replayed.
    private func underLoad(
      _ archives: Archives, disturb: @escaping @Sendable (_ awaitWrites: () throws -> Void) throws -> Void
    ) throws {
      let acknowledged = Atomic(0)
      let unknown = Atomic(0)
      let isOver = Atomic(false)
      try inThreads(5) { thread in
        guard thread > 0 else {
          defer { isOver.store(true, ordering: .relaxed) }
          return try disturb {
            let before = acknowledged.load(ordering: .relaxed)
            try waitUntil { acknowledged.load(ordering: .relaxed) > before + 50 }
          }
        }
        while !isOver.load(ordering: .relaxed) {
          switch failure({ try archives.update(Int.self, forKey: "n\(thread)") { ($0 ?? 0) + 1 } })?.kind {
          case nil: acknowledged.add(1, ordering: .relaxed)
          case .outcomeUnknown?: unknown.add(1, ordering: .relaxed)
          case let kind:
            #expect(kind == .storage)
            usleep(10_000)
          }
        }
      }
      let total = try (1...4).map { try archives.load(Int.self, forKey: "n\($0)") ?? 0 }.reduce(0, +)
      let least = acknowledged.load(ordering: .relaxed)
      let doubtful = unknown.load(ordering: .relaxed)
      #expect((least...least + doubtful).contains(total))
    }

    @Test func killingTheServerUnderLoad() throws {
      let server = try Cluster()
      try underLoad(Archives(url: server.url())) { awaitWrites in
        for _ in 0..<3 {
          try awaitWrites()
          try server.shell(
            "main=$(head -1 postmaster.pid); kill -STOP $main; kill -KILL $(cat /proc/$main/task/$main/children) $main")
          // These name the killed server, whose number stays taken until something reaps it.
          try server.shell("sed -i '1s/.*/2147483647/' postmaster.pid; rm -f ../.s.PGSQL.*.lock")
          // It refuses to start until the killed processes have gone.
          try waitUntil { (try? server.start()) != nil }
        }
        try awaitWrites()
      }
    }

    @Test func anIdleStoreReconnectsWithoutAnError() throws {
      let server = try Cluster()
      let archives = try Archives(url: server.url())
      try archives.save(1, forKey: "n")
      try server.crash()
      try server.start()
      try archives.save(2, forKey: "other")
      #expect(try archives.keys() == ["n", "other"])
    }

    @Test func promotingASynchronousStandby() throws {
      let primary = try Cluster()
      let standby = try Cluster(following: primary)
      try primary.sql("ALTER SYSTEM SET synchronous_standby_names = '*'", "SELECT pg_reload_conf()")
      try waitUntil { try primary.sql("SELECT sync_state FROM pg_stat_replication") == ["sync"] }
      try underLoad(Archives(url: standby.url(also: primary))) { awaitWrites in
        try awaitWrites()
        try primary.crash()
        try standby.promote()
        try awaitWrites()
      }
    }

    @Test func aCommitThatNoStandbyConfirmedIsUnknown() throws {
      let server = try Cluster()
      let archives = try Archives(url: server.url("statement_timeout=2"))
      try Archives(url: server.url()).save(1, forKey: "n")
      try server.sql("ALTER SYSTEM SET synchronous_standby_names = 'absent'")
      try server.crash()
      try server.start()
      #expect(failure { try archives.update(Int.self, forKey: "n") { ($0 ?? 0) + 1 } }?.kind == .outcomeUnknown)
      try server.crash()
      try server.start()
      #expect(try archives.load(Int.self, forKey: "n") == 2)
    }
  }
#endif
