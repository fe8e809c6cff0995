import TestSupport
import Testing

@Archivable private struct User {
  var email: String?
  var age = 0
}

private struct Pet: Codable { var name: String }

#if canImport(ObjectiveC)
  @objc(IndexLegacy)
#endif
private final class Legacy: NSObject, NSSecureCoding {
  static var supportsSecureCoding: Bool { true }
  let number: Int

  init(_ number: Int) { self.number = number }
  init?(coder: NSCoder) { number = coder.decodeInteger(forKey: "number") }
  func encode(with coder: NSCoder) { coder.encode(number, forKey: "number") }
}

@Suite struct IndexTests {
  private let byEmail = ArchiveIndex<User, String>("email", unique: true) { $0.email }
  private let byAge = ArchiveIndex<User, Int>("age") { $0.age }

  private func users(in archives: Archives) -> ArchiveCollection<User> {
    archives.collection("users", of: User.self).indexed(by: byEmail).indexed(by: byAge)
  }

  @Test(arguments: Schemes.all)
  func uniqueValuesInSavesBatchesAndTransactions(scheme: String) throws {
    let archives = try Archives(url: Scratch().url(scheme))
    let users = users(in: archives)
    for (key, email) in [("ann", "a"), ("bo", "b"), ("x", nil), ("y", nil)] {
      try users.save(User(email: email), forKey: key)
    }
    #expect(failure { try users.save(User(email: "a"), forKey: "cy") }?.kind == .conflict)
    #expect(failure { try users.update(forKey: "bo") { _ in User(email: "a") } }?.kind == .conflict)
    #expect(
      failure {
        try archives.batch { for key in ["c", "d"] { try $0.save(User(email: "c"), forKey: key, in: users) } }
      }?.kind == .conflict)
    try archives.transaction { transaction in
      try transaction.save(User(email: "b", age: 3), forKey: "ann", in: users)
      try transaction.save(User(email: "a", age: 2), forKey: "bo", in: users)
      #expect(try transaction.entries(users.query(byAge, in: 1...)).map(\.key) == ["bo", "ann"])
    }
    #expect(
      try users.entries(where: byEmail, equals: "a").map(\.key) == ["bo"] && users.entries(by: byEmail).count == 2)
    try archives.remove(forKey: "users:bo")
    try users.save(User(email: "a"), forKey: "cy")
    #expect(try archives.keys().count == 4 && archives.count() == 4 && archives.verify().damaged.isEmpty)
  }

  @Test(arguments: Schemes.plain)
  func ofRivalsForAUniqueValueOneWins(scheme: String) throws {
    let url = try Scratch().url(scheme)
    let errors = try inThreads(4) { thread in
      let users = try users(in: Archives(url: url))
      return (0..<8).map { round in
        failure { try users.save(User(email: "\(round)"), forKey: "\(thread)-\(round)") }?.kind
      }
    }
    #expect(errors.joined().count { $0 == nil } == 8 && errors.joined().count { $0 == .conflict } == 24)
  }

  @Test func valuesOfEachKindAreOrderedAndPaged() throws {
    func check<Key: IndexValue & Comparable>(_ sorted: [Key]) throws {
      for isUnique in [false, true] {
        let index = ArchiveIndex<Int, Key>("key", unique: isUnique) { sorted[$0] }
        let numbers = try Archives(url: Scratch().url("lmdb")).collection("n", of: Int.self).indexed(by: index)
        for position in sorted.indices { try numbers.save(position, forKey: "\(99 - position)") }
        for (position, key) in sorted.enumerated() {
          #expect(try numbers.entries(where: index, equals: key).map(\.value) == [position])
          #expect(try numbers.entries(where: index, in: ..<key).map(\.value) == Array(0..<position))
          #expect(
            try numbers.entries(where: index, in: key...sorted[sorted.count - 1]).map(\.value)
              == Array(position..<sorted.count))
        }
        for descending in [false, true] {
          var pages: [ArchiveEntry<Int>] = []
          while let next = try numbers.entries(by: index, after: pages.last?.position, limit: 1, descending: descending)
            .first
          { pages.append(next) }
          #expect(pages.map(\.value) == (descending ? sorted.indices.reversed() : Array(sorted.indices)))
        }
      }
    }
    let long = String(repeating: "k", count: 3000)
    try check(["", "\0", "\u{1}", "a", "a\0", "a b", "ab", long, long + "a", long + "b", long + "c", "z", "\u{E9}"])
    try check([Int.min, -256, -1, 0, 1, 255, .max])
    try check([-Double.infinity, -1.5, 0, 1e-300, 2, .infinity])
    try check([Decimal(-100), -1.5, 0, 0.25, 3, 20])
    try check([Date.distantPast, Date(timeIntervalSince1970: 0), .distantFuture])
    try check([IndexPair("a", 2), IndexPair("a", 10), IndexPair("ab", -1)])
  }

  @Test func allThreeKindsOfModel() throws {
    let archives = try Archives(url: "memory:")
    let byName = ArchiveIndex<Pet, String>("name") { $0.name }
    let byNumber = ArchiveIndex<Legacy, Bool>("odd") { $0.number % 2 == 1 }
    let pets = archives.collection("pets", of: Pet.self)
    let old = archives.collection("old", of: Legacy.self)
    try pets.indexed(by: byName).save(Pet(name: "Zoe\u{301}"), forKey: "1")
    for number in 1...3 { try old.save(Legacy(number), forKey: "\(number)") }
    #expect(try pets.entries(where: byName, equals: "Zo\u{E9}").count == 1)
    #expect(try old.entries(where: byNumber, equals: true).map(\.value.number) == [1, 3])
  }

  @Test func buildingOverDuplicatesNamesThemAndChangesNothing() throws {
    let archives = try Archives(url: "memory:")
    let plain = archives.collection("users", of: User.self)
    for key in ["ann", "bo"] { try plain.save(User(email: "same"), forKey: key) }
    let error = failure { try plain.buildIndex(byEmail) }
    #expect(
      try error?.kind == .conflict && error?.message.contains(#""users:ann" and "users:bo""#) == true
        && plain.count() == 2)
    try plain.save(User(email: "other"), forKey: "bo")
    #expect(try plain.entries(where: byEmail, equals: "same").map(\.key) == ["ann"])
  }

  @Test func writersThatDoNotKnowAnIndex() throws {
    let url = try Scratch().url("lmdb")
    let archives = try Archives(url: url)
    let plain = archives.collection("users", of: User.self)
    try users(in: archives).save(User(email: "a", age: 1), forKey: "ann")
    #expect(failure { try plain.save(User(email: "a"), forKey: "bo") }?.kind == .unsupported)
    try plain.dropIndex(named: "email")
    try Archives(url: "through+" + url, backends: .withPlugins).save(User(age: 2), forKey: "users:ann")
    let reader = try Archives(url: url + "&readonly=true").collection("users", of: User.self)
    #expect(try reader.entries(where: byAge, equals: 2).count == 1 && reader.entries(where: byAge, equals: 1).isEmpty)
    let doubled = ArchiveIndex<User, Int>("age", version: 2) { $0.age * 2 }
    #expect(try plain.entries(where: doubled, equals: 4).count == 1)
    #expect(try plain.entries(where: byAge, equals: 2).count == 1)
  }

  @Test func verifyFindsAFileThatBypassedTheIndexAndARebuildMendsIt() throws {
    let scratch = try Scratch()
    let archives = try Archives(url: scratch.url("file"))
    let users = users(in: archives)
    try users.save(User(email: "a", age: 1), forKey: "ann")
    #expect(try scratch.names(in: "store") == [".archivekit", "users:ann"])
    try scratch.write(Archiver().encode(User(email: "a", age: 2)), to: "store/users:ann")
    #expect(
      try users.entries(where: byAge, equals: 1).isEmpty
        && archives.verify().damaged.map(\.key) == ["users:ann", "users:ann"])
    try users.buildIndex(byAge, afresh: true)
    try users.buildIndex(byEmail, afresh: true)
    #expect(try users.entries(where: byAge, equals: 2).count == 1 && archives.verify().damaged.isEmpty)
  }

  @Test(arguments: Schemes.plain.filter { $0 != "defaults" })
  func aKilledBuildResumesWhileWritersGoOn(scheme: String) throws {
    let url = try Scratch().url(scheme)
    let archives = try Archives(url: url)
    let numbers = archives.collection("numbers", of: Int.self)
    try archives.batch { for number in 0..<2600 { try $0.save(number, forKey: "\(number)", in: numbers) } }
    var remaining = 2600
    for round in 0..<2 {
      let builder = try Worker.start("build-part-of-index", url, 500)
      try builder.waitForOutput()
      for key in ["0", "999"] { try numbers.save(3 + 7 * round, forKey: key) }
      let outcome = try builder.kill()
      #expect(outcome.status == 128 + SIGKILL)
      remaining -= try #require(outcome.lines.first.flatMap { Int($0) })
    }
    var done = 0
    try numbers.buildIndex(Worker.byRemainder) { done = $0 }
    // Of the two keys that were saved meanwhile, "0" lies behind the build and is entered again.
    #expect(done == remaining + 1)
    #expect(try archives.verify().damaged.isEmpty)
    #expect(
      try numbers.entries(where: Worker.byRemainder, equals: 3).map(\.key)
        == numbers.entries().filter { $0.value % 7 == 3 }.map(\.key))
  }

  @Test(arguments: Schemes.plain)
  func indexesAndDeadlinesTravelWithCopy(scheme: String) throws {
    let source = try Archives(url: Scratch().url(scheme))
    let copy = try Archives(url: Scratch().url("zlib+lmdb"))
    let clock = TestClock(for: source, copy)
    try users(in: source).save(User(email: "a"), forKey: "ann", expiresIn: .seconds(9))
    #expect(try source.copy(to: copy).copiedCount == 1 && source.copy(to: copy).identicalCount == 1)
    #expect(failure { try copy.save(User(email: "a"), forKey: "users:bo") }?.kind == .unsupported)
    #expect(try users(in: copy).entries(where: byEmail, equals: "a").count == 1 && copy.verify().damaged.isEmpty)
    clock.advance(9)
    try users(in: copy).save(User(email: "a"), forKey: "bo")
    #expect(try copy.keys() == ["users:bo"])
  }
}
