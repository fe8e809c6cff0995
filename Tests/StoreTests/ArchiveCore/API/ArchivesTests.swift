import TestSupport
import Testing

@Archivable private final class Person {
  var name = ""
  init(_ name: String) { self.name = name }
}

private struct Pet: Codable, Equatable { var legs: Int }

@Suite struct ArchivesTests {
  @Test(arguments: Schemes.all)
  func saveLoadListRemove(scheme: String) throws {
    let archives = try Archives(url: Scratch().url(scheme))
    #expect(try archives.load(Person.self, forKey: "a") == nil && archives.keys() == [])
    for key in ["b2", "a", "b1", "b3"] { try archives.save(Person(key), forKey: key) }
    #expect(try archives.load(Person.self, forKey: "a")?.name == "a" && archives.contains(key: "b1"))
    #expect(
      try archives.keys(prefix: "b", limit: 2) == ["b1", "b2"] && archives.keys(prefix: "b", after: "b2") == ["b3"])
    let error = failure { try archives.load(Pet.self, forKey: "a") }
    #expect(error?.kind == .disallowedClass && error?.key == "a")
    try archives.remove(forKey: "b1")
    try archives.remove(forKey: "never")
    #expect(try archives.keys() == ["a", "b2", "b3"])
    try archives.removeAll(prefix: "b")
    #expect(try archives.keys() == ["a"])
  }

  @Test(arguments: Schemes.all)
  func keysAreCheckedAndNormalised(scheme: String) throws {
    let archives = try Archives(url: Scratch().url(scheme))
    for key in ["", "a\nb", "\u{85}", String(repeating: "k", count: 1025)] {
      #expect(failure { try archives.save(1, forKey: key) }?.kind == .invalidKey)
    }
    for (position, control) in (0..<20).flatMap({ position in
      ["\0", "\u{1F}", "\u{7F}", "\u{85}"].map { (position, $0) }
    }) {
      let key = String(repeating: " ", count: position) + control + String(repeating: "~", count: 19 - position)
      #expect(failure { try archives.save(1, forKey: key) }?.kind == .invalidKey)
    }
    try archives.save(1, forKey: "e\u{301}")
    #expect(
      try archives.load(Int.self, forKey: "\u{E9}") == 1 && archives.keys().map { Array($0.utf8) } == [[0xC3, 0xA9]])
  }

  @Test(arguments: Schemes.all)
  func conditionsAndBatches(scheme: String) throws {
    let archives = try Archives(url: Scratch().url(scheme))
    try archives.save(1, forKey: "n", if: .absent)
    #expect(failure { try archives.save(2, forKey: "n", if: .absent) }?.kind == .conflict)
    let revision = try #require(try archives.loadWithRevision(Int.self, forKey: "n")).revision
    try archives.save(3, forKey: "n", if: .unchanged(since: revision))
    #expect(failure { try archives.remove(forKey: "n", if: .unchanged(since: revision)) }?.kind == .conflict)
    let error = failure {
      try archives.batch {
        try $0.save(4, forKey: "other")
        $0.require(.absent, forKey: "n")
      }
    }
    #expect(try error?.key == "n" && archives.keys() == ["n"])
    try archives.batch { batch in
      for value in [5, 6] { try batch.save(value, forKey: "other") }
      batch.remove(forKey: "n")
    }
    #expect(try archives.keys() == ["other"] && archives.load(Int.self, forKey: "other") == 6)
  }

  @Test(arguments: Schemes.all)
  func collectionsDoNotCollide(scheme: String) throws {
    let archives = try Archives(url: Scratch().url(scheme))
    let people = archives.collection("people", of: Person.self)
    let pets = archives.collection("people:pets", of: Pet.self)
    try people.save(Person("Ann"), forKey: "first")
    try people.save(Person("Bo"), forKey: "pets:first")
    try pets.save(Pet(legs: 4), forKey: "first")
    var names: [String] = []
    try people.forEach { names.append("\($0)=\($1.name)") }
    #expect(names == ["first=Ann", "pets:first=Bo"])
    try people.removeAll()
    #expect(try people.keys() == [] && pets.load(forKey: "first") == Pet(legs: 4))
  }

  @Test func collectionsHaveTheStoresConditionsAndKeyRules() throws {
    let pets = try Archives(url: "memory:").collection("pets", of: Pet.self)
    #expect(failure { try pets.save(Pet(legs: 0), forKey: "") }?.kind == .invalidKey)
    try pets.save(Pet(legs: 4), forKey: "rex")
    let (pet, stale) = try #require(try pets.loadWithRevision(forKey: "rex"))
    try pets.save(Pet(legs: pet.legs - 1), forKey: "rex", if: .unchanged(since: stale))
    #expect(failure { try pets.remove(forKey: "rex", if: .unchanged(since: stale)) }?.kind == .conflict)
    #expect(try pets.load(forKey: "rex") == Pet(legs: 3))
  }

  @Test func aBatchTakesOnlyItsOwnStoresCollections() throws {
    let archives = try Archives(url: "memory:")
    let other = try Archives(url: "memory:")
    let pets = archives.collection("pets", of: Pet.self)
    try pets.save(Pet(legs: 4), forKey: "rex")
    #expect(failure { try other.batch { try $0.save(Pet(legs: 2), forKey: "a", in: pets) } }?.kind == .configuration)
    #expect(failure { try archives.batch { try $0.require(.absent, forKey: "rex", in: pets) } }?.kind == .conflict)
    try archives.batch {
      try $0.remove(forKey: "rex", in: pets)
      try $0.save(Pet(legs: 2), forKey: "polly", in: pets)
    }
    #expect(try pets.keys() == ["polly"] && other.keys() == [])
  }

  @Test func collectionsHaveConditionsInAsyncCode() async throws {
    let pets = try Archives(url: "memory:").collection("pets", of: Pet.self)
    try await pets.save(Pet(legs: 4), forKey: "rex")
    let (_, revision) = try #require(try await pets.loadWithRevision(forKey: "rex"))
    await #expect(throws: ArchiveError.self) { try await pets.remove(forKey: "rex", if: .absent) }
    try await pets.remove(forKey: "rex", if: .unchanged(since: revision))
    #expect(try await pets.keys() == [])
  }

  @Test func fallbacksAreNeverStored() throws {
    let archives = try Archives(url: "memory:")
    try archives.register(fallback: 10, forKey: "n")
    #expect(try archives.load(Int.self, forKey: "n") == 10 && archives.keys() == [])
    #expect(try archives.update(Int.self, forKey: "n") { ($0 ?? 0) + 1 } == 11)
  }

  @Test(arguments: Schemes.persistent)
  func readOnlyAndClosedStores(scheme: String) throws {
    let scratch = try Scratch()
    let reader = try Archives(url: scratch.url(scheme, options: "readonly=true"))
    #expect(failure { try reader.save(1, forKey: "n") }?.kind == .readOnly)
    #expect(try reader.keys().isEmpty && scratch.names().isEmpty)
    let writer = try Archives(url: scratch.url(scheme))
    try writer.save(1, forKey: "n")
    try writer.close()
    #expect(try reader.load(Int.self, forKey: "n") == 1 && failure { try writer.keys() }?.kind == .closed)
  }

  @Test(arguments: Schemes.persistent)
  func oneDamagedValueHarmsOnlyItself(scheme: String) throws {
    let scratch = try Scratch()
    let archives = try Archives(url: scratch.url(scheme))
    let raw = try Archives(url: scratch.url(scheme.replacing("zlib+", with: "")))
    try archives.batch { for number in 0..<100 { try $0.save(number, forKey: "\(number)") } }
    try raw.saveData(#require(try raw.loadData(forKey: "42")).dropLast(9), forKey: "42")
    let error = failure { try archives.load(Int.self, forKey: "42") }
    #expect(error?.kind == .corrupt && error?.key == "42")
    #expect(
      try (0..<100).filter { $0 != 42 }.allSatisfy { number in
        try archives.load(Int.self, forKey: "\(number)") == number
      })
    #expect(failure { try archives.update(Int.self, forKey: "42") { _ in 0 } }?.kind == .corrupt)
    let report = try archives.verify()
    #expect(report.soundCount == 99 && report.damaged.map(\.key) == ["42"])
  }

  @Test(arguments: Schemes.persistent)
  func theSizeLimitHoldsForReads(scheme: String) throws {
    let scratch = try Scratch()
    try Archives(url: scratch.url(scheme)).save(1, forKey: "n")
    #expect(
      failure { try Archives(url: scratch.url(scheme, options: "max_size=5")).loadData(forKey: "n") }?.kind == .limit)
  }

  @Test(arguments: Schemes.persistent)
  func theSizeLimitHoldsWhateverTheUnarchiverAllows(scheme: String) throws {
    let scratch = try Scratch()
    let byValue = ArchiveIndex<Int, Int>("value") { $0 }
    try Archives(url: scratch.url(scheme)).save(1, forKey: "n:1")
    var archives = try Archives(url: scratch.url(scheme, options: "max_size=100&readonly=true"))
    archives.unarchiver = Unarchiver()
    let numbers = archives.collection("n", of: Int.self)
    #expect(failure { try numbers.load(forKeys: ["1"]) }?.kind == .limit)
    #expect(failure { try numbers.entries() }?.kind == .limit)
    #expect(failure { try numbers.forEach { _, _ in } }?.kind == .limit)
    #expect(failure { try archives.snapshot { try $0.load(forKeys: ["1"], in: numbers) } }?.kind == .limit)
    #expect(try numbers.entries(by: byValue).isEmpty)
  }

  @Test func optionsReachTheArchiver() throws {
    let archives = try Archives(url: "memory:?format=xml&max_size=2000")
    try archives.save(1, forKey: "n")
    #expect(try archives.loadData(forKey: "n").map(DataFormat.init(detecting:)) == .xml)
    #expect(failure { try archives.saveData(Data(count: 2001), forKey: "n") }?.kind == .limit)
  }
}
