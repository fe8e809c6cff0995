import StoreSupport
import TestSupport
import Testing

@Suite struct RecordTests {
  private let bySeat = ArchiveIndex<Int, Int>("seat", unique: true) { $0 }
  private let byRow = ArchiveIndex<Int, Int>("row") { $0 / 10 }

  private func guests(in archives: Archives, named name: String = "guests") -> ArchiveCollection<Int> {
    archives.collection(name, of: Int.self).indexed(by: bySeat).indexed(by: byRow)
  }

  private func cache(on store: any ArchiveStore, layers: String = "") throws -> Archives {
    let backends = BackendRegistry.standard(given: store)
    return try Archives(url: "cache+\(layers)given:?capacity=100000", backends: backends)
  }

  @Test func aKeyHasOneSummaryAndDenseEntriesThatSkipTheLayers() throws {
    let store = MemoryStore()
    try guests(in: cache(on: store, layers: "checked+")).save(42, forKey: "ann", expiresIn: .seconds(60))
    let names = try store.recordNames().filter { !["catalog", "#total", "#c:guests:"].contains($0) }
    #expect(names.map { $0.prefix(2) } == ["#1", "#2", "#:", "#d", "#u"])
    #expect(names.prefix(3) == ["#1:0@4000000000:P", "#2:0@400000000010 ann", "#:guests:ann"])
    #expect(names.map { store.read(ReservedKey.prefix + $0)?.data.isEmpty } == [false, true, false, true, true])
  }

  @Test func nothingIsLeftOfARemovedValueOrADroppedIndex() throws {
    let store = MemoryStore()
    let guests = guests(in: Archives(store: store))
    for seat in 0..<3 { try guests.save(seat, forKey: "\(seat)", expiresIn: seat == 0 ? .seconds(60) : nil) }
    try guests.remove(forKey: "0")
    for name in ["seat", "row"] { try guests.dropIndex(named: name) }
    #expect(try store.recordNames() == ["catalog"])
  }

  @Test func aSaveReadsNothingAboutOtherCollections() throws {
    let store = InterceptedStore()
    let archives = Archives(store: store)
    for tenant in 0..<20 { try guests(in: archives, named: "t\(tenant)").save(1, forKey: "ann") }
    let read = Monitor(Set<String>())
    store.beforeEachRead { key in read.withLock { _ = $0.insert(key) } }
    try guests(in: archives, named: "t7").save(1, forKey: "ann")
    #expect(read.withLock { $0.count <= 5 && $0.allSatisfy { $0.contains("t7:") || !$0.contains(/t\d+:/) } })
    #expect(store.base.read(ReservedKey.prefix + "catalog")?.data.count ?? .max < 80)
  }

  enum Damage: CaseIterable {
    case flipped, emptied, replaced

    func applied(to data: Data) -> Data {
      switch self {
      case .flipped: data.isEmpty ? Data([1]) : Data(data.enumerated().map { $0 == data.count / 2 ? ~$1 : $1 })
      case .emptied: data.isEmpty ? Data([0]) : Data()
      case .replaced: Data(repeating: 0xFF, count: 40)
      }
    }
  }

