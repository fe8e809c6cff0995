import StoreSupport
import Synchronization
import TestSupport
import Testing

/// Other users, containers and limits.
@Suite struct SurroundingsTests {
  let scratch: Scratch

  init() throws { scratch = try Scratch() }

  @Test(.enabled(if: Machine.isRoot, "Needs root"), arguments: Schemes.plain)
  func rootLeavesNothingThatStopsTheOwner(scheme: String) throws {
    try scratch.shell(
      scheme == "file" || scheme == "lmdb" ? "mkdir store; chown -R 65534:65534 ." : "chown 65534:65534 .")
    let archives = try Archives(url: scratch.url(scheme))
    try archives.save(1, forKey: "n", expiresIn: .seconds(999))
    #expect(try archives.snapshot { try $0.count() } == 1)
    try archives.close()
    if scheme == "lmdb" {
      try scratch.shell("rm store/lock.mdb")
      try Worker.start("reopen", scratch.url(scheme, options: "readonly=true"), 1).succeed()
    }
    #expect(try Worker.start("as-nobody", scratch.url(scheme), 2).succeed().lines == ["2"])
  }

  @Test(.enabled(if: Machine.isRoot, "Needs root"), arguments: Schemes.plain, ["", "readonly=true"])
  func aUserWhoMayOnlyReadCanLoad(scheme: String, options: String) throws {
    try Worker.start("set", scratch.url(scheme), 5).succeed()
    try scratch.shell("chmod -R a+rX .")
    #expect(try Worker.start("as-nobody", scratch.url(scheme, options: options)).succeed().lines == ["5"])
  }

  /// Without the right to write its index, SQLite takes each of its own reads for a new state.
  @Test(.enabled(if: Machine.isRoot, "Needs root"), arguments: Schemes.plain)
  func aUserWhoMayOnlyReadCanListAStoreWithRecords(scheme: String) throws {
    try Worker.start("keep-records", scratch.url(scheme), 3).succeed()
    try scratch.shell("chmod -R a+rX .")
    let reader = try Worker.start("look-as-nobody", scratch.url(scheme, options: "readonly=true"))
    defer { _ = try? reader.kill() }
    try reader.waitForOutput(containing: "3 true")
  }

