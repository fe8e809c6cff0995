import StoreSupport
import TestSupport
import Testing

@Suite struct IndexVersionTests {
  private let store = MemoryStore()
  private let asTyped = ArchiveIndex<String, String>("name", unique: true) { $0 }
  private let folded = ArchiveIndex<String, String>("name", unique: true, version: 2) { $0.lowercased() }

  /// A new handle, as another build of the app has.
  private func build<Value, Key>(with index: ArchiveIndex<Value, Key>) -> ArchiveCollection<Value> {
    Archives(store: store).collection("c", of: Value.self).indexed(by: index)
  }

  private func fill<Key>(through index: ArchiveIndex<Int, Key>) throws {
    let numbers = build(with: index)
    for number in 100..<200 { try numbers.save(number, forKey: "\(number)") }
  }

  @Test func aTrialOfAnEmptyCollectionIsRepeated() throws {
    let first = ArchiveIndex<Int, Int>("n", unique: true) { $0 }
    let second = ArchiveIndex<Int, Int>("n", unique: true) { $0 % 100 }
    try build(with: first).buildIndex(first)
    let reader = build(with: second)
    let writer = build(with: second)
    #expect(try reader.entries(by: second).isEmpty && writer.entries(by: second).isEmpty)
    try fill(through: first)
    #expect(try reader.entries(where: second, equals: 7).map(\.value) == [107])
    #expect(failure { try writer.save(7, forKey: "twin") }?.kind == .conflict)
  }

  @Test func anEarlierClosureDoesNotBuildTheIndexOfALaterOne() throws {
    let first = ArchiveIndex<Int, Int>("n") { $0 }
    let second = ArchiveIndex<Int, Int>("n") { -$0 }
    let earlier = build(with: first).indexed(by: Worker.byRemainder)
    let later = build(with: second)
    for number in 100..<200 { try earlier.save(number, forKey: "\(number)") }
    try later.save(150, forKey: "150")
    #expect(try earlier.entries(where: first, equals: 107).map(\.value) == [107])
    #expect(try later.entries(where: second, equals: -107).map(\.value) == [107])
    #expect(try earlier.entries(where: first, equals: 150).map(\.value) == [150])
  }

  @Test func aStreamOfMarksDoesNotStarveTheOwnerOfAUniqueIndex() throws {
    let store = InterceptedStore()
    let guest = Archives(store: store.base).collection("c", of: String.self)
      .indexed(by: ArchiveIndex<String, String>("name") { $0 })
    let owner = Archives(store: store).collection("c", of: String.self).indexed(by: folded)
    try owner.save("Ann", forKey: "ann")
    try guest.save("guest 0", forKey: "0")
    let guestSaves = Monitor(0)
    store.afterEachExclusiveWrite {
      let next = guestSaves.withLock { exchange(&$0, with: min($0 + 1, 100)) } + 1
      if next <= 100 { try guest.save("guest \(next)", forKey: "\(next)") }
    }
    try owner.save("Bo", forKey: "bo")
    let count = guestSaves.withLock { $0 }
    #expect((1..<10).contains(count))
    // The guest saves this value only after the owner has entered the earlier marks.
    #expect(failure { try owner.save("Guest \(count + 1)", forKey: "twin") }?.kind == .conflict)
  }

  @Test func aChangedValueTypeGivesTheAnswerOfAScan() throws {
    try fill(through: ArchiveIndex<Int, Int>("n") { $0 == 150 ? $0 : nil })
    let real = ArchiveIndex<Int, Double>("n") { $0 == 150 ? Double($0) : nil }
    #expect(try build(with: real).entries(where: real, in: 149.5..<151).map(\.value) == [150])
  }

  @Test func twoClosuresWithOneVersionAreBothRightAndDoNotTakeTurns() throws {
    let first = ArchiveIndex<Int, Int>("n") { $0 }
    let second = ArchiveIndex<Int, Int>("n") { -$0 }
    try fill(through: first)
    for number in 1...3 {
      try build(with: second).save(number, forKey: "second \(number)")
      try build(with: first).save(number, forKey: "first \(number)")
      #expect(try build(with: second).entries(where: second, equals: -number).count == 2)
      #expect(try build(with: first).entries(where: first, equals: number).count == 2)
    }
    #expect(try store.indexBuildCount() == 2 && Archives(store: store).verify().damaged.isEmpty)
  }

  @Test func aQueryNoticesAChangeThatTheSampleHasMissed() throws {
    try fill(through: ArchiveIndex<Int, Int>("n") { $0 })
    let changed = ArchiveIndex<Int, Int>("n") { (140...150).contains($0) ? $0 - 1 : $0 }
    #expect(try build(with: changed).entries(where: changed, equals: 145).map(\.value) == [146])

    let more = ArchiveIndex<Int, Int>("n", values: { (140...150).contains($0) ? [$0 - 1, 0] : [$0] })
    let numbers = build(with: more)
    #expect(try numbers.entries(where: more, equals: 145).map(\.value) == [146])
    #expect(try numbers.entries(where: more, equals: 0).count == 11)
  }

  @Test func anEarlierVersionChecksItsOwnUniqueness() throws {
    try build(with: folded).save("Ann", forKey: "1")
    let archives = Archives(store: store)
    let names = archives.collection("c", of: String.self).indexed(by: asTyped)
    try names.save("ann", forKey: "2")
    #expect(failure { try names.save("Ann", forKey: "3") }?.kind == .conflict)
    try names.update(forKey: "1") { _ in "Ann" }
    try archives.transaction { transaction in
      try transaction.save("ann", forKey: "1", in: names)
      try transaction.save("Ann", forKey: "2", in: names)
    }
    #expect(try names.entries(where: asTyped, equals: "Ann").map(\.key) == ["2"] && store.indexBuildCount() == 1)

    // The later version now has two records with one value.
    let later = build(with: folded)
    #expect(failure { try later.save("ANN", forKey: "3") }?.kind == .conflict)
    #expect(try later.entries(where: folded, equals: "ann").map(\.key) == ["1", "2"])
    #expect(try Archives(store: store).verify().damaged.map(\.key) == ["c:2"])
    try later.remove(forKey: "1")
    #expect(try Archives(store: store).verify().damaged.isEmpty)
  }

  @Test(arguments: Schemes.plain)
  func ofRivalsWithDifferentVersionsOneWins(scheme: String) throws {
    let url = try Scratch().url(scheme, options: "durability=relaxed")
    try Archives(url: url).collection("c", of: String.self).buildIndex(folded)
    let errors = try inThreads(4) { thread in
      let names = try Archives(url: url).collection("c", of: String.self).indexed(by: thread == 0 ? folded : asTyped)
      return (0..<8).map { round in failure { try names.save("\(round)", forKey: "\(thread)-\(round)") }?.kind }
    }
    #expect(errors.joined().count { $0 == nil } == 8 && errors.joined().count { $0 == .conflict } == 24)
  }

  @Test func onlyBuildIndexGoesBackToAnEarlierVersion() throws {
    func storedVersion() throws -> [Int] { try Archives(store: store).statistics { _ in }.indexes.map(\.version) }
    try build(with: folded).save("Ann", forKey: "1")
    try build(with: asTyped).save("Bo", forKey: "2")
    #expect(try storedVersion() == [2])
    try build(with: asTyped).buildIndex(asTyped)
    #expect(try storedVersion() == [1] && build(with: folded).entries(by: folded).count == 2 && storedVersion() == [1])
    try build(with: folded).save("Cy", forKey: "3")
    #expect(try storedVersion() == [2])
  }
}