  @Test(arguments: Damage.allCases, ["", "checked+"])
  func noDamagedRecordCostsAValueAndARebuildMendsIt(damage: Damage, layers: String) throws {
    func filled() throws -> (store: MemoryStore, archives: Archives) {
      let store = MemoryStore()
      let archives = try cache(on: store, layers: layers)
      _ = TestClock(for: archives)
      try guests(in: archives).save(1, forKey: "ann", expiresIn: .seconds(60))
      try guests(in: archives).save(2, forKey: "bo")
      return (store, try cache(on: store, layers: layers))
    }
    for position in try filled().store.recordNames().indices {
      let (store, archives) = try filled()
      let clock = TestClock(for: archives)
      let name = try store.recordNames()[position]
      try store.replaceRecords(name, with: damage.applied(to: #require(store.read(ReservedKey.prefix + name)).data))
      let guests = guests(in: archives)
      #expect(try guests.load(forKeys: ["ann", "bo"]) == ["ann": 1, "bo": 2] && guests.count() == 2, "\(name)")
      #expect(try !archives.verify().damaged.isEmpty, "\(name)")
      #expect(try guests.entries(where: bySeat, equals: 1).map(\.key) == ["ann"], "\(name)")
      #expect(try guests.entries(where: byRow, equals: 0).map(\.key) == ["ann", "bo"], "\(name)")

      try guests.buildIndex(bySeat, afresh: true)
      try guests.buildIndex(byRow, afresh: true)
      #expect(
        try archives.verify().damaged.isEmpty && store.recordNames().count == filled().store.recordNames().count,
        "\(name)")
      #expect(failure { try guests.save(2, forKey: "cy") }?.kind == .conflict, "\(name)")
      clock.advance(60)
      #expect(try guests.keys() == ["bo"], "\(name)")
    }
  }

  @Test(arguments: ["#:", "#d:", "catalog"], [Data([7]), nil])
  func aRewriteMendsAStoreWithoutIndexes(start: String, replacement: Data?) throws {
    let store = MemoryStore()
    try Archives(store: store).save(1, forKey: "token", expiresIn: .seconds(60))
    try store.replaceRecords(start, with: replacement)
    let archives = Archives(store: store)
    #expect(try archives.load(Int.self, forKey: "token") == 1 && archives.verify().damaged.count == 1)
    #expect(try archives.rewrite().damaged.isEmpty && archives.verify().damaged.isEmpty)
    archives.setClock { Date() + 61 }
    // A summary that has gone looks like a value that was saved again without a deadline.
    #expect(try archives.contains(key: "token") == (start == "#:" && replacement == nil))
  }

  @Test func everyFlippedBitOfTheCatalogIsFoundAndMended() throws {
    let store = MemoryStore()
    try guests(in: Archives(store: store)).save(1, forKey: "ann")
    let sound = try #require(store.read(ReservedKey.prefix + "catalog")).data
    for position in sound.indices {
      var flipped = sound
      flipped[position] ^= 1 << (position % 3)
      try store.replaceRecords("catalog", with: flipped)
      let archives = Archives(store: store)
      #expect(try archives.verify().damaged.count == 1 && archives.rewrite().damaged.isEmpty, "\(position)")
      #expect(store.read(ReservedKey.prefix + "catalog")?.data == sound)
    }
  }

  @Test(arguments: [[], ["plain"]])
  func aCatalogIsMendedWithoutAnySummary(otherKeys: [String]) throws {
    let store = MemoryStore()
    let archives = Archives(store: store)
    try archives.save(1, forKey: "token", expiresIn: .seconds(60))
    try archives.remove(forKey: "token")
    for key in otherKeys { try archives.save(1, forKey: key) }
    try store.replaceRecords("catalog", with: Data([7]))
    #expect(try archives.rewrite().damaged.isEmpty && archives.verify().damaged.isEmpty)
    try archives.save(1, forKey: "new")
  }

  @Test func aMissingCatalogIsDamageToo() throws {
    let store = MemoryStore()
    let warm = Archives(store: store)
    try warm.save(1, forKey: "token", expiresIn: .seconds(60))
    try store.replaceRecords("catalog", with: nil)
    for archives in [warm, Archives(store: store)] {
      #expect(failure { try archives.save(2, forKey: "token") }?.kind == .corrupt)
      archives.setClock { Date() + 61 }
      #expect(try archives.load(Int.self, forKey: "token") == nil && archives.count() == 0)
    }
  }

  @Test func whatAMissingListLeavesIsReportedAndRemoved() throws {
    let store = MemoryStore()
    let archives = Archives(store: store)
    try guests(in: archives).save(1, forKey: "ann")
    try store.replaceRecords("#c:", with: nil)
    #expect(try archives.verify().damaged.count == 1 && archives.copy(to: Archives(url: "memory:")).damaged.count == 1)
    #expect(try archives.rewrite().damaged.count == 1 && store.recordNames() == ["catalog"])
    #expect(try guests(in: archives).entries(where: bySeat, equals: 1).map(\.key) == ["ann"])
  }

  @Test func aRewriteIsEnoughForADamagedSummaryOfAnIndexedValue() throws {
    let store = MemoryStore()
    let archives = Archives(store: store)
    try guests(in: archives).save(1, forKey: "ann")
    try store.replaceRecords("#:", with: Data([7]))
    #expect(try archives.rewrite().damaged.isEmpty && archives.verify().damaged.isEmpty)
    #expect(try guests(in: archives).entries(by: bySeat).map(\.key) == ["ann"] && archives.verify().damaged.isEmpty)
  }

  #if Encryption
    @Test func aDamagedListOfKeysIsReportedAndMended() throws {
      let store = MemoryStore()
      let backends = try BackendRegistry.standard(given: store)
        .adding(.encrypted(keys: [EncryptionKey()]))
      try Archives(url: "encrypted+given:", backends: backends).save(1, forKey: "a")
      try store.replaceRecords("keys", with: Data([7]))
      let archives = try Archives(url: "encrypted+given:", backends: backends)
      #expect(try archives.verify().damaged.count == 1 && archives.rewrite().damaged.isEmpty)
      #expect(try archives.verify().damaged.isEmpty)
    }
  #endif

  @Test func aDamagedListStopsNoRemoval() throws {
    let store = MemoryStore()
    let archives = Archives(store: store)
    for seat in 0..<3 {
      try guests(in: archives).save(seat, forKey: "\(seat)", expiresIn: seat == 0 ? .seconds(60) : nil)
    }
    try store.replaceRecords("#c:", with: Data([7]))
    archives.setClock { Date() + 61 }
    try guests(in: archives).remove(forKey: "1")
    #expect(try archives.removeExpired() == 1 && archives.rewrite().damaged.count == 1)
    try guests(in: archives).dropIndex(named: "row")
    #expect(try store.recordNames() == ["catalog"] && archives.keys() == ["guests:2"])
  }

  @Test func theWrongLayersMendNothing() throws {
    let store = MemoryStore()
    try cache(on: store).save(1, forKey: "token", expiresIn: .seconds(60))
    let before = try store.withSnapshot { try $0.entries(in: KeyScan(prefix: ReservedKey.prefix)) }.map(\.value.data)
    #expect(failure { try cache(on: store, layers: "checked+").rewrite() } != nil)
    #expect(
      try store.withSnapshot { try $0.entries(in: KeyScan(prefix: ReservedKey.prefix)) }.map(\.value.data) == before)
  }
}
