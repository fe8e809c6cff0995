import Synchronization
import TestSupport
import Testing

@Suite struct UniquenessTests {
  private let bySeat = ArchiveIndex<Int, Int>("seat", unique: true) { $0 }
  private let archives: Archives
  private let plain: ArchiveCollection<Int>
  private let guests: ArchiveCollection<Int>

  init() throws {
    archives = try Archives(url: "memory:")
    plain = archives.collection("guests", of: Int.self)
    guests = plain.indexed(by: bySeat)
  }

  @Test func aQueryBindsNoWriterAndAWriteDoes() throws {
    try plain.save(1, forKey: "ann")
    #expect(try archives.snapshot { try $0.entries(in: plain, where: bySeat, equals: 1).count } == 1)
    try plain.save(2, forKey: "bo")
    #expect(try guests.entries(where: bySeat, equals: 2).map(\.key) == ["bo"])
    // The queries have built something, so they need not examine each value again.
    #expect(try archives.statistics { _ in }.indexes.map { [$0.entries, $0.isUnique ? 1 : 0] } == [[2, 0]])
    try guests.save(3, forKey: "cy")
    #expect(failure { try plain.save(4, forKey: "di") }?.kind == .unsupported)
    #expect(try archives.statistics { _ in }.indexes.map(\.name) == ["seat"])
  }

  @Test func aQueryWithALaterVersionLeavesTheRuleInPlace() throws {
    try guests.save(1, forKey: "ann")
    let later = ArchiveIndex<Int, Int>("seat", version: 2) { $0 * 10 }
    #expect(try plain.entries(where: later, equals: 10).map(\.key) == ["ann"])
    #expect(failure { try guests.save(1, forKey: "bo") }?.kind == .conflict)
    try guests.save(2, forKey: "bo")
    #expect(try plain.entries(by: later).map(\.key) == ["ann", "bo"])
  }

  /// The program with the earlier index has to examine all guests, and a rival changes one whenever it can.
  @Test func aBusyRivalDoesNotHideThatAKeyIsTaken() throws {
    let store = InterceptedStore()
    let later = ArchiveIndex<Int, Int>("seat", unique: true, version: 2) { $0 }
    let rival = Archives(store: store.base).collection("guests", of: Int.self).indexed(by: later)
    let guests = Archives(store: store).collection("guests", of: Int.self).indexed(by: bySeat)
    try rival.save(1, forKey: "ann")
    try guests.save(2, forKey: "bo")
    let refusal = try #require(failure { try guests.save(3, forKey: "ann", if: .absent) })
    let seat = Atomic(10)
    store.beforeEachRead { _ in
      if !store.isLocked { try rival.save(seat.add(1, ordering: .relaxed).newValue, forKey: "bo") }
    }
    #expect(failure { try guests.save(3, forKey: "ann", if: .absent) }?.message == refusal.message)
  }

  @Test func earlierDuplicatesHarmOnlyThemselves() throws {
    for key in ["ann", "bo"] { try plain.save(7, forKey: key) }
    try guests.save(1, forKey: "cy")
    #expect(try guests.entries(where: bySeat, equals: 7).map(\.key) == ["ann", "bo"])
    #expect(try archives.verify().damaged.map { [$0.key, $0.kind.description] } == [["guests:bo", "conflict"]])
    // One goes, and the other still holds the value.
    try guests.remove(forKey: "ann")
    #expect(failure { try guests.save(7, forKey: "di") }?.kind == .conflict)
    try guests.save(8, forKey: "bo")
    try guests.save(7, forKey: "di")
    #expect(try guests.entries(by: bySeat).map(\.key) == ["cy", "di", "bo"] && archives.verify().damaged.isEmpty)
  }

  @Test func bothOfTwoDuplicatesCanBeSavedWithTheValueThatTheyHave() throws {
    for key in ["ann", "bo"] { try plain.save(7, forKey: key) }
    for key in ["ann", "bo", "ann"] { try guests.save(7, forKey: key) }
    #expect(
      failure { try archives.batch { for key in ["cy", "ann"] { try $0.save(7, forKey: key, in: guests) } } }?.key
        == "guests:cy")
    #expect(try guests.entries(where: bySeat, equals: 7).map(\.key) == ["ann", "bo"])
  }

  @Test func damageToTheIndexNeitherFreesAValueNorBlocksOne() throws {
    let store = MemoryStore()
    let guests = Archives(store: store).collection("guests", of: Int.self).indexed(by: bySeat)
    try guests.save(1, forKey: "ann")
    try store.replaceRecords("#1:", with: Data([0xFF]))
    #expect(failure { try guests.save(1, forKey: "bo") }?.kind == .corrupt)
    try guests.save(1, forKey: "ann")
    try store.replaceRecords("#:", with: Data([0xFF]))
    try guests.save(2, forKey: "ann")
    #expect(try guests.entries(by: bySeat).map(\.value) == [2])
    try guests.save(1, forKey: "bo")
    #expect(try guests.entries(by: bySeat).map(\.key) == ["bo", "ann"])
  }

  @Test func theSaveThatEndsADuplicateGoesThrough() throws {
    for key in ["ann", "bo"] { try plain.save(7, forKey: key) }
    #expect(failure { try guests.buildIndex(bySeat) }?.kind == .conflict)
    try guests.save(8, forKey: "bo")
    #expect(failure { try guests.save(8, forKey: "cy") }?.kind == .conflict)
    #expect(try guests.entries(by: bySeat).map(\.key) == ["ann", "bo"])
  }

  @Test func aClockThatStepsBackShowsNoDuplicate() throws {
    let clock = TestClock(for: archives)
    try guests.save(7, forKey: "ann", expiresIn: .seconds(60))
    clock.advance(59.8)
    try guests.save(8, forKey: "cy")
    clock.advance(0.4)
    try guests.save(7, forKey: "bo")
    clock.advance(-10)
    #expect(try guests.entries().filter { $0.value == 7 }.map(\.key) == ["bo"])
  }

  @Test func aBuildEntersWhatItsOwnClockHides() throws {
    let clock = TestClock(for: archives)
    try plain.save(1, forKey: "lasting")
    try plain.save(2, forKey: "passing", expiresIn: .seconds(60))
    clock.advance(3600)
    try plain.buildIndex(bySeat)
    clock.advance(-3600)
    #expect(try plain.entries(by: bySeat).map(\.key) == ["lasting", "passing"])
  }
}
