import StoreSupport
import TestSupport
import Testing

@Suite struct CacheTests {
  private func size(of archives: Archives) throws -> Int {
    try archives.snapshot { snapshot in
      try snapshot.keys().reduce(0) { try $0 + (snapshot.loadData(forKey: $1)?.count ?? 0) }
    }
  }

  @Test(arguments: Schemes.plain + ["memory"])
  func theLeastRecentlyUsedGoesFirst(scheme: String) throws {
    let cache = try Archives(url: Scratch().url("cache+" + scheme, options: "capacity=300"))
    for key in ["a", "b", "c"] { try cache.saveData(Data(count: 100), forKey: key) }
    _ = try cache.loadData(forKey: "a")
    #expect(failure { try cache.saveData(Data(count: 301), forKey: "large") }?.kind == .limit)
    #expect(try cache.keys() == ["a", "b", "c"])
    try cache.saveData(Data(count: 150), forKey: "d")
    #expect(try cache.keys() == ["a", "d"])
  }

  @Test(arguments: Schemes.plain)
  func processesShareTheCapacityAndEarlierValuesCount(scheme: String) throws {
    let scratch = try Scratch()
    try Archives(url: scratch.url(scheme)).saveData(Data(count: 1500), forKey: "earlier")
    let url = scratch.url("cache+" + scheme, options: "capacity=2000")
    for worker in try (0..<3).map({ try Worker.start("fill-cache", url, $0) }) { try worker.succeed() }
    #expect((1840...2000).contains(try size(of: Archives(url: url))))
  }

