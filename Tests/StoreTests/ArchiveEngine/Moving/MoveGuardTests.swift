import Synchronization
import TestSupport
import Testing

@Suite struct MoveGuardTests {
  let scratch: Scratch
  let source: Archives

  init() throws {
    scratch = try Scratch()
    source = try Archives(url: scratch.url("lmdb", name: "old"))
    try source.save(1, forKey: "a")
    try source.save([String(repeating: "x", count: 500)], forKey: "large")
  }

  private func open(_ scheme: String, _ name: String = "new", options: String = "") throws -> Archives {
    try Archives(url: scratch.url(scheme, name: name, options: options))
  }

  /// What stops a move, and its dry run alike. The source stays usable.
  private func refusal(to destination: Archives, from other: Archives? = nil) throws -> String {
    let source = other ?? source
    let messages = [true, false].map { dryRun in failure { try source.move(to: destination, dryRun: dryRun) }?.message }
    try source.save(2, forKey: "a")
    #expect(messages[0] == messages[1])
    return messages[1] ?? ""
  }

  @Test func theDestinationMustBeEmptyAndLast() throws {
    try open("lmdb").save(1, forKey: "other")
    #expect(try refusal(to: open("lmdb")) == "the destination is not empty")
    #expect(try refusal(to: open("zlib+memory")).contains("in memory"))
    #expect(try refusal(to: open("cache+lmdb", "cache", options: "capacity=99999")).contains("is a cache"))
    #expect(try !source.statistics { _ in }.isBeingMoved)
  }

  @Test func oneStoreUnderTwoSpellingsIsRefused() throws {
    try FileManager.default.createSymbolicLink(atPath: scratch["link"], withDestinationPath: scratch["old"])
    for scheme in ["lmdb", "zlib+lmdb", "checked+lmdb"] {
      #expect(try refusal(to: open(scheme, "link")).contains("the same store"))
    }
    try source.removeAll()
    #expect(try refusal(to: open("checked+lmdb", "link")).contains("the same store"))
  }

  @Test func aDestinationInsideTheSourcesFolderIsRefused() throws {
    #expect(try refusal(to: open("lmdb", "files/inner/db"), from: open("file", "files")).contains("lies inside"))
    try open("file", "files").move(to: open("lmdb", "files-new"))
  }

  @Test(arguments: [("lmdb", "other"), ("zlib+lmdb", "new"), ("checked+lmdb", "new")])
  func aDestinationThatNextDoesNotNameIsRefused(scheme: String, name: String) throws {
    let archives = try Archives(url: scratch.url("lmdb", name: "old"), next: scratch.url("lmdb", name: "new"))
    #expect(try refusal(to: open(scheme, name), from: archives).contains("could not follow"))
    #expect(try open(scheme, name).count() == 0 && !source.statistics { _ in }.isBeingMoved)
  }

  @Test func aDryRunNoticesAStoreThatIsReadOnly() throws {
    #expect(try refusal(to: open("lmdb", options: "readonly=true")) == "the store cannot be changed")
  }

  /// The first run is paused before it gets its token, and wakes up when the second has sealed the source.
  @Test func aRunThatWakesUpAfterTheSealEmptiesNothing() throws {
    struct Kill: Error {}
    let old = InterceptedStore()
    let new = InterceptedStore()
    try Members(Archives(store: old)).add(0..<100)
    let isFirstCommit = Atomic(true)
    old.afterEachExclusiveWrite {
      if old.base.mayHaveMoveMark { throw Kill() }
      if isFirstCommit.exchange(false, ordering: .relaxed) {
        _ = try? Archives(store: old).move(to: Archives(store: new))
      }
    }
    #expect(failure { try Archives(store: old).move(to: Archives(store: new)) }?.kind == .conflict)
    #expect(try Archives(store: old).move(to: Archives(store: new)).wasSealed)
    #expect(try Members(Archives(store: new)).count(aged: 1) == 10 && Archives(store: new).count() == 100)
  }

  @Test func aSecondMoveIsRefused() throws {
    try source.moveInPart(to: open("lmdb"))
    #expect(try refusal(to: open("lmdb", "third")).hasPrefix("another move of the source is under way"))
    #expect(try !scratch.names().contains("third"))
    let other = try open("lmdb", "other")
    #expect(try refusal(to: open("lmdb"), from: other).contains("another move"))
  }

  @Test func aRunThatWasTakenForDeadCannotGoOn() throws {
    let error = failure {
      try source.move(to: open("lmdb")) { _ in
        try source.move(to: open("lmdb"))
        try open("lmdb").save(5, forKey: "large")
      }
    }
    #expect(try error?.kind == .conflict && open("lmdb").load(Int.self, forKey: "large") == 5)
  }

  /// The first run has found no notes, and stalls until its hold has ended. The second has then cleared a note on a key
  /// that its pass has yet to reach.
  @Test func aRunThatWakesUpInItsLastHoldSealsNothing() throws {
    let old = Archives(store: InterceptedStore())
    let new = InterceptedStore()
    try old.save(1, forKey: "a")
    let isArmed = Atomic(false)
    new.afterEachPlainWrite {
      guard isArmed.exchange(false, ordering: .relaxed) else { return }
      try old.save(2, forKey: "z")
      try old.moveInPart(to: Archives(store: new))
    }
    let error = failure { try old.move(to: Archives(store: new)) { _ in isArmed.store(true, ordering: .relaxed) } }
    #expect(error?.kind == .conflict)
    try old.move(to: Archives(store: new))
    #expect(try Archives(store: new).keys() == ["a", "z"])
  }

