import TestSupport
import Testing

@Suite struct TouchTests {
  private static func date(_ seconds: Double) -> Date { Date(timeIntervalSince1970: 2e9 + seconds) }

  @Test(arguments: Schemes.all)
  func aTouchMovesTheDeadlineAndLeavesTheValue(scheme: String) throws {
    let archives = try Archives(url: Scratch().url(scheme))
    let clock = TestClock(for: archives)
    #expect(try !archives.touch(forKey: "login", expiresIn: .seconds(5)) && archives.count() == 0)
    try archives.save("token", forKey: "login")
    let revision = try archives.loadWithRevision(String.self, forKey: "login")?.revision
    #expect(try archives.deadline(forKey: "login") == nil && archives.touch(forKey: "login", expiresIn: .seconds(5)))
    clock.advance(4)
    #expect(try archives.deadline(forKey: "login") == Self.date(5))
    #expect(try archives.touch(forKey: "login", expiresIn: .seconds(5)))
    clock.advance(4)
    #expect(try archives.removeExpired() == 0 && archives.deadline(forKey: "login") == Self.date(9))
    #expect(try archives.loadWithRevision(String.self, forKey: "login")?.revision == revision)
    clock.advance(1)
    #expect(try !archives.touch(forKey: "login", expiresIn: .seconds(5)) && archives.deadline(forKey: "login") == nil)
    #expect(try archives.removeExpired() == 1 && archives.verify().damaged.isEmpty)
  }

  @Test func inACollectionItKeepsTheIndexesAndCanEndOrEndlesslyExtendALife() async throws {
    let archives = try Archives(url: "memory:")
    let clock = TestClock(for: archives)
    let byName = ArchiveIndex<String, String>("name", unique: true) { $0 }
    let names = archives.collection("names", of: String.self).indexed(by: byName)
    for name in ["ann", "bo"] { try await names.save(name, forKey: name, expiresIn: .seconds(5)) }
    // A handle that lacks the unique index may touch, since that cannot break it.
    #expect(try await archives.touch(forKey: "names:ann", expiresIn: nil))
    #expect(try await names.touch(forKey: "bo", expiresIn: .zero))
    #expect(try await names.deadline(forKey: "ann") == nil)
    #expect(try await names.query(byName).keys() == ["ann"])
    clock.advance(100)
    #expect(try await names.query(byName).keys() == ["ann"])
  }

  @Test func aTransactionSeesItsOwnTouches() throws {
    let archives = try Archives(url: "memory:")
    _ = TestClock(for: archives)
    let keys = ["touched", "updated", "saved", "removed", "new"]
    for key in keys.dropLast() { try archives.save(0, forKey: key, expiresIn: .seconds(1)) }
    let seen = try archives.transaction { transaction in
      try transaction.save(0, forKey: "new")
      for key in keys { try transaction.touch(forKey: key, expiresIn: .seconds(9)) }
      try transaction.update(Int.self, forKey: "updated") { _ in 1 }
      try transaction.save(1, forKey: "saved")
      try transaction.remove(forKey: "removed")
      #expect(try !transaction.touch(forKey: "removed", expiresIn: .seconds(9)))
      return try keys.map(transaction.deadline)
    }
    #expect(seen == [Self.date(9), Self.date(9), nil, nil, Self.date(9)])
    #expect(try keys.map(archives.deadline) == seen && archives.verify().damaged.isEmpty)
  }

  @Test func aTouchNeverBringsBackAValueThatWasRemovedMeanwhile() throws {
    let archives = try Archives(url: "memory:")
    try archives.save(0, forKey: "login", expiresIn: .seconds(99))
    var answers: [Bool] = []
    try archives.transaction { transaction in
      answers.append(try transaction.touch(forKey: "login", expiresIn: .seconds(999)))
      try archives.remove(forKey: "login")
    }
    #expect(try answers == [true, false] && archives.verify().damaged.isEmpty)
  }

  @Test(arguments: ["lmdb", "sqlite"])
  func aTransactionNoticesAStoresFirstDeadline(scheme: String) throws {
    let archives = try Archives(url: Scratch().url(scheme))
    _ = TestClock(for: archives)
    try archives.save(0, forKey: "login")
    try archives.transaction { transaction in
      guard try transaction.deadline(forKey: "login") == nil else { return }
      try archives.touch(forKey: "login", expiresIn: .seconds(3600))
      try transaction.touch(forKey: "login", expiresIn: .seconds(60))
    }
    #expect(try archives.deadline(forKey: "login") == Self.date(3600))
  }

  @Test func aValueThatExpiresDuringTheClosureIsNotRenewed() throws {
    let archives = try Archives(url: "memory:")
    let clock = TestClock(for: archives)
    try archives.save(0, forKey: "lease", expiresIn: .seconds(5))
    let isRenewed = try archives.transaction { transaction in
      defer { clock.advance(5) }
      return try transaction.touch(forKey: "lease", expiresIn: .seconds(99))
    }
    #expect(try !isRenewed && !archives.contains(key: "lease"))
  }

  @Test func renewingManyValuesEndsAlthoughOneExpiresDuringEachRun() throws {
    let archives = try Archives(url: "memory:")
    let clock = TestClock(for: archives)
    for number in 1...400 { try archives.save(0, forKey: "\(number)", expiresIn: .seconds(number)) }
    try archives.transaction { transaction in
      for key in try transaction.keys() { try transaction.touch(forKey: key, expiresIn: nil) }
      clock.advance(1)
    }
    #expect(try archives.count() == 399)
  }

  @Test func aTransactionThatActsOnAnExpiryWinsOverATouchWithASlowerClock() throws {
    let store = MemoryStore()
    let holder = Archives(store: store)
    let reaper = Archives(store: store)
    _ = TestClock(for: holder)
    let reapersClock = TestClock(for: reaper)
    try holder.save(0, forKey: "lease", expiresIn: .seconds(5))
    try holder.save(0, forKey: "seat")
    reapersClock.advance(5)
    let isRenewed = try holder.transaction { transaction in
      let isFound = try transaction.touch(forKey: "lease", expiresIn: .seconds(99))
      try reaper.transaction { if try !$0.contains(key: "lease") { try $0.remove(forKey: "seat") } }
      return isFound
    }
    #expect(try !isRenewed && holder.count() == 0)
  }

  @Test func aReadOnlyStoreRefusesATouchAndGivesDeadlines() throws {
    let scratch = try Scratch()
    try Archives(url: scratch.url("lmdb")).save(0, forKey: "login", expiresIn: .seconds(99))
    let reader = try Archives(url: "lmdb:\(scratch["store"])?readonly=true")
    #expect(failure { try reader.touch(forKey: "login", expiresIn: nil) }?.kind == .readOnly)
    #expect(try reader.snapshot { try $0.deadline(forKey: "login") } != nil)
  }
}