  @Test func readsDoNotCommit() throws {
    let scratch = try Scratch()
    let cache = try Archives(url: scratch.url("cache+lmdb", options: "capacity=1000"))
    try cache.save(1, forKey: "n")
    let before = try scratch.read("store/data.mdb")
    #expect(
      try (0..<500).allSatisfy { _ in try cache.load(Int.self, forKey: "n") == 1 }
        && scratch.read("store/data.mdb") == before)
  }

  @Test func aReadStillCountsAfterARefusedWrite() throws {
    let cache = try Archives(url: "cache+memory:?capacity=10000")
    let byValue = ArchiveIndex<Int, Int>("value", unique: true) { $0 }
    let numbers = cache.collection("n", of: Int.self).indexed(by: byValue)
    for number in 1...3 { try numbers.save(number, forKey: "\(number)") }
    #expect(try numbers.load(forKey: "1") == 1)
    #expect(failure { try numbers.save(3, forKey: "duplicate") }?.kind == .conflict)
    let room = try 10_000 - cache.statistics { _ in }.bytes
    try cache.saveData(Data(count: room + 1), forKey: "large")
    #expect(try numbers.keys() == ["1", "3"])
  }

  @Test(arguments: [1, 8])
  func eachWriteTellsOtherHandlesOfSomeReads(writerCount: Int) async throws {
    let scratch = try Scratch()
    let url = scratch.url("cache+lmdb", options: "capacity=25600&durability=relaxed")
    let reader = try Archives(url: url)
    let keys = (1000..<3560).map { "\($0)" }
    try await reader.batch { for key in keys { $0.saveData(Data(count: 10), forKey: key) } }
    for key in keys.prefix(1280) { _ = try await reader.loadData(forKey: key) }
    try await withThrowingDiscardingTaskGroup { group in
      for _ in 0..<writerCount {
        group.addTask { for _ in 0..<40 / writerCount { try await reader.saveData(Data(), forKey: "empty") } }
      }
    }
    try await Archives(url: url).saveData(Data(count: 12_800), forKey: "large")
    #expect(try await reader.keys() == keys.prefix(1280) + ["empty", "large"])
  }

  @Test func aFullLogOfReadsForgetsOnlyTheOldest() throws {
    let store = try BackendRegistry.standard.openStore(url: "cache+memory:?capacity=200")
    let engine = try #require(store as? ExposedStore).engine
    let cache = Archives(store: store)
    for key in ["read", "unread"] { try cache.saveData(Data(count: 100), forKey: key) }
    for number in 0..<150_000 { engine.noteUse(of: "\(number)") }
    _ = try cache.loadData(forKey: "read")
    for number in 150_000..<250_000 { engine.noteUse(of: "\(number)") }
    try cache.saveData(Data(count: 100), forKey: "new")
    #expect(try cache.keys() == ["new", "read"])
  }

  @Test func evictionKeepsIndexesRight() throws {
    let cache = try Archives(url: "cache+memory:?capacity=1000")
    let numbers = cache.collection("n", of: Int.self).indexed(by: Worker.byRemainder)
    for number in 10..<60 { try numbers.save(number, forKey: "\(number)", expiresIn: .seconds(99)) }
    #expect(
      try size(of: cache) <= 1000 && numbers.entries(by: Worker.byRemainder).count == numbers.count()
        && cache.verify().damaged.isEmpty)
  }

  @Test func expiredValuesGoBeforeLiveOnes() throws {
    let cache = try Archives(url: "cache+memory:?capacity=100000")
    let clock = TestClock(for: cache)
    try cache.saveData(Data(count: 1000), forKey: "live")
    try cache.batch {
      for number in 0..<90 { try $0.save(Data(count: 800), forKey: "\(number)", expiresIn: .seconds(5)) }
    }
    clock.advance(5)
    try cache.saveData(Data(count: 98_000), forKey: "large")
    #expect(try cache.keys() == ["large", "live"])
  }

  @Test func filesThatACleanerHasDeletedTakeNoRoom() throws {
    let scratch = try Scratch()
    let url = scratch.url("cache+file", options: "capacity=1000")
    for key in ["a", "b", "c"] { try Archives(url: url).saveData(Data(count: 300), forKey: key) }
    try scratch.shell("rm store/b store/c")
    let cache = try Archives(url: url)
    for key in ["d", "e"] { try cache.saveData(Data(count: 300), forKey: key) }
    #expect(try cache.keys() == ["a", "d", "e"])
    try scratch.shell("rm store/e")
    try cache.saveData(Data(count: 300), forKey: "f")
    #expect(try cache.keys() == ["a", "d", "f"])
  }

  @Test(arguments: ["verify", "copy", "build", "rewrite", "migrate"])
  func upkeepIsNoUse(maintenance: String) throws {
    var cache = try Archives(url: "cache+memory:?capacity=10000&format=xml")
    for key in ["c", "b", "a"] { try cache.save(Data(count: 1500), forKey: "photos:" + key) }
    cache.archiver.format = .binary
    let photos = cache.collection("photos", of: Data.self)
    switch maintenance {
    case "verify": _ = try cache.verify()
    case "copy": _ = try cache.copy(to: Archives(url: "memory:"))
    case "build": try photos.buildIndex(ArchiveIndex<Data, Int>("size") { $0.count })
    case "rewrite": _ = try cache.rewrite()
    default: #expect(try photos.rewrite() == 3)
    }
    let room = try 10_000 - cache.statistics { _ in }.bytes
    try cache.saveData(Data(count: room + 1), forKey: "new")
    #expect(try photos.keys() == ["a", "b"])
  }

  @Test func theOrderOfUseSurvivesAClockThatIsSetBack() throws {
    let url = try Scratch().url("cache+lmdb", options: "capacity=300")
    for key in ["a", "b", "c"] { try Archives(url: url).saveData(Data(count: 100), forKey: key) }
    let cache = try Archives(
      configuration: StoreConfiguration(url: url), backends: .standard,
      runtime: Runtime(AdjustedEnvironment(clockOffset: -86_400)))
    _ = try cache.loadData(forKey: "a")
    for key in ["d", "e"] { try cache.saveData(Data(count: 100), forKey: key) }
    #expect(try cache.keys() == ["a", "d", "e"])
  }
}
