import StoreSupport
import TestSupport
import Testing

@Suite struct CopyTests {
  private let bySeat = ArchiveIndex<Int, Int>("seat", unique: true) { $0 }

  private func seating(_ seats: [String: Int], in store: any ArchiveStore = MemoryStore()) throws -> Archives {
    let archives = Archives(store: store)
    let guests = archives.collection("g", of: Int.self).indexed(by: bySeat)
    try archives.batch { for (key, seat) in seats { try $0.save(seat, forKey: key, in: guests) } }
    return archives
  }

  private func numbered(_ seat: (Int) -> Int) -> [String: Int] {
    Dictionary(uniqueKeysWithValues: (1000..<2200).map { ("\($0)", seat($0)) })
  }

  private func seats(in archives: Archives) throws -> [String: Int] {
    let entries = try archives.collection("g", of: Int.self).entries(by: bySeat)
    return Dictionary(uniqueKeysWithValues: entries.map { ($0.key, $0.value) })
  }

  @Test func uniqueValuesMayChangeHands() throws {
    let destination = try seating(numbered { 3199 - $0 })
    let report = try seating(numbered { $0 }).copy(to: destination, overwrite: true)
    #expect(report.copiedCount == 1200 && report.damaged.isEmpty)
    #expect(try seats(in: destination) == numbered { $0 })
  }

  @Test func aValueThatIsTakenIsReportedAndTheRestRestored() throws {
    let destination = try seating(["newcomer": 2])
    let report = try seating(["ann": 1, "bo": 2, "cy": 3]).copy(to: destination, overwrite: true)
    #expect(report.copiedCount == 2 && report.damaged.map(\.key) == ["g:bo"] && report.damaged[0].kind == .conflict)
    #expect(try seats(in: destination) == ["ann": 1, "newcomer": 2, "cy": 3])
  }

  @Test func aChainOfValuesThatEndsAtATakenOneIsRefusedWhole() throws {
    let before = numbered { $0 }.merging(["newcomer": 2200]) { $1 }
    let destination = try seating(before)
    let report = try seating(numbered { $0 + 1 }).copy(to: destination, overwrite: true)
    #expect(try report.damaged.count == 1200 && seats(in: destination) == before)
  }

  @Test func valuesThatEachMoveOnePlaceAreCopiedInFewCommits() throws {
    let store = InterceptedStore()
    let destination = try seating(numbered { $0 }, in: store)
    let readCount = Monitor(0)
    store.beforeEachRead { _ in readCount.withLock { $0 += 1 } }
    #expect(try seating(numbered { $0 + 1 }).copy(to: destination, overwrite: true).copiedCount == 1200)
    #expect(readCount.withLock { $0 } < 30 * 1200)
    #expect(try seats(in: destination) == numbered { $0 + 1 })
  }

  @Test func duplicatesAreCopiedAndMakeNoNewOnes() throws {
    let source = try Archives(url: "memory:")
    for key in ["g:ann", "g:bo"] { try source.save(7, forKey: key) }
    try source.collection("g", of: Int.self).indexed(by: bySeat).save(1, forKey: "cy")
    let empty = try Archives(url: "memory:")
    #expect(try source.copy(to: empty).damaged.isEmpty && seats(in: empty) == ["ann": 7, "bo": 7, "cy": 1])
    let taken = try seating(["mine": 7])
    #expect(try source.copy(to: taken).damaged.map(\.key) == ["g:ann", "g:bo"])
    #expect(try seats(in: taken) == ["mine": 7, "cy": 1])
  }

  @Test func aBackupFromBeforeAUniqueIndexRestoresAllElse() throws {
    let backup = try Archives(url: "memory:")
    for key in ["a", "g:ann", "z"] { try backup.save(1, forKey: key) }
    let destination = try seating(["bo": 2])
    let report = try backup.copy(to: destination, overwrite: true)
    #expect(report.damaged.map(\.key) == ["g:ann"] && report.damaged.map(\.kind) == [.unsupported])
    #expect(try destination.keys() == ["a", "g:bo", "z"])
  }

  @Test func aCacheIsFilledAsBySavingEachValue() throws {
    let source = try Archives(url: "memory:")
    let cache = try Archives(url: "cache+memory:?capacity=100000")
    for number in 10..<30 { try source.save(Data(count: 30_000), forKey: "\(number)") }
    try source.save(Data(count: 200_000), forKey: "large")
    #expect(try source.copy(to: cache).damaged.map(\.key) == ["large"] && cache.keys() == ["27", "28", "29"])
  }

  @Test func anIndexedValueThatTheDestinationLosesIsNoticed() throws {
    let store = LosingStore(lostKey: "g:ann")
    let error = failure { try seating(["ann": 1]).copy(to: Archives(store: store)) }
    #expect(error?.kind == .conflict && error?.key == "g:ann")
  }

