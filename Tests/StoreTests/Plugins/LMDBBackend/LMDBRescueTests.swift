import TestSupport
import Testing

/// LMDB's pages are as large as the system's, and a larger one takes more values with it.
private let pageSize = Int(getpagesize())
private let greatestLoss = 50 * pageSize / 4096

/// LMDB follows a damaged page through its map, so a fault here ends the process.
@Suite struct LMDBRescueTests {
  let scratch: Scratch
  let file: Data
  let values = Dictionary(
    uniqueKeysWithValues: (0..<600).map { ("key\($0)", String(repeating: "\($0) ", count: $0 % 50 == 0 ? 2000 : 9)) })

  init() throws {
    scratch = try Scratch()
    let archives = try Archives(url: scratch.url("checked+lmdb"))
    try archives.batch { [values] in for (key, value) in values.sorted(by: <) { try $0.save(value, forKey: key) } }
    // Both headers then lead to all values.
    try archives.save(values["key1"], forKey: "key1")
    try archives.close()
    file = try scratch.read("store/data.mdb")
  }

  /// How many values a copy saves. It must be all, unless the damage is reported.
  private func rescue(_ damaged: Data) throws -> Int {
    let folder = try Scratch()
    try folder.write(damaged, to: "store/data.mdb")
    let archives = try Archives(url: folder.url("checked+lmdb"))
    let copy = try Archives(url: "memory:")
    let verified = try archives.verify()
    let copied = try archives.copy(to: copy)
    let saved = try copy.entries(String.self)
    #expect(saved.allSatisfy { values[$0.key] == $0.value } && verified.soundCount == saved.count)
    #expect(saved.count == values.count || !verified.damaged.isEmpty && !copied.damaged.isEmpty)
    try archives.close()
    #expect(try folder.read("store/data.mdb") == damaged)
    return saved.count
  }

  @Test func aFlippedBitInAPagesHeadIsReportedOrHarmless() throws {
    var random = SeededGenerator(seed: 14)
    for _ in 0..<150 {
      var damaged = file
      damaged[random.below(file.count / pageSize) * pageSize + random.below(40)] ^= 1 << random.below(8)
      #expect(try rescue(damaged) > values.count - greatestLoss)
    }
  }

  @Test func aZeroedPageCostsOnlyItsOwnValues() throws {
    for page in 0..<file.count / pageSize {
      var damaged = file
      damaged.resetBytes(in: page * pageSize..<(page + 1) * pageSize)
      #expect(try rescue(damaged) > values.count - greatestLoss, "page \(page)")
    }
  }

  @Test func aDamagedStoreIsNeitherBackedUpNorWritten() throws {
    var damaged = file
    let page = try #require(file.firstRange(of: Data("key333"))).lowerBound / pageSize
    damaged.resetBytes(in: page * pageSize..<(page + 1) * pageSize)
    try scratch.write(damaged, to: "damaged/data.mdb")
    let archives = try Archives(url: scratch.url("checked+lmdb", name: "damaged"))
    let errors = [
      failure { try archives.backup(to: scratch["backup"]) }, failure(archives.compact),
      failure { try archives.save("", forKey: "new") }, failure { try archives.loadData(forKey: "key333") },
    ]
    #expect(try errors.allSatisfy { $0?.kind == .corrupt } && scratch.read("damaged/data.mdb") == damaged)

    let readableCount = try archives.count()
    try archives.suspend()
    archives.resume()
    #expect(failure { try archives.save("", forKey: "new") }?.kind == .corrupt)
    #expect(try archives.count() == readableCount)
  }
}
