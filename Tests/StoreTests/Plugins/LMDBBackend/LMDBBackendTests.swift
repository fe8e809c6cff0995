import Synchronization
import TestSupport
import Testing

@Suite struct LMDBBackendTests {
  let scratch: Scratch
  let archives: Archives

  init() throws {
    scratch = try Scratch()
    archives = try Archives(url: scratch.url("lmdb"))
    try archives.save(1, forKey: "n")
  }

  private var fileSize: Int { get throws { try scratch.read("store/data.mdb").count } }

  @Test func followsAMapThatAnotherProcessGrew() throws {
    try Worker.start("grow", scratch.url("lmdb"), 20).succeed()
    #expect(try archives.loadData(forKey: "big-19") == Data(repeating: 19, count: 8 << 20))
    try archives.save(2, forKey: "n")
    #expect(try archives.keys().count == 21)
  }

  @Test func lmdbsOwnToolsOpenIt() throws {
    try archives.save(1, forKey: String(repeating: "k", count: 1000))
    #expect(try Child.run("mdb_stat", scratch["store"]).text.contains("Entries: 2"))
    #expect(try Child.run("mdb_dump", "-p", scratch["store"]).text.contains("\n n\n bplist00"))
  }

  @Test func theSlotsOfKilledReadersAreCleared() throws {
    let reader = try Worker.start("hold", scratch.url("lmdb"))
    try reader.waitForOutput()
    try reader.kill()
    func isListed() throws -> Bool {
      try Child.run("mdb_stat", "-r", scratch["store"]).text.contains(" \(reader.identifier) ")
    }
    #expect(try isListed())
    for number in 0..<40 { try archives.save(number, forKey: "n") }
    #expect(try !isListed())
  }

  @Test func anotherSpellingOfThePathIsTheSameStore() throws {
    try FileManager.default.createSymbolicLink(atPath: scratch["link"], withDestinationPath: scratch["store"])
    let twin = try Archives(url: "lmdb:" + scratch["link"])
    try twin.save(2, forKey: "n")
    try twin.close()
    #expect(try archives.update(Int.self, forKey: "n") { ($0 ?? 0) + 1 } == 3)
  }

