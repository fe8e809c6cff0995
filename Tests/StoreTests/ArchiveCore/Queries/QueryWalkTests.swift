import StoreSupport
import TestSupport
import Testing

@Suite(.timeLimit(.minutes(10))) struct QueryWalkTests {
  private typealias Article = CountedArticles.Article
  private struct Stop: Error {}

  /// More than a cursor lists at once.
  private static let manyCount = 10_300
  private let byValue = ArchiveIndex<Int, Int>("value") { $0 }

  private func manyNumbers() throws -> (archives: Archives, numbers: ArchiveCollection<Int>) {
    let archives = try Archives(url: Scratch().url("lmdb", options: "durability=relaxed"))
    let numbers = archives.collection("n", of: Int.self).indexed(by: byValue)
    try archives.batch { for number in 0..<Self.manyCount { try $0.save(number, forKey: "\(number)", in: numbers) } }
    return (archives, numbers)
  }

  @Test func anUpdateThatMovesRecordsAheadVisitsEachOnce() throws {
    let numbers = try manyNumbers().numbers
    var reports: [Int] = []
    let count = try numbers.query(byValue, in: 0...).updateAll({ $0 += 200 }, progress: { reports.append($0) })
    #expect(count == Self.manyCount && reports.last == count)
    #expect(zip([0] + reports, reports).allSatisfy { (1...1000).contains($1 - $0) })
    #expect(try numbers.entries().allSatisfy { Int($0.key) == $0.value - 200 })
  }

  @Test func forEachVisitsOnceWhatItsBodyMovesOrAdds() throws {
    let numbers = try manyNumbers().numbers
    var visited: [Int] = []
    try numbers.query(byValue).forEach { key, number in
      visited.append(number)
      guard number.isMultiple(of: 500) else { return }
      try numbers.save(10_200, forKey: key)
      try numbers.save(20_000 + number, forKey: "new " + key)
      try numbers.remove(forKey: "\(number + 1)")
    }
    #expect(visited == (0..<Self.manyCount).filter { $0 % 500 != 1 })
  }

  @Test func aTransactionVisitsEachRecordOnceWhateverItMoves() throws {
    let (archives, numbers) = try manyNumbers()
    let visited = try archives.transaction { transaction in
      var keys: [String] = []
      try transaction.forEach(numbers.query(byValue)) { key, _ in
        keys.append(key)
        guard key == "100" else { return }
        for (other, number) in [("5", 10_250), ("10100", -1), ("10101", 99_999)] {
          try transaction.save(number, forKey: other, in: numbers)
        }
      }
      return keys
    }
    #expect(visited == (0..<Self.manyCount).map(String.init))
  }

  @Test func aTransactionWithALimitVisitsNoRecordTwice() throws {
    let store = try CountedArticles(count: 10)
    var days: [Int] = []
    try store.archives.transaction { transaction in
      days = []
      try transaction.forEach(store.articles.query(store.byDay).limit(5)) { key, _ in
        days.append(Int(key) ?? -1)
        guard key == "00001" else { return }
        try transaction.remove(forKey: "00003", in: store.articles)
        try transaction.save(Article(feed: "moved", day: 5), forKey: "00000", in: store.articles)
      }
    }
    #expect(days == [0, 1, 2, 4, 5])
  }

  @Test func aPredicateIsNeverTakenForProgress() async throws {
    let numbers = try Archives(url: "memory:").collection("n", of: Int.self)
    for number in 0..<9 { try await numbers.save(number, forKey: "\(number)") }
    func removeBlocking() throws -> Int { try numbers.query().removeAll { $0 > 6 } }
    #expect(try removeBlocking() == 2)
    #expect(try await numbers.query().removeAll { $0 < 3 } == 3)
    @Sendable func isOld(_ number: Int) throws -> Bool {
      guard number < 6 else { throw Stop() }
      return number == 3
    }
    #expect(try await numbers.query(byValue, in: ..<6).removeAll { try isOld($0) } == 1)
    await #expect(throws: Stop.self) { try await numbers.query().removeAll { try isOld($0) } }
    #expect(try await numbers.keys() == ["4", "5", "6"])
  }

  @Test func anotherVersionsIndexIsScannedOnlyAsFarAsAPageNeeds() throws {
    let (archives, numbers) = try manyNumbers()
    try numbers.buildIndex(ArchiveIndex<Int, Bool>("even", version: 2) { $0.isMultiple(of: 2) })
    let calls = Monitor(0)
    let earlier = ArchiveIndex<Int, Bool>("even") { number in
      calls.withLock { $0 += 1 }
      return number.isMultiple(of: 2)
    }
    let page = numbers.query(earlier, equals: true).reversed().limit(2)
    #expect(try archives.snapshot { try $0.keys(page.after($0.entries(page).last?.position)) } == ["9994", "9992"])
    #expect(calls.withLock { $0 } < Self.manyCount / 4)
  }

  @Test func aRecordThatAnotherWriterChangesIsCheckedAgain() throws {
    let store = try CountedArticles(count: 12)
    var transformed: [Int] = []
    let count = try store.unread.updateAll { article in
      if transformed.isEmpty {
        try store.articles.save(Article(feed: "news", day: 4, isUnread: false), forKey: "00004")
        try store.articles.save(Article(feed: "sport", day: 50), forKey: "00005")
        try store.articles.remove(forKey: "00008")
      }
      transformed.append(article.day)
      article.day += 100
    }
    #expect(transformed == [0, 1, 4, 5, 8, 9, 50] && count == 4)
    #expect(try store.articles.entries().map(\.value.day) == [100, 101, 2, 3, 4, 150, 6, 7, 109, 10, 11])
  }

  @Test func aConflictTransformsOnlyTheChangedRecordAgain() throws {
    let store = try CountedArticles(count: 200)
    var days: [Int] = []
    try store.articles.query().updateAll { article in
      days.append(article.day)
      if article.day == 60 { try store.articles.save(Article(feed: "news", day: 999), forKey: "00060") }
      article.feed = "done"
    }
    #expect(days.sorted() == Array(0..<200) + [999])
  }

  @Test func busyWritersLoseNoUpdate() throws {
    let store = try CountedArticles(count: 300, in: Archives(url: Scratch().url("lmdb", options: "durability=relaxed")))
    try inThreads(3) { _ in try store.articles.query(store.byDay).updateAll { $0.day += 1000 } }
    #expect(try store.articles.entries().map(\.value.day) == Array(3000..<3300))
  }

  @Test func aLimitPicksTheRecordsInTheQuerysOrder() throws {
    let store = try CountedArticles(count: 20)
    #expect(try store.articles.query(store.byDay).and(store.news).reversed().limit(3).removeAll() == 3)
    #expect(try store.news.reversed().limit(1).keys() == ["00012"] && store.articles.count() == 17)
  }

  @Test func deadlinesStayAndUnchangedRecordsAreNotWritten() throws {
    let intercepted = InterceptedStore()
    let store = try CountedArticles(count: 200, in: Archives(store: intercepted))
    let clock = TestClock(for: store.archives)
    try store.articles.save(Article(feed: "news", day: 0), forKey: "00000", expiresIn: .seconds(5))
    #expect(try store.news.updateAll { $0.isUnread = false } == 100)
    intercepted.afterEachExclusiveWrite { throw Stop() }
    #expect(try store.news.updateAll { $0.isUnread = false } == 100)
    clock.advance(5)
    #expect(try store.news.count() == 99)
  }

  @Test func anErrorKeepsTheCommitsBeforeIt() throws {
    let store = try CountedArticles(count: 400)
    var done = 0
    #expect(throws: Stop.self) {
      try store.unread.updateAll { article in
        guard article.day < 300 else { throw Stop() }
        article.isUnread = false
      } progress: {
        done = $0
      }
    }
    #expect(try done > 0 && store.unread.count() == 200 - done)
  }

  @Test func cancellationStopsBetweenCommits() async throws {
    let store = try CountedArticles(count: 400)
    let done = Monitor(0)
    let task = Task {
      try await store.unread.removeAll(progress: { count in
        done.withLock { $0 = count }
        withUnsafeCurrentTask { $0?.cancel() }
      })
    }
    await #expect(throws: CancellationError.self) { try await task.value }
    let removedCount = done.withLock { $0 }
    #expect((1..<200).contains(removedCount))
    #expect(try await store.unread.count() == 200 - removedCount)
  }

  @Test func aStoreThatIsReadOnlyRefuses() throws {
    let url = try Scratch().url("lmdb")
    _ = try CountedArticles(count: 4, in: Archives(url: url))
    let articles = try Archives(url: url + "readonly=true").collection("articles", of: Article.self)
    #expect(failure { try articles.query().removeAll() }?.kind == .readOnly)
  }

  @Test func aWalkNoticesAForgottenVersion() throws {
    let archives = try Archives(url: "memory:")
    let numbers = archives.collection("n", of: Int.self)
    for number in 100..<200 { try numbers.save(number, forKey: "\(number)") }
    try numbers.buildIndex(ArchiveIndex<Int, Bool>("chosen") { $0 == 150 })
    // The sample at both ends cannot show this change.
    let changed = ArchiveIndex<Int, Bool>("chosen") { $0 == 160 }
    #expect(try numbers.indexed(by: changed).query(changed, equals: true).removeAll() == 1)
    #expect(try numbers.contains(key: "150") && !numbers.contains(key: "160"))
  }

  @Test func aTransactionCanChangeWhatItWalks() throws {
    let store = try CountedArticles(count: 40)
    try store.archives.transaction { transaction in
      try transaction.forEach(store.articles.query(store.byDay)) { key, article in
        try transaction.save(Article(feed: "old", day: article.day + 5), forKey: key, in: store.articles)
        try transaction.remove(forKey: CountedArticles.key(article.day + 1), in: store.articles)
      }
    }
    #expect(try store.articles.entries().map(\.value.day) == Array(stride(from: 5, to: 45, by: 2)))
  }
}
