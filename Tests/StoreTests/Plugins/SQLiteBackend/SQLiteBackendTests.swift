#if SQLite
  import TestSupport
  import Testing

  @Suite struct SQLiteBackendTests {
    let scratch: Scratch
    let archives: Archives

    init() throws {
      scratch = try Scratch()
      archives = try Archives(url: scratch.url("sqlite", options: "busy_timeout=1"))
    }

    @discardableResult
    private func sql(_ script: String) throws -> [String] {
      try Child(["sqlite3", scratch["store"], script]).succeed().lines
    }

    @Test func sqlitesOwnShellReadsIt() throws {
      try archives.saveData(Data([1, 2]), forKey: "\u{E9}")
      #expect(try sql("SELECT key, hex(value) FROM archives; PRAGMA journal_mode") == ["\u{E9}|0102", "wal"])
      try sql("PRAGMA user_version = 3")
      #expect(failure { try Archives(url: scratch.url("sqlite")).keys() }?.kind == .tooNew)
    }

    @Test func groupsOfRowsMixNewReplacedLargeAndRemovedOnes() throws {
      var random = SeededGenerator(seed: 6)
      let store = try BackendRegistry.standard.openStore(url: scratch.url("sqlite", options: "durability=relaxed"))
      let keys = ["", ReservedKey.packedPrefix].flatMap { prefix in (0..<3000).map { prefix + "é\($0)" } }
      var expected: [String: Data] = [:]
      for _ in 0..<40 {
        let changes = keys.dropFirst(random.below(keys.count)).prefix(random.below(300)).map { key in
          let size = random.below(30) == 0 ? random.pick([nil, 5000]) : random.below(3)
          return StoreBatch.Change(key: key, data: size.map { random.bytes($0) })
        }
        try store.apply(StoreBatch(changes: changes))
        for change in changes { expected[change.key] = change.data }
      }
      let wanted = keys + [String](repeating: keys[7], count: 20)
      #expect(try store.read(wanted).map { $0?.data } == wanted.map { expected[$0] })
    }

    @Test func aLoadSeesTheFirstDeadlineThatAnotherConnectionSets() throws {
      let numbers = archives.collection("numbers", of: Int.self).indexed(by: Worker.byRemainder)
      try numbers.save(1, forKey: "a")
      #expect(try numbers.load(forKey: "a") == 1 && numbers.load(forKey: "a") == 1)
      try Archives(url: scratch.url("sqlite")).save(2, forKey: "numbers:a", expiresIn: .seconds(60))
      archives.setClock { Date() + 61 }
      #expect(try numbers.load(forKey: "a") == nil)
    }

    @Test(arguments: ["DELETE", "WAL"])
    func anotherProgramsDatabaseStaysUnchanged(mode: String) throws {
      if !Machine.isLinux, mode == "WAL" { try Test.cancel("Apple's SQLite leaves its log files behind") }
      try sql("PRAGMA journal_mode = \(mode); CREATE TABLE archives (key, value)")
      let before = try scratch.read("store")
      #expect(failure { try archives.save(1, forKey: "n") }?.message.contains("another program's") == true)
      #expect(
        try failure { try archives.keys() }?.kind == .configuration && scratch.read("store") == before
          && scratch.names() == ["store"])
    }

    @Test(arguments: [0, 100, 4096])
    func aDamagedDatabaseStaysUnchanged(offset: Int) throws {
      try Worker.start("batch", scratch.url("sqlite", name: "sound"), 1).succeed()
      try Archives(url: scratch.url("sqlite", name: "sound")).backup(to: scratch["copy"])
      try Child(["sqlite3", scratch["copy"], "PRAGMA journal_mode = WAL"]).succeed()
      var bytes = try scratch.read("copy")
      bytes.replaceSubrange(offset..<offset + 8192, with: Data(repeating: 0xAA, count: 8192))
      try scratch.write(bytes, to: "store")
      #expect(
        failure { try archives.loadData(forKey: "a") }?.kind == .corrupt
          && failure { try archives.save(1, forKey: "n") }?.kind == .corrupt)
      try archives.close()
      #expect(try scratch.read("store") == bytes)
    }

    @Test func aLockedDatabaseIsReadButNotWritten() throws {
      try archives.save(1, forKey: "n")
      let holder = try Child([
        "python3", "-uc",
        "import sqlite3, sys, time; c = sqlite3.connect(sys.argv[1]); c.execute('BEGIN IMMEDIATE'); print(1); time.sleep(600)",
        scratch["store"],
      ])
      try holder.waitForOutput()
      #expect(
        try failure { try archives.save(2, forKey: "n") }?.remedy?.contains("busy_timeout") == true
          && archives.load(Int.self, forKey: "n") == 1)
      try holder.kill()
      try archives.save(3, forKey: "n")
    }

    /// If each save began to wait only when the one before it had given up, the later ones would outlast the lock.
    @Test func savesThatQueueGiveUpTogether() throws {
      try archives.save(0, forKey: "n")
      let script = """
        import sqlite3, sys, time
        database = sqlite3.connect(sys.argv[1]); database.execute('BEGIN IMMEDIATE'); print(1); time.sleep(30)
        """
      let holder = try Child(["python3", "-uc", script, scratch["store"]])
      try holder.waitForOutput()
      let errors = try inThreads(40) { thread in failure { try archives.save(thread, forKey: "n") } }
      try holder.kill()
      #expect(errors.allSatisfy { $0?.remedy?.contains("busy_timeout") == true })
    }

    @Test func noWriteGoesIntoAFileThatHasGoneOrReplaysItsLog() throws {
      try archives.save(1, forKey: "old")
      try FileManager.default.removeItem(atPath: scratch["store"])
      #expect(failure { try archives.save(2, forKey: "n") }?.kind == .storage)
      try Worker.start("set", scratch.url("sqlite"), 3).succeed()
      #expect(try Archives(url: scratch.url("sqlite")).keys() == ["n"])
    }

    @Test func backupAndCompact() throws {
      try archives.saveData(Data(count: 4 << 20), forKey: "big")
      try archives.save(1, forKey: "n")
      try archives.remove(forKey: "big")
      try archives.backup(to: scratch["backup"])
      #expect(failure { try archives.backup(to: scratch["backup"]) }?.kind == .conflict)
      try archives.compact()
      #expect(
        try scratch.read("store").count < 100_000
          && Archives(url: "sqlite:" + scratch["backup"]).update(Int.self, forKey: "n") { ($0 ?? 0) + 1 } == 2)
    }

    @Test func anEmptyFileIsNewUnlessItHeldADatabase() throws {
      try scratch.shell(": > store; $WORKER set sqlite:store 1; : > store")
      #expect(failure { try archives.load(Int.self, forKey: "n") }?.kind == .corrupt)
      #expect(try scratch.shell("rm store; $WORKER set sqlite:store 2; $WORKER get sqlite:store") == ["2"])
    }
  }
#endif
