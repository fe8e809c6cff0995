import StoreSupport
import TestSupport
import Testing

@Suite struct UpgradeTests {
  private static let start = Date(timeIntervalSince1970: 1_800_000_000)
  private static let bySeat = ArchiveIndex<Int, Int>("seat", unique: true) { $0 }
  private static let byRow = ArchiveIndex<Int, Int>("row") { $0 / 10 }

  /// Each third seat expires after a minute.
  private static func fill(_ store: any ArchiveStore, count: Int, isCache: Bool = false) throws {
    var earlier = Format1Store(
      collection: "guests", indexes: [.init("seat", unique: true), .init("row")], isCache: isCache)
    for seat in 0..<count {
      try earlier.add(
        Archiver().encode(seat), forKey: "guests:\(1000 - seat)", deadline: seat % 3 == 0 ? start + 60 : nil,
        indexed: [[seat.indexKey], [(seat / 10).indexKey]])
    }
    try earlier.write(to: store)
  }

  private func guests(in archives: Archives, after seconds: Double = 0) -> ArchiveCollection<Int> {
    archives.setClock { Self.start + seconds }
    return archives.collection("guests", of: Int.self).indexed(by: Self.bySeat).indexed(by: Self.byRow)
  }

  private func readOnly(_ store: any ArchiveStore) throws -> Archives {
    try Archives(
      url: "given:?readonly=true", backends: .standard(given: store))
  }

  private func checkIsWhole(_ archives: Archives, count: Int) throws {
    #expect(try guests(in: archives).entries(by: Self.bySeat).map(\.value) == Array(0..<count))
    #expect(try archives.verify().damaged.isEmpty)
    let later = guests(in: archives, after: 60)
    #expect(try later.entries(where: Self.byRow, equals: 1).map(\.value).sorted() == [10, 11, 13, 14, 16, 17, 19])
    #expect(try later.count() == count - (count + 2) / 3 && later.load(forKey: "1000") == nil)
  }

  @Test func readsAndQueriesChangeNothing() throws {
    let store = MemoryStore()
    try Self.fill(store, count: 30)
    let before = try store.recordNames()
    let archives = Archives(store: store)
    try checkIsWhole(archives, count: 30)
    try archives.transaction { _ = try $0.count() }
    #expect(try archives.statistics { _ in }.indexes.map(\.entries) == [30, 30] && store.recordNames() == before)
  }

  @Test func aWriterWithoutTheAppsCodeConvertsEverything() throws {
    let store = MemoryStore()
    try Self.fill(store, count: 300)
    try Archives(store: store).remove(forKey: "other")
    #expect(try store.recordNames().filter { !$0.hasPrefix("#") } == ["catalog"])
    try checkIsWhole(readOnly(store), count: 300)

    // Only the trial of the closure and the answer decode anything.
    let decodedCount = Monitor(0)
    let counting = ArchiveIndex<Int, Int>("row") { seat in
      decodedCount.withLock { $0 += 1 }
      return seat / 10
    }
    let archives = Archives(store: store)
    #expect(try guests(in: archives).entries(where: counting, equals: 7).count == 10)
    #expect(decodedCount.withLock { $0 } == 32 + 10)
    #expect(failure { try guests(in: archives).save(1, forKey: "new") }?.kind == .conflict)
    #expect(failure { try archives.save(1, forKey: "guests:new") }?.kind == .unsupported)
  }

  @Test func anInterruptionAfterAnyCommitLeavesTheStoreWhole() throws {
    for commitCount in 1... {
      let store = InterruptedStore(after: commitCount)
      try Self.fill(store.memory, count: 30, isCache: true)
      guard failure({ try Archives(store: store).remove(forKey: "other") }) != nil else {
        #expect(commitCount > 15)
        break
      }
      let catalog = try #require(store.memory.read(ReservedKey.prefix + "catalog"))
      #expect(String(decoding: catalog.data, as: UTF8.self).contains(#""format":2"#))
      try checkIsWhole(readOnly(store.memory), count: 30)
      let copy = try Archives(url: "memory:")
      let source = try readOnly(store.memory)
      for archives in [source, copy] { _ = guests(in: archives) }
      #expect(try source.copy(to: copy).copiedCount == 30)
      try checkIsWhole(copy, count: 30)

      let archives = Archives(store: store.memory)
      #expect(failure { try guests(in: archives).save(1, forKey: "new") }?.kind == .conflict)
      try checkIsWhole(archives, count: 30)
    }
  }

  @Test(arguments: Schemes.plain)
  func severalWritersShareTheUpgrade(scheme: String) throws {
    let url = try Scratch().url(scheme, options: "durability=relaxed")
    try Self.fill(BackendRegistry.standard.openStore(url: url), count: 60)
    try inThreads(3) { try guests(in: Archives(url: url)).save(60 + $0, forKey: "new \($0)") }
    let archives = try Archives(url: url)
    #expect(try guests(in: archives).entries(by: Self.bySeat).map(\.value) == Array(0..<63))
    #expect(try archives.verify().damaged.isEmpty)
  }

