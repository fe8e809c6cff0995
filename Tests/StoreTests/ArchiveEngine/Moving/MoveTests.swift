import Synchronization
import TestSupport
import Testing

@Suite struct MoveTests {
  let scratch: Scratch

  init() throws { scratch = try Scratch() }

  private func open(_ scheme: String, _ name: String, options: String = "") throws -> Archives {
    try Archives(url: scratch.url(scheme, name: name, options: options))
  }

  @Test(arguments: Schemes.plain, Schemes.plain)
  func allThatAStoreHoldsComesAlong(from: String, to: String) throws {
    let source = try open(from, "old")
    try RecordsFixture.write(to: source)
    let report = try source.move(to: open("zlib+" + to, "new"))
    #expect(report.copiedCount == 5 && report.leftBehind.isEmpty)
    // A handle that may not write cannot build an index anew.
    let destination = try open("zlib+" + to, "new", options: "readonly=true")
    #expect(try RecordsFixture.differences(in: destination) == [])
    #expect(try destination.statistics { _ in }.indexes.map(\.isBuilt) == [Bool](repeating: true, count: 6))
    #expect(try source.differences(from: destination) == [])
  }

  @Test func uniquenessBindsAtTheDestinationFromItsFirstMoment() throws {
    try Members(open("lmdb", "old")).add(0..<3)
    try open("lmdb", "old").move(to: open("file", "new"))
    let members = try Members(open("file", "new"))
    #expect(failure { try members.archives.save(1, forKey: "members:9") }?.kind == .unsupported)
    #expect(failure { try members.all.save(Members.member(1), forKey: "9") }?.kind == .conflict)
  }

