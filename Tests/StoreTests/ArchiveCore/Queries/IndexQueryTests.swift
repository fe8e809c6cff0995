import StoreSupport
import TestSupport
import Testing

private enum Earlier {
  @Archivable struct Note { var text = "" }
}

@Archivable private struct Note {
  var text = ""
  var id = UUID()
}

@Suite struct IndexQueryTests {
  private let byValue = ArchiveIndex<Int, Int>("value") { $0 }

  @Test func withoutAHandlerSkippedValuesGiveOneWarning() throws {
    let outcome = try Worker.start("skip", "memory:").succeed()
    let warnings = outcome.errors.split(separator: "\n")
    #expect(outcome.lines == ["0"] && warnings.count == 1)
    #expect(warnings.allSatisfy { $0.contains("a query skipped a value") && $0.contains("numbers:a") })
  }

  @Test(arguments: [false, true])
  func aValueThatCannotBeDecodedIsLeftOutAndReported(isUnique: Bool) throws {
    let archives = try Archives(url: "memory:")
    let skipped = Monitor<[String?]>([])
    archives.onSkippedValue { error in skipped.withLock { $0.append(error.key) } }
    try archives.save(1, forKey: "n:good")
    try archives.save("text", forKey: "n:other type")
    try archives.saveData(Data([0xFF]), forKey: "n:junk")
    let index = ArchiveIndex<Int, Int>("value", unique: isUnique) { $0 }
    let numbers = archives.collection("n", of: Int.self).indexed(by: index)
    try numbers.save(2, forKey: "new")
    #expect(try numbers.entries(by: index).map(\.key) == ["good", "new"])
    #expect(skipped.withLock { $0 } == ["n:junk", "n:other type"])
    #expect(try archives.verify().damaged.map(\.key) == ["n:junk", "n:other type"])
    try numbers.save(3, forKey: "junk")
    try numbers.remove(forKey: "other type")
    #expect(try numbers.entries(by: index).map(\.value) == [1, 2, 3] && archives.verify().damaged.isEmpty)
  }

  @Test func aProgramThatCanDecodeAValueEntersIt() throws {
    let archives = try Archives(url: "memory:")
    try archives.save("text", forKey: "n:a")
    #expect(try archives.collection("n", of: Int.self).entries(by: byValue).isEmpty)
    let byLength = ArchiveIndex<String, Int>("value") { $0.count }
    #expect(try archives.collection("n", of: String.self).entries(by: byLength).count == 1)
    #expect(try archives.verify().damaged.isEmpty && archives.statistics { _ in }.indexes.map(\.entries) == [1])
  }

  @Test func aValueThatIsDamagedAfterItWasEnteredIsLeftOut() throws {
    let store = InterceptedStore()
    let numbers = Archives(store: store).collection("n", of: Int.self).indexed(by: byValue)
    for number in 1...3 { try numbers.save(number, forKey: "\(number)") }
    store.beforeEachRead { if $0 == "n:1" { throw ArchiveError(.corrupt, "a bad sector") } }
    #expect(try numbers.entries(by: byValue, limit: 2).map(\.value) == [2, 3])
  }

  @Test(arguments: [false, true])
  func aRecordWithSeveralValuesAppearsOnce(descending: Bool) throws {
    let byTag = ArchiveIndex<[String], String>("tag", values: { $0 })
    let posts = try Archives(url: "memory:").collection("posts", of: [String].self).indexed(by: byTag)
    for (key, tags) in [("a", ["salad", "stew", "syrup"]), ("b", ["soup"]), ("c", ["bread", "sushi", "tart"])] {
      try posts.save(tags, forKey: key)
    }
    var pages: [ArchiveEntry<[String]>] = []
    while let next = try posts.entries(
      where: byTag, in: "s"..<"t", after: pages.last?.position, limit: 1, descending: descending
    ).first { pages.append(next) }
    #expect(pages.map(\.key) == (descending ? ["a", "c", "b"] : ["a", "b", "c"]))
  }

  @Test func aDefaultThatIsNewAtEachLoadLosesNoRecord() throws {
    let archives = try Archives(url: "memory:")
    for key in ["a", "b"] { try archives.save(Earlier.Note(), forKey: "notes:" + key) }
    let byID = ArchiveIndex<Note, UUID>("id") { $0.id }
    let notes = archives.collection("notes", of: Note.self).indexed(by: byID)
    for _ in 0..<3 { #expect(try notes.entries(by: byID).count == 2) }
    #expect(try notes.rewrite() == 2 && notes.entries(by: byID).count == 2)
  }

  @Test func aBuildEntersAValueWhoseRevisionAloneHasChanged() throws {
    let backends = BackendRegistry.standard.adding(Backend(transform: "salted", summary: "") { _ in Salted() })
    let archives = try Archives(url: "salted+memory:", backends: backends)
    let numbers = archives.collection("n", of: Int.self)
    for number in 0..<5 { try numbers.save(number, forKey: "\(number)") }
    let isBuilding = Monitor(true)
    let index = ArchiveIndex<Int, Int>("value") { number in
      if isBuilding.withLock({ $0 }) { #expect(throws: Never.self) { try archives.rewrite() } }
      return number
    }
    try numbers.buildIndex(index)
    isBuilding.withLock { $0 = false }
    #expect(try numbers.entries(by: index).count == 5)
  }

  @Test func aBatchTriesAnIndexOnceHoweverOftenItsCollectionIsMade() throws {
    let store = InterceptedStore()
    let archives = Archives(store: store)
    let reads = Monitor(0)
    store.beforeEachRead { _ in reads.withLock { $0 += 1 } }
    var numbers: ArchiveCollection<Int> { archives.collection("n", of: Int.self).indexed(by: byValue) }
    try archives.batch { for number in 0..<300 { try $0.save(number, forKey: "\(number)", in: numbers) } }
    // Each attempt of the commit reads each key's summary at most once.
    #expect(reads.withLock { $0 } < 400)
    #expect(try numbers.query(byValue).count() == 300)
  }

  @Test func lookupsInATransactionReadNoMoreAsItsWritesGrow() throws {
    let store = InterceptedStore()
    let archives = Archives(store: store)
    let work = Monitor(0)
    let index = ArchiveIndex<Int, Int>("value") { number in
      work.withLock { $0 += 1 }
      return number
    }
    let numbers = archives.collection("n", of: Int.self).indexed(by: index)
    try archives.batch { for number in 0..<400 { try $0.save(number, forKey: "\(number)", in: numbers) } }
    store.beforeEachRead { _ in work.withLock { $0 += 1 } }
    let costs = try archives.transaction { transaction in
      // Each step takes the first record and puts it last, so both stored and own entries pile up.
      try (0..<600).map { step in
        let before = work.withLock { $0 }
        let first = try #require(try transaction.entries(numbers.query(index).limit(1)).first)
        #expect(first.value == step)
        try transaction.save(step + 400, forKey: first.key, in: numbers)
        return work.withLock { $0 } - before
      }
    }
    // The first lookup also tries the closure on a sample.
    #expect(costs.dropFirst().max() ?? 0 <= costs[10] + 2)
  }
}

/// Stores the same value differently each time, as encryption does.
private struct Salted: ValueTransform {
  func encode(_ data: Data, forKey key: String) -> Data { Data(UUID().uuidString) + data }
  func decode(_ data: Data, forKey key: String) -> Data { Data(data.dropFirst(36)) }
}
