import TestSupport
import Testing

/// The files of an open store, when something else reads, removes or replaces them.
@Suite struct OpenFilesTests {
  static let databases = Schemes.plain.filter { $0 == "lmdb" || $0 == "sqlite" }
  let scratch: Scratch

  init() throws { scratch = try Scratch() }

  /// As for a bug report. Closing any descriptor of a file drops all of a process's POSIX locks on it.
  private func readEveryFile() throws {
    for name in try scratch.shell("find . -type f") { _ = try scratch.read(name) }
  }

  @Test(arguments: Schemes.plain)
  func aSnapshotHoldsAfterTheAppHasReadItsFiles(scheme: String) throws {
    if !Machine.isLinux, Self.databases.contains(scheme) { try Test.cancel("Needs Linux's locks on open files") }
    let archives = try Archives(url: scratch.url(scheme))
    try Worker.start("batch", scratch.url(scheme), 1).succeed()
    let first = try archives.load([String].self, forKey: "c")
    try archives.snapshot { snapshot in
      #expect(try snapshot.load([String].self, forKey: "a") == first)
      try readEveryFile()
      for round in 2...6 { try Worker.start("batch", scratch.url(scheme), round).succeed() }
      #expect(try snapshot.load([String].self, forKey: "c") == first)
    }
    #expect(try Worker.batchRound(in: archives) == 6)
  }

  @Test(arguments: Schemes.plain)
  func savingIntoARemovedFolderNamesTheCause(scheme: String) throws {
    let url = scratch.url(scheme, name: "app/store").replacing(
      "defaults:app/store?directory=" + scratch.path, with: "defaults:store?directory=" + scratch["app"])
    let archives = try Archives(url: url)
    try archives.save(1, forKey: "n")
    try scratch.shell("rm -r app")
    guard Self.databases.contains(scheme) else {
      // The others hold nothing open, and start anew.
      try archives.save(2, forKey: "n")
      return #expect(try Worker.start("get", url).succeed().lines == ["2"])
    }
    let error = failure { try archives.save(2, forKey: "n") }
    #expect(error?.kind == .storage && error?.message.contains("removed, moved or replaced") == true, "\(error as Any)")
  }

  @Test(arguments: databases, ["mv", "cp"])
  func aBackupPutOverAnOpenStoreIsNotUndone(scheme: String, command: String) throws {
    if !Machine.isLinux, scheme == "sqlite" { try Test.cancel("Only on Linux can the log be abandoned") }
    let archives = try Archives(url: scratch.url(scheme))
    try archives.save(1, forKey: "n")
    try archives.backup(to: scratch["backup"])
    for number in 2...5 { try archives.save(number, forKey: "n") }
    try scratch.shell(command + (scheme == "lmdb" ? " backup/data.mdb store" : " backup store"))
    for number in 6...7 { #expect(failure { try archives.save(number, forKey: "n") }?.kind == .storage) }
    try archives.close()
    #expect(try Archives(url: scratch.url(scheme)).load(Int.self, forKey: "n") == 1)
  }

  @Test(.timeLimit(.minutes(2)), arguments: databases)
  func anObserverOfAReplacedStoreGetsAnError(scheme: String) async throws {
    let archives = try Archives(url: scratch.url(scheme))
    try await archives.save(1, forKey: "n")
    try await archives.backup(to: scratch["backup"])
    try await archives.save(2, forKey: "n")
    var values = archives.values(Int.self, forKey: "n").makeAsyncIterator()
    #expect(try await values.next() == 2)
    try scratch.shell("mkdir old; mv store* old; mv backup store")
    do {
      _ = try await values.next()
      Issue.record("The observer went on")
    } catch let error as ArchiveError {
      #expect(error.kind == .storage)
    }
  }

  @Test(.enabled(if: Machine.isRoot, "Needs root"))
  func aUserWhoMayOnlyReadGetsASoundBackupOfABusyLMDBStore() throws {
    let url = scratch.url("lmdb", options: "durability=relaxed")
    try Worker.start("many", url, 3000).succeed()
    try scratch.shell("chmod -R a+rX .; mkdir backups; chown 65534 backups")
    let writer = try Worker.start("churn", url, 3000)
    try writer.waitForOutput()
    let backups = Result { try scratch.shell("$WORKER back-up-as-nobody 'lmdb:store?readonly=true' 20 backups") }
    try writer.kill()
    _ = try backups.get()
    for round in 0..<20 {
      let report = try Archives(url: "lmdb:" + scratch["backups/\(round)"]).verify()
      #expect(report.damaged.isEmpty && report.soundCount == 3000)
    }
  }

  @Test(arguments: databases)
  func noSaveFollowsALinkToWhereItUsedToLead(scheme: String) throws {
    try scratch.shell("$WORKER set \(scheme):first 1; $WORKER set \(scheme):second 2; ln -s first store")
    let archives = try Archives(url: scratch.url(scheme))
    try archives.save(3, forKey: "n")
    try scratch.shell("ln -sfn second store")
    #expect(failure { try archives.save(4, forKey: "n") }?.kind == .storage)
  }

  @Test(.enabled(if: Machine.isLinux, "Needs Linux's locks on open files"))
  func theAppsOwnLocksSurviveOurReadingItsFiles() throws {
    let path = try scratch.write(Data("a database"), to: "store/app.db")
    let descriptor = open(path, O_RDWR | O_CLOEXEC)
    #expect(lockf(descriptor, F_TLOCK, 0) == 0)
    let archives = try Archives(url: scratch.url("cache+file", options: "capacity=9000"))
    try archives.save(1, forKey: "n")
    for _ in 0..<20 { #expect(try archives.verify().skipped == ["app.db"]) }
    try archives.removeAll()
    func openCount() throws -> Int { try scratch.shell("find /proc/\(getpid())/fd -lname '\(path)' || true").count }
    let script = "import fcntl, sys; fcntl.lockf(open(sys.argv[1], 'r+'), fcntl.LOCK_EX | fcntl.LOCK_NB)"
    #expect(try Child.run("python3", "-c", script, path).errors.contains("BlockingIOError"))
    // The app's descriptor, and one of ours that has to stay open.
    #expect(try openCount() == 2)

    close(descriptor)
    _ = try archives.verify()
    #expect(try openCount() == 0)
  }

  #if SQLite
    @Test(.enabled(if: Machine.isLinux, "Needs Linux's locks on open files"))
    func savesAreKeptAfterTheAppHasReadItsDatabase() throws {
      let archives = try Archives(url: scratch.url("sqlite"))
      try archives.save(1, forKey: "n")
      try readEveryFile()
      // Finding no lock, the shell would take itself for the last connection, and delete the log.
      try scratch.shell("sqlite3 store 'SELECT count(*) FROM archives'")
      try archives.save(2, forKey: "n")
      #expect(try scratch.shell("$WORKER get sqlite:store") == ["2"])
    }

    @Test(.enabled(if: Machine.isRoot, "Needs root"))
    func aClosedDatabaseIsReadInAFolderThatMayNotBeWritten() throws {
      let archives = try Archives(url: scratch.url("sqlite"))
      try archives.save(5, forKey: "n")
      try archives.close()
      try scratch.shell("mkdir resources; cp store resources; chmod -R a+rX resources")
      #expect(try scratch.shell("$WORKER as-nobody 'sqlite:resources/store?readonly=true'") == ["5"])
    }
  #endif
}