  @Test(arguments: Schemes.plain)
  func whatIsWrittenMeanwhileComesAlong(scheme: String) throws {
    let members = try Members(open(scheme, "old"))
    try members.add(0..<40)
    try members.archives.save("token", forKey: "a login", expiresIn: .seconds(60))
    let byDecade = ArchiveIndex<Members.Member, Int>("decade") { $0.age / 10 }
    var hasWritten = false
    try open(scheme, "old").move(to: open("lmdb", "new")) { progress in
      guard progress.stage == .values, progress.doneCount == progress.totalCount, !exchange(&hasWritten, with: true)
      else { return }
      try members.add(40..<50)
      try members.all.remove(forKey: "3")
      try members.archives.touch(forKey: "a login", expiresIn: nil)
      try members.all.buildIndex(byDecade)
      // These two exchange a unique value.
      try members.archives.batch { batch in
        try batch.save(Members.member(1), forKey: "0", in: members.all.indexed(by: byDecade))
        try batch.save(Members.member(0), forKey: "1", in: members.all.indexed(by: byDecade))
      }
    }
    let moved = try Members(open("lmdb", "new", options: "readonly=true"))
    #expect(
      try moved.all.count() == 49 && moved.count(aged: 3) == 4 && moved.archives.deadline(forKey: "a login") == nil)
    #expect(try moved.all.query(Members.byEmail, equals: "m0@example.com").keys() == ["1"])
    #expect(try moved.archives.statistics { _ in }.indexes.map(\.entries) == [49, 49, 49])
    #expect(try moved.archives.verify().damaged.isEmpty && members.archives.differences(from: moved.archives) == [])
  }

  @Test func aMoveGoesOnWhereItHasStopped() throws {
    let source = try open("lmdb", "old")
    try source.batch { for number in 100..<400 { try $0.save(number, forKey: "\(number)") } }
    try source.moveInPart(to: open("lmdb", "new"), valueCount: 100)
    try source.remove(forKey: "100")
    var first: TransferProgress?
    let report = try source.move(to: open("lmdb", "new")) { first = first ?? $0 }
    #expect(first?.doneCount ?? 0 >= 100 && first?.totalCount == 299 && report.copiedCount <= 200)
    #expect(try source.differences(from: open("lmdb", "new")) == [] && source.move(to: open("lmdb", "new")).wasSealed)
  }

  @Test func aDamagedNoteMakesTheMoveCompareEverything() throws {
    let members = try Members(open("lmdb", "old"))
    try members.add(0..<20)
    try members.archives.moveInPart(to: open("lmdb", "new"))
    try members.all.remove(forKey: "0")
    try BackendRegistry.standard.openStore(url: scratch.url("lmdb", name: "old")).replaceRecords(
      "#move:", with: Data([1]))
    try members.archives.move(to: open("lmdb", "new"))
    let moved = try Members(open("lmdb", "new"))
    #expect(try moved.all.count() == 19 && moved.count(aged: 0) == 1 && moved.archives.verify().damaged.isEmpty)
  }

  @Test func aCacheArrivesAsAnOrdinaryStore() throws {
    let cache = try open("cache+lmdb", "old", options: "capacity=100000")
    try cache.save(1, forKey: "a")
    try cache.move(to: open("lmdb", "new"))
    #expect(try open("lmdb", "new").load(Int.self, forKey: "a") == 1)
    #expect(
      try BackendRegistry.standard.openStore(url: scratch.url("lmdb", name: "new")).recordNames() == [
        "#move", "catalog",
      ])
  }

  @Test func aPreferenceStaysNativeThroughTwoMoves() throws {
    let size = Preference("size", default: 0)
    let blob = Preference("blob", default: Data())
    try open("defaults", "first").set(14, for: size)
    try open("defaults", "first").set(Data([1, 2]), for: blob)
    try open("defaults", "first").move(to: open("lmdb", "second"))
    #expect(
      try open("lmdb", "second").value(for: size) == 14 && open("lmdb", "second").value(for: blob) == Data([1, 2]))
    try open("lmdb", "second").move(to: open("defaults", "third"))
    let domain = try PlistValue(data: scratch.read("third.plist"))
    #expect(domain["size"] == .integer(14) && domain["blob"] == .data(Data([1, 2])))
  }

  @Test func whatOtherProgramsChangeInAFolderIsFound() throws {
    let source = try open("file", "old")
    for key in ["changed", "kept", "removed"] { try source.save(1, forKey: key) }
    try scratch.write(Data([0xFF, 0xD8]), to: "old/photo.jpg")
    try scratch.write(Data(), to: "old/inner/file")
    var hasChanged = false
    let report = try source.move(to: open("lmdb", "new")) { progress in
      guard progress.doneCount == progress.totalCount, !exchange(&hasChanged, with: true) else { return }
      for name in ["added", "changed"] { try scratch.write(Archiver().encode(2), to: "old/" + name) }
      try FileManager.default.removeItem(atPath: scratch["old/removed"])
    }
    #expect(report.leftBehind == ["inner", "photo.jpg"] && report.caughtUpCount == 3)
    #expect(
      try open("lmdb", "new").entries(Int.self).map { "\($0.key) \($0.value)" } == ["added 2", "changed 2", "kept 1"])
  }

  @Test func whatAnotherProgramChangesInADomainIsFound() throws {
    try scratch.write(PlistValue.dictionary(["a": .integer(1), "b": .integer(1)]).encoded(as: .xml), to: "old.plist")
    var hasChanged = false
    try open("defaults", "old").move(to: open("lmdb", "new")) { progress in
      guard progress.doneCount == progress.totalCount, !exchange(&hasChanged, with: true) else { return }
      let text = String(decoding: try scratch.read("old.plist"), as: UTF8.self)
      try scratch.write(Data(text.replacing("<key>a</key>", with: "<key>c</key>")), to: "old.plist")
    }
    #expect(try open("lmdb", "new").keys() == ["b", "c"])
  }

  @Test func whatAnotherProgramRemovesFromADomainBehindALayerIsFound() throws {
    let source = try open("zlib+defaults", "old")
    try source.save(1, forKey: "kept")
    try source.save(2, forKey: "removed")
    var hasChanged = false
    try source.move(to: open("lmdb", "new")) { progress in
      guard progress.doneCount == progress.totalCount, !exchange(&hasChanged, with: true) else { return }
      let text = String(decoding: try scratch.read("old.plist"), as: UTF8.self)
      try scratch.write(Data(text.replacing(#/<key>removed</key>\s*<data>[^<]*</data>/#, with: "")), to: "old.plist")
    }
    #expect(try open("lmdb", "new").keys() == ["kept"])
  }

  @Test(arguments: Schemes.plain)
  func aCancelledMoveLeavesBothStoresUsable(scheme: String) throws {
    let members = try Members(open(scheme, "old"))
    try members.add(0..<10)
    try members.archives.moveInPart(to: open(scheme, "new"))
    try members.add(10..<12)
    #expect(try members.archives.statistics { _ in }.isBeingMoved)
    #expect(try members.archives.cancelMove(to: open(scheme, "new")))
    try members.add(12..<14)
    func records(_ name: String) throws -> [String] {
      try BackendRegistry.standard.openStore(url: scratch.url(scheme, name: name)).recordNames()
    }
    #expect(try open(scheme, "new").keys() == [] && records("new") == ["catalog"])
    #expect(try !records("old").contains { $0.hasPrefix("#move:") })
    #expect(try members.archives.move(to: open(scheme, "new")).copiedCount == 14)
    #expect(failure { try members.archives.cancelMove(to: open(scheme, "new")) }?.kind == .moved)
  }

  @Test func cancellingNeverEmptiesAnotherStore() throws {
    for name in ["old", "other", "unrelated"] { try open("lmdb", name).save(1, forKey: name) }
    try open("lmdb", "old").moveInPart(to: open("lmdb", "new"))
    try open("lmdb", "other").moveInPart(to: open("lmdb", "filling"))
    #expect(
      failure { try open("lmdb", "new").cancelMove(to: open("lmdb", "old")) }?.message.contains("being filled") == true)
    let error = failure { try open("lmdb", "old").cancelMove(to: open("lmdb", "unrelated")) }
    #expect(error?.message.hasPrefix("the move is cancelled, but its destination was not emptied") == true)
    #expect(try !open("lmdb", "old").cancelMove(to: open("lmdb", "filling")))
    try open("lmdb", "other").move(to: open("lmdb", "filling"))
    #expect(try open("lmdb", "unrelated").keys() == ["unrelated"] && open("lmdb", "filling").keys() == ["other"])
    #expect(try open("lmdb", "old").cancelMove(to: open("lmdb", "new")))
  }

  @Test func whatOthersPutIntoTheDestinationStays() throws {
    let source = try open("file", "old")
    try source.set(1, for: Preference("a", default: 0))
    try scratch.write(PlistValue.integer(1).encoded(as: .xml), to: "old/b.plist")
    try scratch.write(Data([0xFF]), to: "old/photo.jpg")

    try source.moveInPart(to: open("defaults", "domain"), valueCount: 2)
    let text = String(decoding: try scratch.read("domain.plist"), as: UTF8.self)
    try scratch.write(
      Data(text.replacing("<key>a</key>", with: "<key>flag</key><true/><key>token</key><data>AQ==</data><key>a</key>")),
      to: "domain.plist")
    #expect(try source.cancelMove(to: open("defaults", "domain")))
    #expect(try open("defaults", "domain").keys() == ["flag", "token"])

    try source.moveInPart(to: open("file", "new"), valueCount: 2)
    #expect(try source.cancelMove(to: open("file", "new")) && open("file", "new").keys() == [])
    let report = try source.move(to: open("file", "new"), checksValues: false) { _ in
      try scratch.write(Data("Read me"), to: "new/README")
    }
    #expect(try report.leftBehind == ["photo.jpg"] && open("file", "new").keys() == ["README", "a", "b.plist"])
  }

  @Test func aSourceThatIsRestoredFromABackupIsComparedAgain() throws {
    let source = try open("lmdb", "old")
    try source.batch { for number in 100..<200 { try $0.save(100, forKey: "\(number)") } }
    try source.moveInPart(to: open("lmdb", "new"), valueCount: 1)
    try source.backup(to: scratch["restored"])
    try source.batch { batch in
      try batch.save(50, forKey: "110")
      try batch.save(150, forKey: "199")
    }
    try source.moveInPart(to: open("lmdb", "new"), valueCount: 20)
    try open("lmdb", "restored").move(to: open("lmdb", "new"))
    #expect(try open("lmdb", "new").entries(Int.self).allSatisfy { $0.value == 100 })
  }

  @Test func aStepThatWasRecordedAndNeverWrittenHidesNoRestore() throws {
    let old = InterceptedStore()
    let new = InterceptedStore()
    let restored = InterceptedStore()
    let source = Archives(store: old)
    let destination = Archives(store: new)
    func saveAll(_ value: Int) throws {
      try source.batch { for key in 100..<200 { try $0.save(value, forKey: "\(key)") } }
    }
    try saveAll(1)
    try source.moveInPart(to: destination)
    // A run first records that it has taken over, and then its next step.
    let commitCount = Atomic(0)
    old.afterEachExclusiveWrite { if commitCount.add(1, ordering: .relaxed).newValue == 2 { throw Interruption() } }
    #expect(failure { try source.move(to: destination) }?.underlyingError is Interruption)
    try restored.base.apply(old.contents)
    try saveAll(2)
    new.afterEachPlainWrite { throw Interruption() }
    #expect(failure { try source.move(to: destination) }?.underlyingError is Interruption)
    new.afterEachPlainWrite {}
    try Archives(store: restored).move(to: destination)
    #expect(try destination.entries(Int.self).count { $0.value == 1 } == 100)
  }

  @Test func twoRunsThatBeginAtOnceLeaveNoMoveWithoutADestination() throws {
    let old = InterceptedStore()
    let new = InterceptedStore()
    let source = Archives(store: old)
    let destination = Archives(store: new)
    try source.save(1, forKey: "a", expiresIn: .seconds(999))
    let before = try old.contents
    old.afterEachExclusiveWrite { if try old.contents.changes.count > before.changes.count { throw Interruption() } }
    #expect(failure { try source.move(to: destination) }?.underlyingError is Interruption)
    old.afterEachExclusiveWrite {}
    // The first run's commit to the source is put off until the second has claimed the destination.
    let noting = try old.contents
    try old.base.apply(before)
    new.afterEachExclusiveWrite {
      new.afterEachExclusiveWrite {}
      try old.base.apply(noting)
    }
    try source.move(to: destination)
    #expect(try destination.keys() == ["a"])
  }

  @Test func aRunWhoseClaimIsCancelledLeavesNoMoveWithoutADestination() throws {
    let old = InterceptedStore()
    let new = InterceptedStore()
    let source = Archives(store: old)
    let destination = Archives(store: new)
    try source.save(1, forKey: "a", expiresIn: .seconds(999))
    // The run has claimed the destination, and pauses before its commit to the source.
    new.afterEachExclusiveWrite {
      new.afterEachExclusiveWrite {}
      try Archives(store: old).cancelMove(to: Archives(store: new))
    }
    #expect(failure { try source.move(to: destination) }?.kind == .conflict)
    #expect(try !source.statistics { _ in }.isBeingMoved)
    try source.move(to: destination)
    #expect(try destination.keys() == ["a"])
  }

  /// After each step of the move, the writer changes more keys than a first hold copies.
  @Test func aMoveEndsAlthoughAWriterOutrunsIt() throws {
    let source = try open("lmdb", "old", options: "durability=relaxed")
    var round = 0
    func rewriteAll() throws {
      round += 1
      try source.batch { for number in 0..<3000 { $0.saveData(Data([UInt8(round)]), forKey: "\(number)") } }
    }
    try rewriteAll()
    try source.move(to: open("lmdb", "new"), checksValues: false) { progress in
      try #require(round < 100)
      if progress.stage == .changes || progress.doneCount == progress.totalCount { try rewriteAll() }
    }
    #expect(try source.differences(from: open("lmdb", "new")) == [])
  }

  /// The writer adds a whole step's keys whenever the pass nears the end. One hold outlasts the first lease.
  @Test func aMoveEndsAlthoughAWriterAppendsFasterThanItCopies() throws {
    let old = InterceptedStore()
    let new = InterceptedStore()
    let source = Archives(store: old)
    var count = 0
    func append() throws {
      try source.batch {
        for number in count..<count + 8000 { $0.saveData(Data([1]), forKey: "\(1_000_000 + number)") }
      }
      count += 8000
    }
    try append()
    let hasPaused = Atomic(false)
    new.afterEachPlainWrite {
      if old.isLocked, !hasPaused.exchange(true, ordering: .relaxed) { Thread.sleep(forTimeInterval: 1.2) }
    }
    try source.move(to: Archives(store: new), checksValues: false) { progress in
      try #require(count < 200_000)
      if progress.stage == .values, progress.doneCount + 8000 >= count { try append() }
    }
    #expect(try count > 40_000 && Archives(store: new).count() == count)
  }

  @Test func aWriteUnderAStoresOwnLockIsNotedAndMeetsTheSeal() throws {
    let store = try BackendRegistry.standard.openStore(url: scratch.url("lmdb", name: "old"))
    func write(_ number: Int) throws {
      try store.applyExclusively { _ in StoreBatch(changes: [.init(key: "a", data: try Archiver().encode(number))]) }
    }
    try write(1)
    try open("lmdb", "old").move(to: open("lmdb", "new")) { if $0.stage == .values { try write(2) } }
    #expect(try open("lmdb", "new").load(Int.self, forKey: "a") == 2 && failure { try write(3) }?.kind == .moved)
  }

  @Test func cancellingTheTaskStopsTheMove() async throws {
    let source = try open("lmdb", "old")
    let destination = try open("lmdb", "new")
    try Members(source).add(0..<100)
    let (steps, report) = AsyncStream.makeStream(of: Void.self)
    let mayGoOn = DispatchSemaphore(value: 0)
    let task = Task {
      try await source.move(to: destination) { _ in
        report.yield()
        mayGoOn.wait()
      }
    }
    for await _ in steps { break }
    task.cancel()
    mayGoOn.signal()
    await #expect(throws: CancellationError.self) { try await task.value }
    #expect(try await source.count() == 100)
    #expect(try await source.cancelMove(to: destination))
  }

  @Test(.enabled(if: Machine.isLinux, "Needs LD_PRELOAD"))
  func bothStoresAreWrittenDurably() throws {
    func syncCount(_ options: String) throws -> Int {
      let stores = ["old", "new"].map { scratch.url("file", name: $0 + options, options: options) }
      try Archives(url: stores[0]).save(1, forKey: "a")
      let environment = ["LD_PRELOAD": try faultLibrary.get(), "COUNT_SYNCS": "1", "FAULT_FOLDER": scratch.path]
      let outcome = try Child([Child.product("archivectl"), "move"] + stores, environment: environment).succeed()
      return outcome.errors.count { $0 == "." }
    }
    #expect(try syncCount("durability=relaxed") == syncCount("durability=full"))
  }

  #if Encryption
    @Test func aStoreIsEncryptedByMovingIt() throws {
      try open("file", "old").save("a secret", forKey: "k")
      try open("file", "old").move(to: open("encrypted+lmdb", "new"))
      #expect(try open("encrypted+lmdb", "new").load(String.self, forKey: "k") == "a secret")
      #expect(try !scratch.read("new/data.mdb").contains("a secret".utf8))
    }
  #endif
}