  @Test(.enabled(if: Machine.isLinux, "Needs Linux's ACLs"), .enabled(if: Machine.isRoot, "Needs root"))
  func aReplacedValueKeepsItsGroupAndACL() throws {
    try Worker.start("set", scratch.url("file"), 1).succeed()
    try scratch.shell("chgrp -R 65534 store; chmod -R g+rwX store; setfacl -m u:1234:r store/n")
    try Worker.start("as-nobody", scratch.url("file"), 2).succeed()
    #expect(
      try scratch.shell("stat -c %g store/n; getfacl -cn store/n") == [
        "65534", "user::rw-", "user:1234:r--", "group::rw-", "mask::rw-", "other::---",
      ])
  }

  @Test(.enabled(if: Machine.mayUnshare, "Needs a PID namespace"))
  func lmdbInTwoContainersNamesTheCause() throws {
    try Worker.start("set", scratch.url("lmdb"), 1).succeed()
    let command = ["unshare", "-pf", "--kill-child", Child.product("StoreWorker")]
    let holder = try Child(command + ["hold", scratch.url("lmdb")])
    try holder.waitForOutput()
    let outcome = try Child(["unshare", "-pf", Child.product("archivectl"), "list", scratch.url("lmdb")]).wait()
    try holder.kill()
    #expect(outcome.errors.contains("PID namespace"))
  }

  @Test(.enabled(if: Machine.isLinux, "Needs a limit on the address space"))
  func lmdbStillReadsAfterItsMapCouldNotGrow() throws {
    #expect(
      try Worker.start("small-address-space", scratch.url("lmdb", options: "durability=relaxed")).succeed().lines == [
        "true"
      ])
    try scratch.shell("rm -r store")
  }

  @Test func aStoreOfLMDB1IsRefusedByName() throws {
    try scratch.write(Data(count: 24) + [0xDE, 0xC0, 0xEF, 0xBE, 3] + Data(count: 9000), to: "store/data.mdb")
    #expect(failure { try Archives(url: scratch.url("lmdb")).keys() }?.message.contains("LMDB 1.0") == true)
    #expect(failure { try Archives(url: scratch.url("file")).removeAll() }?.message.contains("LMDB") == true)
  }

  @Test(.enabled(if: Machine.isLinux, "Needs LD_PRELOAD"))
  func aBatchOfFilesTakesFewSyncsAndNoDirectorySync() throws {
    let environment = ["LD_PRELOAD": try faultLibrary.get(), "FAULT_FOLDER": scratch.path, "COUNT_SYNCS": "1"]
    let outcome = try Worker.start(
      "many", scratch.url("file", options: "durability=relaxed"), 300, environment: environment
    ).succeed()
    #expect(try (1...15).contains(outcome.errors.count) && Archives(url: scratch.url("file")).count() == 300)
  }

  @Test(.enabled(if: Machine.isLinux, "Only Linux keeps domains in ~/.config"))
  func defaultsFollowTheHomeVariable() throws {
    try Worker.start(
      "set", "defaults:com.example.archivekit-home", 4, environment: ["HOME": scratch.path, "XDG_CONFIG_HOME": ""]
    ).succeed()
    #expect(try scratch.names(in: ".config").contains("com.example.archivekit-home.plist"))
  }

  @Test func anOpenedStoreKeepsItsOptionsUnderArchivesAndLayers() throws {
    let store = try BackendRegistry.standard.openStore(url: scratch.url("file", options: "readonly=true"))
    #expect(failure { try Archives(store: store).save(1, forKey: "n") }?.kind == .readOnly)
    #expect(
      failure {
        try Archives(url: "padded+memory:?max_size=9", backends: .withPlugins).saveData(Data(count: 9), forKey: "n")
      }?.kind == .limit)
  }

  @Test func aPaddedGzipValueReads() throws {
    let plain = try Archiver().encode(7)
    try scratch.write(Child.run("gzip", input: plain).data + Data(count: 512), to: "store/n")
    #expect(try Archives(url: scratch.url("zlib")).loadData(forKey: "n") == plain)
  }

  @Test func replacingAFileGetsPastWhatAKilledWriterLeft() throws {
    try scratch.write(Data("half"), to: "db.new")
    try Files.replace(scratch["db"], via: scratch["db.new"]) { try $0.append(Data("whole")) }
    #expect(try scratch.read("db") == Data("whole") && scratch.names() == ["db"])
  }

  @Test(.enabled(if: Machine.isLinux, "Needs a limit on threads"))
  func anAsyncCallThrowsWhenNoThreadCanStart() throws {
    #expect(try Worker.start("no-threads", "memory:").succeed().text.contains("could not start a thread"))
  }

  @Test func closingWaitsForRunningCalls() throws {
    let archives = try Archives(url: "memory:")
    let phase = Monitor(0)
    try inThreads(2) { thread in
      guard thread == 0 else {
        try waitUntil { phase.withLock { $0 == 1 } }
        try archives.close()
        return #expect(phase.withLock { $0 == 2 })
      }
      try archives.transaction { transaction in
        phase.withLock { $0 = 1 }
        try waitUntil { failure { try archives.keys() }?.kind == .closed }
        try transaction.save(1, forKey: "n")
        phase.withLock { $0 = 2 }
      }
    }
  }

  @Test(arguments: Schemes.plain)
  func readsPassWaitingWritesWhichCanBeCancelled(scheme: String) async throws {
    if !Machine.freesLockOfKilledWriter(scheme: scheme) { try Test.cancel("The lock would stay taken") }
    let url = scratch.url(scheme)
    let archives = try Archives(url: url)
    try await archives.save(0, forKey: "n")
    let holder = try Worker.start("hold-lock", url)
    try holder.waitForOutput()
    let writes = (1...40).map { number in Task { try await archives.save(number, forKey: "n") } }
    try await Task.sleep(for: .milliseconds(100))
    #expect(try await archives.entries(Int.self).map(\.value) == [0])
    for write in writes { write.cancel() }
    for write in writes { await #expect(throws: CancellationError.self) { try await write.value } }
    try holder.kill()
    try archives.close()
    #expect(try await Archives(url: url).load(Int.self, forKey: "n") == 0)
  }
}
