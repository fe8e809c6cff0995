import StoreSupport
import TestSupport
import Testing

@Suite struct TransactionTests {
  @Test(arguments: Schemes.all)
  func readingManyKeys(scheme: String) throws {
    let scratch = try Scratch()
    let archives = try Archives(url: scratch.url(scheme))
    let numbers = archives.collection("n", of: Int.self)
    #expect(try archives.snapshot { try $0.count() } == 0 && numbers.entries().isEmpty && scratch.names().isEmpty)
    try archives.batch { for number in 1...5 { try $0.save(number, forKey: "\(number)", in: numbers) } }
    try archives.register(fallback: 9, forKey: "other")
    #expect(try archives.load(Int.self, forKeys: ["n:1", "none", "other"]) == ["n:1": 1, "other": 9])
    #expect(
      try numbers.load(forKeys: ["2", "7"]) == ["2": 2] && numbers.count() == 5 && archives.count(prefix: "n:3") == 1)
    #expect(try numbers.entries(after: "4", limit: 2, descending: true).map(\.key) == ["3", "2"])
    #expect(try archives.entries(Int.self, after: "n:3").map(\.value) == [4, 5] && numbers.entries(limit: 0).isEmpty)
  }

  @Test(arguments: Schemes.all)
  func aTransactionReadsItsOwnWritesAndAnErrorWritesNothing(scheme: String) throws {
    struct Refusal: Error {}
    let archives = try Archives(url: Scratch().url(scheme))
    try archives.batch { for key in ["a", "b", "c"] { try $0.save(0, forKey: key) } }
    func change(_ transaction: ArchiveTransaction) throws {
      try transaction.remove(forKey: "a")
      try transaction.save(1, forKey: "bb")
      try transaction.update(Int.self, forKey: "bb") { ($0 ?? 0) + 1 }
      #expect(
        try transaction.keys(limit: 2) == ["b", "bb"] && transaction.count() == 3 && !transaction.contains(key: "a"))
      #expect(try transaction.entries(Int.self, descending: true).map(\.value) == [0, 2, 0])
    }
    #expect(throws: Refusal.self) {
      try archives.transaction {
        try change($0)
        throw Refusal()
      }
    }
    #expect(try archives.keys() == ["a", "b", "c"])
    try archives.transaction(change)
    #expect(try archives.load(Int.self, forKeys: ["a", "bb"]) == ["bb": 2])
  }

  @Test(arguments: Schemes.all)
  func theOuterStoreAndAnEscapedSnapshotNeverHang(scheme: String) throws {
    let archives = try Archives(url: Scratch().url(scheme))
    try archives.save(1, forKey: "n")
    let escaped = try archives.snapshot { snapshot in
      try archives.save(2, forKey: "n")
      try archives.transaction { try $0.saveData(Data(count: scheme == "lmdb" ? 70 << 20 : 9), forKey: "large") }
      #expect(try snapshot.load(Int.self, forKey: "n") == 1 && snapshot.keys() == ["n"])
      return snapshot
    }
    #expect(failure { try escaped.keys() }?.kind == .closed)
    try archives.snapshot { snapshot in
      try archives.close()
      #expect(try snapshot.load(Int.self, forKey: "n") == 2)
    }
    #expect(failure { try archives.keys() }?.kind == .closed)
  }

  @Test func aClosureThatAlwaysSpoilsItsOwnReadsEnds() throws {
    let archives = try Archives(url: "memory:")
    let error = failure {
      try archives.transaction { transaction in
        try archives.save((transaction.load(Int.self, forKey: "n") ?? 0) + 1, forKey: "n")
        try transaction.save(0, forKey: "other")
      }
    }
    #expect(try error?.kind == .conflict && archives.keys() == ["n"])
  }

  @Test func theCheckerFailsWithoutRangeValidation() throws {
    let archives = try Archives(url: "memory:")
    try TransactionHistory.prepare(archives)
    let entries = try inThreads(4) {
      try TransactionHistory.run(60, client: $0 + 1, seed: 1, on: archives, validatesRanges: false)
    }
    let error = #expect(throws: (any Error).self) {
      try TransactionHistory.check(Array(entries.joined()), against: archives)
    }
    #expect("\(error as Any)".contains("no serial order"))
  }

  @Test(arguments: Schemes.plain)
  func aKilledTransactionLeavesAllOrNothing(scheme: String) throws {
    try Worker.killTransactions(8, url: Scratch().url(scheme))
  }

  @Test(arguments: Schemes.plain)
  func aSlowClosureGetsItsTurn(scheme: String) throws {
    let url = try Scratch().url(scheme)
    let archives = try Archives(url: url)
    let rival = try Worker.start("rival", url)
    try rival.waitForOutput()
    var runs = 0
    try archives.update(Int.self, forKey: "n") { stored in
      runs += 1
      usleep(100_000)
      return (stored ?? 0) + 1
    }
    try archives.transaction { transaction in
      runs += 1
      let items = try transaction.entries(Int.self, prefix: "item:")
      usleep(100_000)
      try transaction.save(items.count, forKey: "n")
    }
    #expect(try rival.kill().status == 128 + SIGKILL && runs <= 12)
  }

  @Test(arguments: Schemes.plain)
  func copyAndVerifySeeOneState(scheme: String) throws {
    let url = try Scratch().url(scheme)
    let archives = try Archives(url: url)
    let copy = try Archives(url: "memory:")
    try archives.batch { for number in 10..<40 { try $0.save(0, forKey: "\(number)") } }
    _ = try Archives(url: url + "&readonly=true").copy(to: copy) { done in
      guard done == 2 else { return }
      #expect(throws: Never.self) {
        try archives.batch { for number in 10..<50 { try $0.save(1, forKey: "\(number)") } }
      }
    }
    #expect(try copy.entries(Int.self).map(\.value) == Array(repeating: 0, count: 30) && archives.count() == 40)
    let report = try archives.verify { _ in
      #expect(throws: Never.self) { try archives.remove(forKey: "49") }
    }
    #expect(try report.soundCount == 40 && archives.count() == 39)
  }

  @Test func anUnknownOutcomeIsNotRetried() throws {
    struct Doubtful: ArchiveStore {
      func read(_ key: String) -> StoredValue? { nil }
      func keys(in range: KeyRange) -> [String] { [] }
      func apply(_ batch: StoreBatch) throws { throw ArchiveError(.outcomeUnknown, "") }
    }
    var runs = 0
    let error = failure {
      try Archives(store: Doubtful()).transaction {
        runs += 1
        try $0.save(1, forKey: "n")
      }
    }
    #expect(error?.kind == .outcomeUnknown && runs == 1)
  }

  @Test func aThreeMethodStoreGetsWhatIsSound() throws {
    let archives = try Archives(url: "padded+memory:", backends: .withPlugins)
    try inThreads(3) { _ in
      for _ in 0..<20 {
        try archives.transaction { for key in ["a", "b"] { try $0.update(Int.self, forKey: key) { ($0 ?? 0) + 1 } } }
      }
    }
    #expect(try archives.load(Int.self, forKeys: ["a", "b"]) == ["a": 60, "b": 60] && archives.count() == 2)
    #expect(try archives.entries(Int.self, descending: true).map(\.key) == ["b", "a"])
    let errors = [
      failure { try archives.snapshot { _ in } }, failure { try archives.save(1, forKey: "a", expiresIn: .seconds(1)) },
      failure { try archives.transaction { try $0.save($0.count(), forKey: "a") } },
      failure { try archives.collection("n", of: Int.self).indexed(by: Worker.byRemainder).save(1, forKey: "a") },
    ]
    #expect(errors.allSatisfy { $0?.kind == .unsupported && $0?.message.contains("the layer padded") == true })
  }

  @Test(arguments: Schemes.all)
  func theAsyncForms(scheme: String) async throws {
    let archives = try Archives(url: Scratch().url(scheme))
    try await withThrowingDiscardingTaskGroup { group in
      for _ in 0..<12 { group.addTask { try await archives.transaction { try $0.save(0, forKey: "k:\($0.count())") } } }
    }
    #expect(try await archives.snapshot { try $0.count(prefix: "k:") } == 12)
    #expect(try await archives.collection("k", of: Int.self).entries(limit: 1, descending: true).first?.key == "9")
  }

  @Test func forEachSeesWhatItsBodyChanges() throws {
    let numbers = try Archives(url: "memory:").collection("n", of: Int.self)
    for number in 10..<60 { try numbers.save(number, forKey: "\(number)") }
    var seen: [Int] = []
    try numbers.forEach { key, value in
      seen.append(value)
      guard value == 30 else { return }
      try numbers.remove(forKey: "31")
      try numbers.save(0, forKey: "32")
    }
    #expect(seen == Array(10...30) + [0] + Array(33..<60))
  }

  @Test(arguments: ["lmdb", "file"])
  func aRewriteIsResumableAndKeepsDeadlines(scheme: String) throws {
    let url = try Scratch().url(scheme)
    let old = try Archives(url: url + "&format=xml")
    let archives = try Archives(url: url)
    let clock = TestClock(for: old, archives)
    let numbers = archives.collection("n", of: Int.self)
    try old.batch { for number in 100..<160 { try $0.save(number, forKey: "n:\(number)", expiresIn: .seconds(5)) } }
    try old.save("text", forKey: "n:140")
    var last: String?
    #expect(failure { try numbers.rewrite { last = $1 } }?.key == "n:140")
    try archives.remove(forKey: "n:140")
    #expect(try numbers.rewrite(after: last) >= 19 && numbers.rewrite() == 0)
    #expect(
      try archives.keys().allSatisfy { try archives.loadData(forKey: $0).map(DataFormat.init(detecting:)) == .binary })
    clock.advance(5)
    #expect(try numbers.count() == 0)
  }
}