  @Test(.enabled(if: Machine.isLinux, "Needs LD_PRELOAD"), arguments: 1...9)
  func aProcessThatIsKilledWhileOpeningHarmsNoOther(step: Int) throws {
    for key in ["a", "b"] { try archives.save(1, forKey: key) }
    try archives.close()
    let faults = [
      "LD_PRELOAD": try faultLibrary.get(), "FAULT_FOLDER": scratch.path, "FAULT_STEP": "\(step)", "FAULT_ERRNO": "0",
      "FAULT_PAUSE": "1",
    ]
    let doomed = try Worker.start("single", scratch.url("lmdb"), environment: faults)
    try doomed.waitForOutput()
    try Worker.start("count", scratch.url("lmdb"), 1).succeed()
    #expect(
      try doomed.wait().status == 128 + SIGKILL
        && Archives(url: scratch.url("lmdb")).keys() == ["a", "b", "counter", "n"])
  }

  @Test func processesOpenAndCloseAtOnce() throws {
    try archives.close()
    for worker in try (0..<3).map({ _ in try Worker.start("reopen", scratch.url("lmdb"), 500) }) {
      #expect(try worker.succeed().lines == Array(repeating: "1", count: 500))
    }
  }

  @Test(arguments: ["rm -r store", "mv store old; cp -r backup store", "cp backup/data.mdb new; mv new store/data.mdb"])
  func noWriteIsAcknowledgedIntoFilesThatHaveGone(change: String) throws {
    try archives.backup(to: scratch["backup"])
    try archives.save(2, forKey: "n")
    try Child(["sh", "-c", "cd '\(scratch.path)'; " + change]).succeed()
    #expect(failure { try archives.save(3, forKey: "n") }?.kind == .storage)
    let fresh = try Archives(url: scratch.url("lmdb"))
    #expect(try fresh.load(Int.self, forKey: "n") == (change.hasPrefix("rm") ? nil : 1))
    try fresh.save(4, forKey: "later")
    #expect(try Child.run("mdb_dump", "-p", scratch["store"]).text.contains("\n later\n"))
  }

  @Test func aHandleNeverReopensAnotherDirectory() throws {
    try archives.backup(to: scratch["backup"])
    try Child(["sh", "-c", "cd '\(scratch.path)'; mv store old; mv backup store"]).succeed()
    #expect(failure(archives.compact)?.kind == .storage)
    try Archives(url: scratch.url("lmdb", name: "old")).save(2, forKey: "n")
    #expect(try Archives(url: scratch.url("lmdb")).load(Int.self, forKey: "n") == 1)
  }

  @Test func aLinkThatIsPointedElsewhereMovesNoWrite() throws {
    try archives.backup(to: scratch["other"])
    try archives.close()
    try Child(["ln", "-s", scratch["store"], scratch["link"]]).succeed()
    let reader = try Archives(url: scratch.url("lmdb", name: "link", options: "readonly=true"))
    #expect(try reader.keys() == ["n"])
    try Child(["ln", "-sfn", scratch["other"], scratch["link"]]).succeed()
    try Archives(url: scratch.url("lmdb")).save(2, forKey: "n")
    #expect(try reader.load(Int.self, forKey: "n") == 2)
    #expect(try Archives(url: scratch.url("lmdb", name: "other")).load(Int.self, forKey: "n") == 1)
  }

  @Test func startingProcessesDoesNotHinderCompaction() throws {
    let isDone = Atomic(false)
    try inThreads(3) { thread in
      while thread > 0, !isDone.load(ordering: .relaxed) { try Child(["true"]).succeed() }
      defer { isDone.store(true, ordering: .relaxed) }
      for _ in 0..<(thread == 0 ? 30 : 0) {
        #expect(try archives.keys() == ["n"])
        try archives.compact()
      }
    }
  }

  @Test func ofTwoBackupsToOnePlaceOneSucceeds() throws {
    try archives.saveData(Data(count: 8 << 20), forKey: "big")
    let errors = try inThreads(2) { _ in failure { try archives.backup(to: scratch["backup"]) }?.kind }
    #expect(Set(errors) == [nil, .conflict])
    #expect(try Archives(url: "lmdb:" + scratch["backup"]).loadData(forKey: "big")?.count == 8 << 20)
  }

  @Test func aDamagedLongKeyHarmsOnlyItself() throws {
    try Child(["mdb_load", "-T", scratch["store"]], input: Data(String(repeating: "k", count: 511) + "\njunk\n"))
      .succeed()
    #expect(try archives.keys() == ["n"] && archives.verify().damaged.map(\.kind) == [.corrupt])
  }

  @Test func backupAndCompact() throws {
    try archives.saveData(Data(count: 4 << 20), forKey: "big")
    try archives.remove(forKey: "big")
    try archives.backup(to: scratch["backup"])
    #expect(try Archives(url: "lmdb:" + scratch["backup"]).keys() == ["n"])
    #expect(failure { try archives.backup(to: scratch["backup"]) }?.kind == .conflict)
    let other = try Worker.start("hold", scratch.url("lmdb"))
    try other.waitForOutput()
    #expect(try failure(archives.compact)?.kind == .conflict && fileSize > 4 << 20)
    try other.kill()
    try archives.compact()
    #expect(try fileSize < 100_000 && archives.update(Int.self, forKey: "n") { ($0 ?? 0) + 1 } == 2)
  }

  @Test func aFileWhoseCreationWasCutShortIsANewStore() throws {
    // After the one commit so far, the first page is still as LMDB has set it up.
    try scratch.write(scratch.read("store/data.mdb").prefix(Int(getpagesize())), to: "cut/data.mdb")
    #expect(failure { try Archives(url: "lmdb:\(scratch["cut"])?create=false") }?.kind == .configuration)
    let cut = try Archives(url: "lmdb:" + scratch["cut"])
    #expect(try cut.keys() == [])
    try cut.save(2, forKey: "n")
    #expect(try cut.load(Int.self, forKey: "n") == 2)
  }

  @Test(arguments: [100, 8192, 50_000])
  func aTruncatedFileIsAnErrorNotASignal(length: Int) throws {
    try archives.saveData(Data(count: 100_000), forKey: "big")
    let cut = try scratch.read("store/data.mdb").prefix(length)
    try scratch.write(cut, to: "cut/data.mdb")
    #expect(failure { try Archives(url: "lmdb:" + scratch["cut"]).loadData(forKey: "big") }?.kind == .corrupt)
    #expect(try scratch.read("cut/data.mdb") == cut)
  }
}
