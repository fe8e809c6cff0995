import TestSupport
import Testing

@Suite struct ExpiryTests {
  @Test(arguments: Schemes.all)
  func anExpiredValueIsAbsentForEveryRead(scheme: String) throws {
    let archives = try Archives(url: Scratch().url(scheme))
    let clock = TestClock(for: archives)
    try archives.save(1, forKey: "cleared", expiresIn: .seconds(5))
    try archives.batch { try $0.save(1, forKey: "batch", expiresIn: .seconds(5)) }
    try archives.transaction { try $0.save(1, forKey: "updated", expiresIn: .seconds(5)) }
    try archives.save(2, forKey: "cleared")
    try archives.update(Int.self, forKey: "updated") { ($0 ?? 0) + 1 }
    let revision = try #require(try archives.loadWithRevision(Int.self, forKey: "batch")).revision
    clock.advance(4.999)
    #expect(try archives.count() == 3)
    clock.advance(0.001)
    #expect(
      try archives.keys(limit: 1) == ["cleared"] && archives.count() == 1 && archives.entries(Int.self).count == 1)
    #expect(try archives.load(Int.self, forKey: "batch") == nil && !archives.contains(key: "updated"))
    #expect(failure { try archives.save(3, forKey: "batch", if: .unchanged(since: revision)) }?.kind == .conflict)
    try archives.save(3, forKey: "batch", if: .absent)
    #expect(try archives.update(Int.self, forKey: "updated") { $0 ?? 7 } == 7)
    clock.advance(100)
    #expect(try archives.removeExpired() == 0 && archives.count() == 3 && archives.count(prefix: "\u{1}") == 0)
  }

  @Test func filesStayPlainAndGoAsWritesGoBy() throws {
    let scratch = try Scratch()
    let archives = try Archives(url: scratch.url("file"))
    let clock = TestClock(for: archives)
    try archives.batch { for number in 0..<100 { try $0.save(number, forKey: "\(number)", expiresIn: .seconds(5)) } }
    #expect(try scratch.read("store/7") == storedForm(of: 7))
    clock.advance(5)
    try archives.save(0, forKey: "other")
    let left = try scratch.names(in: "store").count - 2
    #expect(
      try left < 100 && archives.removeExpired() == left && scratch.names(in: "store") == [".archivekit", "other"])
  }

  @Test(arguments: ["lmdb", "memory"])
  func aSweepSparesWhatWasJustRefreshed(scheme: String) throws {
    let archives = try Archives(url: Scratch().url(scheme, options: "durability=relaxed"))
    try inThreads(2) { thread in
      for round in 0..<200 {
        guard thread == 0 else {
          try archives.removeExpired()
          continue
        }
        try archives.save(round, forKey: "n", expiresIn: .zero)
        try archives.save(round, forKey: "n", expiresIn: .seconds(1000))
        #expect(try archives.load(Int.self, forKey: "n") == round)
      }
    }
  }

  @Test(arguments: Schemes.plain)
  func aStoreThatWasOpenBeforeTheFirstDeadlineHonoursIt(scheme: String) throws {
    let url = try Scratch().url(scheme)
    let early = try Archives(url: url)
    let other = try Archives(url: url)
    let late = try Archives(url: url)
    let clock = TestClock(for: early, other, late)
    for archives in [early, other] { try archives.update(Int.self, forKey: "a") { $0 ?? 0 } }
    for key in ["a", "b"] { try late.save(1, forKey: key, expiresIn: .seconds(1)) }
    try other.save(2, forKey: "b")
    clock.advance(1)
    #expect(try early.load(Int.self, forKey: "a") == nil && late.keys() == ["b"])
  }

  @Test func theLayoutIsMarkedOnlyOnceThereAreRecords() throws {
    let scratch = try Scratch()
    let files = try Archives(url: scratch.url("file", name: "files"))
    let lmdb = try Archives(url: scratch.url("lmdb"))
    func marks() throws -> [Bool] {
      try [
        scratch.names(in: "files/.archivekit").contains("format"),
        Child.run("mdb_dump", "-p", scratch["store"]).text.contains("\\00format"),
      ]
    }
    for archives in [files, lmdb] { try archives.transaction { try $0.save($0.count(), forKey: "n") } }
    #expect(try marks() == [false, false])
    for archives in [files, lmdb] { try archives.save(1, forKey: "n", expiresIn: .seconds(1)) }
    #expect(try marks() == [true, true])
  }
}