  @Test func aRunStopsOnceItsMoveIsCancelled() throws {
    try source.batch { for number in 0..<100 { try $0.save(number, forKey: "\(number)") } }
    var stepCount = 0
    let error = failure {
      try source.move(to: open("lmdb")) { _ in
        stepCount += 1
        try source.cancelMove(to: nil)
      }
    }
    #expect(error?.kind == .conflict && stepCount == 1)
  }

  @Test func aValueThatIsTooLargeIsNamed() throws {
    let small = try open("lmdb", options: "max_size=400")
    #expect(try source.move(to: small, dryRun: true).obstacles.map(\.key) == ["large"])
    let error = failure { try source.move(to: small) }
    #expect(error?.kind == .limit && error?.key == "large" && error?.remedy?.contains("or cancel it") == true)
    try source.remove(forKey: "large")
    try source.move(to: small)
    #expect(try small.keys() == ["a"])
  }

  @Test func aDryRunCountsWhatTheLayersAdd() throws {
    let size = try #require(try source.loadData(forKey: "large")).count
    #expect(try source.move(to: open("lmdb", options: "max_size=\(size)"), dryRun: true).obstacles.isEmpty)
    #expect(try source.move(to: open("checked+lmdb", options: "max_size=\(size)"), dryRun: true).obstacles.count == 1)
  }

  @Test func aDamagedValueIsNamedAndCanBeReplaced() throws {
    var bytes = try #require(try source.loadData(forKey: "large"))
    bytes[100] ^= 1
    try source.saveData(bytes, forKey: "large")
    let error = failure { try source.move(to: open("lmdb")) }
    #expect(error?.kind == .corrupt && error?.key == "large")
    try source.save(2, forKey: "large")
    try source.move(to: open("lmdb"))
    #expect(try open("lmdb").load(Int.self, forKeys: ["a", "large"]) == ["a": 1, "large": 2])
  }

  @Test func aValueThatIsDamagedBehindTheCopyStopsTheSeal() throws {
    try source.moveInPart(to: open("lmdb"), valueCount: 2)
    try source.saveData(Data([1, 2, 3]), forKey: "a")
    #expect(failure { try source.move(to: open("lmdb")) }?.key == "a")
    try source.move(to: open("lmdb"), checksValues: false)
    #expect(try open("lmdb").loadData(forKey: "a") == Data([1, 2, 3]))
  }

  @Test func aDryRunCountsAndWritesNothing() throws {
    let before = try scratch.read("old/data.mdb")
    let report = try source.move(to: open("lmdb"), dryRun: true)
    #expect(try report.copiedCount == 2 && scratch.names() == ["old"] && scratch.read("old/data.mdb") == before)
  }

  @Test func aSourceWithoutItsLayerIsRefused() throws {
    try open("checked+lmdb", "checked").save(1, forKey: "a")
    #expect(failure { try open("lmdb", "checked").move(to: open("lmdb")) }?.message.contains("checked+") == true)
  }

  #if SQLite
    @Test func aRowThatSQLitesIndexHasLostStopsTheMove() throws {
      let sound = try open("sqlite", "sound")
      try sound.batch { for number in 0..<6000 { try $0.save(number, forKey: "key \(number)") } }
      try sound.save(1, forKey: "the lost key")
      try sound.backup(to: scratch["backup"])
      var bytes = try scratch.read("backup")
      // In the index, the key is followed by its row's number, and in the table by its value.
      let inIndex = try #require(
        bytes.ranges(of: "the lost key".utf8).first { !bytes[$0.upperBound...].starts(with: "bplist".utf8) })
      bytes[inIndex.lowerBound] = 0x7F
      try scratch.write(bytes, to: "damaged")
      #expect(try open("sqlite", "damaged").keys().count == 6000)
      #expect(
        failure { try open("sqlite", "damaged").move(to: open("lmdb")) }?.message.contains("missing from index") == true
      )
    }
  #endif

  #if Encryption
    @Test func plaintextNeedsToBeAllowed() throws {
      let secret = try open("encrypted+lmdb", "secret")
      try secret.save(1, forKey: "a")
      #expect(try refusal(to: open("lmdb"), from: secret).contains("the destination is not"))
      try secret.move(to: open("lmdb"), allowsPlaintext: true)
      #expect(try open("lmdb").load(Int.self, forKey: "a") == 2)
    }

    @Test func noIndexEntryReachesAStoreThatIsToHideThem() throws {
      try source.moveInPart(to: open("encrypted+lmdb"))
      try Members(source).add(0..<1)
      #expect(failure { try source.move(to: open("encrypted+lmdb")) }?.remedy?.contains("indexes=exposed") == true)
      try source.move(to: open("encrypted+lmdb", options: "indexes=exposed"))
      #expect(try Members(open("encrypted+lmdb", options: "indexes=exposed")).count(aged: 0) == 1)
    }

    @Test func anIndexThatIsBuiltDuringTheMoveStopsIt() throws {
      let error = failure { try source.move(to: open("encrypted+lmdb")) { _ in try Members(source).add(0..<1) } }
      let records = try BackendRegistry.standard.openStore(url: scratch.url("lmdb", name: "new")).recordNames()
      #expect(error?.kind == .unsupported && !records.contains { $0.hasPrefix("#1") })
    }
  #endif
}