  @Test func onlyADeadlineThatIsNearExplainsALostValue() throws {
    let source = try Archives(url: "memory:")
    try source.save(1, forKey: "soon", expiresIn: .seconds(50))
    try source.save(2, forKey: "later", expiresIn: .seconds(3600))
    #expect(try source.copy(to: Archives(store: LosingStore(lostKey: "soon"))).copiedCount == 2)
    #expect(failure { try source.copy(to: Archives(store: LosingStore(lostKey: "later"))) }?.key == "later")
  }

  @Test func aLostSnapshotOfTheDestinationDoesNotStopACopy() throws {
    let source = try Archives(url: "memory:")
    for key in ["a", "b"] { try source.save(1, forKey: key) }
    let destination = Archives(store: SnapshotLosingStore())
    #expect(try source.copy(to: destination).copiedCount == 2 && destination.keys() == ["a", "b"])
  }

  @Test func aValuePastTheSourcesSizeLimitIsNotCopied() throws {
    let scratch = try Scratch()
    try Archives(url: scratch.url("defaults")).save(Data(count: 5000), forKey: "large")
    var source = try Archives(url: scratch.url("defaults", options: "max_size=1000"))
    source.unarchiver = Unarchiver()
    #expect(try source.copy(to: Archives(url: "memory:")).damaged.map(\.kind) == [.limit])
  }

  @Test func aCopyThatFindsNothingToDoLeavesADroppedIndexAlone() throws {
    let store = InterceptedStore()
    let destination = try seating(["ann": 1], in: store)
    let guests = destination.collection("g", of: Int.self)
    try guests.buildIndex(ArchiveIndex<Int, Int>("other") { $0 })
    // This leaves what a kill would in the middle of `dropIndex`.
    store.beforeEachRead { if $0.hasSuffix(":g:ann") { throw ArchiveError(.storage, "killed") } }
    #expect(failure { try guests.dropIndex(named: "other") }?.kind == .storage)
    store.beforeEachRead { _ in }
    let list = store.base.read(ReservedKey.packedPrefix + "c:g:")?.data
    #expect(try seating(["ann": 1]).copy(to: destination).identicalCount == 1)
    #expect(list != nil && store.base.read(ReservedKey.packedPrefix + "c:g:")?.data == list)
  }

  @Test(arguments: Schemes.plain)
  func aCopyThatFindsNothingToDoNeedsNoWrite(scheme: String) throws {
    let scratch = try Scratch()
    let source = try seating(["ann": 1, "bo": 2])
    let writable = try Archives(url: scratch.url(scheme))
    #expect(try source.copy(to: writable).copiedCount == 2)
    try writable.close()
    let readOnly = try Archives(url: scratch.url(scheme, options: "readonly=true"))
    #expect(try source.copy(to: readOnly).identicalCount == 2)
    try source.save(3, forKey: "new")
    #expect(failure { try source.copy(to: readOnly) }?.kind == .readOnly)
  }

  @Test func noDamagedRecordCostsAValueOrItsDeadline() throws {
    let store = InterceptedStore()
    let source = try seating(["ann": 1, "bo": 2], in: store)
    try source.save(0, forKey: "token", expiresIn: .seconds(60))
    let records = try store.withSnapshot { try $0.keys(in: KeyScan(prefix: ReservedKey.prefix)) }
    for damaged in records.map({ [$0] }) + [records] {
      store.beforeEachRead { if damaged.contains($0) { throw ArchiveError(.corrupt, "a bad sector", key: $0) } }
      let copy = try Archives(url: "memory:")
      #expect(try source.copy(to: copy).copiedCount == 3 && seats(in: copy) == ["ann": 1, "bo": 2])
      copy.setClock { Date() + 61 }
      #expect(try !copy.contains(key: "token") && !source.verify().damaged.isEmpty)
    }
  }
}

/// Acknowledges the writes of one key without making them.
private struct LosingStore: ForwardingStore {
  let base: any ArchiveStore = MemoryStore()
  let lostKey: String

  func apply(_ batch: StoreBatch) throws { try applyExclusively { _ in batch } }

  func applyExclusively(_ makeBatch: (any StoreSnapshot) throws -> StoreBatch) throws {
    try base.applyExclusively { state in
      var batch = try makeBatch(state)
      batch.changes.removeAll { $0.key == lostKey }
      return batch
    }
  }
}

/// Loses its first snapshot, as LMDB does when it is compacted.
private struct SnapshotLosingStore: ForwardingStore {
  let base: any ArchiveStore = MemoryStore()
  private let hasLostOne = Monitor(false)

  func apply(_ batch: StoreBatch) throws { try base.apply(batch) }

  func applyExclusively(_ makeBatch: (any StoreSnapshot) throws -> StoreBatch) throws {
    try base.applyExclusively(makeBatch)
  }

  func withSnapshot<Result>(_ body: (any StoreSnapshot) throws -> Result) throws -> Result {
    guard hasLostOne.withLock({ exchange(&$0, with: true) }) else { throw ArchiveError(.conflict, "it was compacted") }
    return try base.withSnapshot(body)
  }
}