  @Test func aCacheKeepsItsOrder() throws {
    let url = try Scratch().url("lmdb")
    var earlier = Format1Store(collection: "none", indexes: [], isCache: true)
    for key in ["b", "c", "a"] { try earlier.add(Data(count: 100), forKey: key, indexed: []) }
    try earlier.write(to: BackendRegistry.standard.openStore(url: url))
    let cache = try Archives(url: "cache+\(url)&capacity=300")
    try cache.saveData(Data(count: 100), forKey: "d")
    #expect(try cache.keys() == ["a", "c", "d"])
    try cache.saveData(Data(count: 100), forKey: "e")
    #expect(try cache.keys() == ["a", "d", "e"])
  }

  @Test(arguments: [Data("{".utf8), nil])
  func aDamagedCatalogCostsNoDeadlineAndARewriteMendsIt(replacement: Data?) throws {
    let store = MemoryStore()
    try Self.fill(store, count: 30, isCache: true)
    try store.replaceRecords("catalog", with: replacement)
    let archives = Archives(store: store)
    #expect(try guests(in: archives, after: 60).count() == 20 && guests(in: archives).count() == 30)
    #expect(try archives.verify().damaged.count == 1)
    #expect(try archives.rewrite().damaged.map(\.remedy) == ["Build each of the app's indexes afresh."])
    #expect(try store.recordNames().filter { !$0.hasPrefix("#") } == ["catalog"])
    try checkIsWhole(archives, count: 30)
    #expect(failure { try guests(in: archives).save(1, forKey: "new") }?.kind == .conflict)
  }

  #if Encryption
    @Test(arguments: [true, false])
    func aCatalogThatNeedsAnotherKeyOrOptionIsNotReplaced(wasEncrypted: Bool) throws {
      let store = MemoryStore()
      let old = try EncryptionKey()
      let new = try EncryptionKey()
      func backends(_ keys: EncryptionKey..., on store: MemoryStore) -> BackendRegistry {
        .standard(given: store).adding(.encrypted(keys: keys))
      }
      let url = "encrypted+given:?indexes=exposed"
      try Self.fill(wasEncrypted ? backends(old, on: store).openStore(url: url) : store, count: 3)
      // A rewrite of release 1.1, which kept no list of keys, has come as far as one value.
      let rewritten = MemoryStore()
      try Self.fill(backends(new, on: rewritten).openStore(url: url), count: 1)
      let value = StoreBatch.Change(key: "guests:1000", data: rewritten.read("guests:1000")?.data)
      try store.apply(StoreBatch(changes: [value, .init(key: ReservedKey.prefix + "keys", data: nil)]))

      let catalog = store.read(ReservedKey.prefix + "catalog")?.data
      #expect(failure { try Archives(url: url, backends: backends(new, on: store)).rewrite() } != nil)
      #expect(store.read(ReservedKey.prefix + "catalog")?.data == catalog)
      let archives = try Archives(url: url + "&migrate=true", backends: backends(new, old, on: store))
      #expect(try archives.rewrite().damaged.isEmpty && archives.statistics { _ in }.indexes.map(\.entries) == [3, 3])
    }
  #endif

  @Test func whatWaitedOrWasDamagedIsEnteredLater() throws {
    let store = MemoryStore()
    var earlier = Format1Store(collection: "guests", indexes: [.init("row")])
    try earlier.add(Archiver().encode(10), forKey: "guests:waiting", indexed: nil)
    try earlier.add(Archiver().encode(11), forKey: "guests:damaged", deadline: Self.start + 60, indexed: [[1.indexKey]])
    try earlier.add(Archiver().encode(99), forKey: "guests:replaced", indexed: [[9.indexKey]])
    try earlier.write(to: store)
    for start in ["i1:r:guests:damaged", "d:"] { try store.replaceRecords(start, with: Data([1])) }
    try store.apply(StoreBatch(changes: [.init(key: "guests:replaced", data: Archiver().encode(12))]))
    let archives = Archives(store: store)
    try archives.remove(forKey: "other")
    #expect(try guests(in: archives).entries(where: Self.byRow, equals: 1).map(\.value) == [11, 12, 10])
    #expect(try archives.verify().damaged.isEmpty && guests(in: archives, after: 60).count() == 2)
  }
}

/// Fails each commit after some number of them, as if its program had been killed.
private final class InterruptedStore: ForwardingStore {
  let memory = MemoryStore()
  private let commitsLeft: Monitor<Int>

  init(after count: Int) { commitsLeft = Monitor(count) }

  var base: any ArchiveStore { memory }

  func apply(_ batch: StoreBatch) throws { try applyExclusively { _ in batch } }

  func applyExclusively(_ makeBatch: (any StoreSnapshot) throws -> StoreBatch) throws {
    guard commitsLeft.withLock({ $0 }) > 0 else { throw ArchiveError(.storage, "killed") }
    try memory.applyExclusively(makeBatch)
    commitsLeft.withLock { $0 -= 1 }
  }
}
