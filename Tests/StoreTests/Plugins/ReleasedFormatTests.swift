import TestSupport
import Testing

/// Stores that released versions wrote. They are never changed; a new layout gets a folder of its own.
@Suite struct ReleasedFormatTests {
  let scratch: Scratch

  init() throws {
    scratch = try Self.copy(of: "1")
  }

  private func open(_ scheme: String) throws -> Archives { try Archives(url: scratch.url(scheme, name: scheme)) }

  @Test(arguments: Schemes.persistent.filter { !$0.hasSuffix("sqlite") })
  func opensWholeAndTakesWrites(scheme: String) throws {
    #expect(try Fixture.differences(in: open(scheme)) == [])
    try open(scheme).remove(forKey: "needs/hashing")
    #expect(try Fixture.differences(in: open(scheme)) == ["needs/hashing"])
  }

  private static func copy(of release: String) throws -> Scratch {
    let copy = try Scratch()
    try Child(["cp", "-R", repository + "/Tests/Fixtures/\(release)/.", copy.path]).succeed()
    return copy
  }

  @Test(arguments: ["1.1", "2"], RecordsFixture.stores)
  func storesWithRecordsOpenWholeAndTakeWrites(release: String, store: (scheme: String, options: String)) throws {
    let url = try Self.copy(of: release).url(store.scheme, name: store.scheme, options: store.options)
    #expect(try RecordsFixture.differences(in: Archives(url: url + "&readonly=true")) == [])
    let archives = try Archives(url: url)
    archives.setClock { .distantPast }
    try archives.remove(forKey: "absent")
    #expect(try RecordsFixture.differences(in: Archives(url: url + "&readonly=true")) == [])
    #expect(try archives.statistics { _ in }.indexes.map(\.entries) == [2, 2, 2, 2, 2, 3])
    let earlier = try BackendRegistry.standard.openStore(url: url).recordNames().filter { !$0.hasPrefix("#") }
    #expect(earlier.filter { !$0.hasPrefix("z:") } == ["catalog"])
    try archives.set(15, for: Preference("size", default: 0))
    #expect(try RecordsFixture.differences(in: archives).contains("preference"))
  }

  @Test(arguments: RecordsFixture.stores)
  func aStoreOfRelease11CanBeExportedAndMoved(scheme: String, options: String) throws {
    let copy = try Self.copy(of: "1.1")
    let url = copy.url(scheme, name: scheme, options: options)
    let targets = ["imported", "moved"].map {
      scheme.contains("encrypted")
        ? copy.url("encrypted+lmdb", name: $0, options: "indexes=exposed") : copy.url("lmdb", name: $0)
    }
    try Archives(url: url + "&readonly=true").export(to: copy["export"])
    let imported = try Archives(url: targets[0])
    imported.setClock { .distantPast }
    try imported.import(from: copy["export"])
    try imported.remove(forKey: "absent")
    try Archives(url: url).move(to: Archives(url: targets[1]))
    for target in targets {
      #expect(try RecordsFixture.differences(in: Archives(url: target + "&readonly=true")) == [])
    }
  }

  /// `make test-kills` takes every step, and otherwise this takes some.
  @Test(.enabled(if: Machine.isLinux, "Needs LD_PRELOAD"), arguments: RecordsFixture.stores)
  func anUpgradeSurvivesAKill(scheme: String, options: String) throws {
    var random = SeededGenerator(seed: 5)
    let takesAll = ProcessInfo.processInfo.environment["ARCHIVEKIT_KILLS"] != nil
    var step = 0
    while true {
      step += takesAll ? 1 : 1 + random.below(scheme == "file" ? 240 : 40)
      let copy = try Self.copy(of: "1.1")
      let url = copy.url(scheme, name: scheme, options: options)
      let faults = [
        "LD_PRELOAD": try faultLibrary.get(), "FAULT_FOLDER": copy.path, "FAULT_STEP": "\(step)", "FAULT_ERRNO": "0",
      ]
      guard try Worker.start("remove-nothing", url, environment: faults).wait().status == 128 + SIGKILL else { break }
      #expect(try RecordsFixture.differences(in: Archives(url: url + "&readonly=true")) == [], "step \(step)")
      try Worker.start("remove-nothing", url).succeed()
      #expect(try RecordsFixture.differences(in: Archives(url: url + "&readonly=true")) == [], "step \(step)")
    }
    #expect(step > 40)
  }

  @Test(
    .enabled(if: ReleasedWriter.path != nil, "make test-upgrade builds that release"),
    arguments: RecordsFixture.stores)
  func besideRelease1_1(scheme: String, options: String) throws {
    let options = options.replacing("capacity=100000", with: "capacity=100000000")
    let url = scratch.url(scheme, options: options)
    try ReleasedWriter.checkUpgrade(of: url)
    let plainOptions = scheme.contains("encrypted") ? "indexes=exposed" : ""
    try ReleasedWriter.checkReturn(
      from: url, to: scratch.url(scheme.replacing("cache+", with: ""), name: "back", options: plainOptions))
  }

  #if Encryption && SQLite
    @Test func aRewriteRemovesTheDictionariesThatHoldValues() throws {
      let scheme = "zlib+encrypted+sqlite"
      let url = try Self.copy(of: "1.1").url(scheme, name: scheme, options: "dictionary=true&indexes=exposed")
      func earlierDictionaries() throws -> [String] {
        try BackendRegistry.standard.openStore(url: url).recordNames().filter { $0.wholeMatch(of: /z:\d+:\w+/) != nil }
      }
      #expect(try !earlierDictionaries().isEmpty)
      let archives = try Archives(url: url)
      archives.setClock { .distantPast }
      #expect(try archives.rewrite().damaged.isEmpty && earlierDictionaries().isEmpty)
      #expect(try RecordsFixture.differences(in: Archives(url: url)) == [])
    }
  #endif

  @Test func aPendingJournalIsHonouredAndFinished() throws {
    let archives = try Archives(url: scratch["journal"])
    #expect(try Worker.batchRound(in: archives) == 2)
    try archives.save(0, forKey: "other")
    #expect(try Worker.batchRound(in: archives) == 2 && !scratch.names(in: "journal/.archivekit").contains("journal"))
  }

  @Test func laterLayoutsAreRefused() throws {
    try scratch.write(Data("2"), to: "file/.archivekit/format")
    try scratch.write(
      PlistValue.dictionary(["format": .integer(2)]).encoded(as: .binary), to: "journal/.archivekit/journal")
    try Child(["mdb_load", "-T", scratch["lmdb"]], input: Data("\\00format\n2\n")).succeed()
    #expect(
      failure { try open("file").keys() }?.kind == .tooNew && failure { try open("lmdb").keys() }?.kind == .tooNew)
    #expect(failure { try Archives(url: scratch["journal"]).keys() }?.kind == .tooNew)
  }
}
