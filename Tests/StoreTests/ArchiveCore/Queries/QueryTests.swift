import StoreSupport
import TestSupport
import Testing

private enum Colour: String, IndexValue { case red, green }

/// It cannot be made from its index key.
private struct Code: Hashable, IndexValue {
  let number: Int

  var indexKey: IndexKey { (-number).indexKey }
}

@Suite struct QueryTests {
  private typealias Article = CountedArticles.Article

  @Test func countsAndKeysDecodeNothingAndAnIntersectionOnlyItsMatches() throws {
    let store = try CountedArticles(count: 400)
    let both = store.articles.query(store.byDay, in: 100...).and(store.news).and(store.unread)
    #expect(try store.unread.count() == 200 && both.count() == 75)
    #expect(try both.reversed().limit(2).keys() == ["00396", "00392"])
    #expect(try store.articles.counts(by: store.byFeed) == ["news": 200, "sport": 200])
    #expect(try store.news.counts(by: store.byUnread) == [true: 100, false: 100])
    #expect(try store.takeDecodeCount() == 0)

    // The first query that loads records also tries the closures on a sample.
    _ = try both.entries()
    _ = try store.takeDecodeCount()
    #expect(try both.limit(10).entries().count == 10 && store.takeDecodeCount() == 10)
  }

  @Test func theCostFollowsTheSmallerSideAndNotThePage() throws {
    let intercepted = InterceptedStore()
    let store = try CountedArticles(count: 3000, in: Archives(store: intercepted))
    let reads = Monitor(0)
    intercepted.beforeEachRead { _ in reads.withLock { $0 += 1 } }
    func cost(of query: ArchiveQuery<Article>, giving count: Int) throws -> Int {
      reads.withLock { $0 = 0 }
      #expect(try query.keys().count == count)
      return reads.withLock { $0 }
    }
    let lastDays = store.articles.query(store.byDay, in: 2990...)
    #expect(try cost(of: store.articles.query(store.byFeed).and(lastDays).limit(50), giving: 10) < 300)
    let lateDays = store.articles.query(store.byDay, in: 1000...)
    #expect(try cost(of: store.articles.query(store.byDay).and(lateDays).limit(50), giving: 50) < 10)

    let page = store.articles.query(store.byDay).and(store.unread).limit(20)
    let latePage = page.after(try page.limit(1400).entries().last?.position)
    #expect(try cost(of: latePage, giving: 20) <= cost(of: page, giving: 20) + 5)
  }

  @Test func theLimitAppliesLastWhereverItIsWritten() throws {
    let store = try CountedArticles(count: 20)
    let late = store.articles.query().filter { $0.day > 5 }
    #expect(try store.news.limit(2).and(late).reversed().keys() == ["00018", "00016"])
    #expect(try store.news.and(late.limit(2)).keys() == ["00006", "00008"])
    #expect(try store.news.limit(1).limit(3).count() == 3 && store.news.limit(-1).count() == 0)
  }

  @Test func aFilterSeesOnlyRecordsOfItsSelections() throws {
    let archives = try Archives(url: "memory:")
    let numbers = archives.collection("n", of: Int.self)
    for number in 0..<4 { try numbers.save(number, forKey: "\(number)") }
    let positive = numbers.query(ArchiveIndex<Int, Int>("value") { $0 }, in: 1...)
    // In a snapshot the index is not built yet, so all values are examined.
    #expect(try archives.snapshot { try $0.keys(positive.filter { 6 / $0 < 6 }) } == ["2", "3"])
  }

  @Test func aFiltersErrorReachesTheCallerAsItIs() throws {
    struct Refusal: Error {}
    let store = try CountedArticles(count: 4)
    let refusing = store.news.filter { _ in throw Refusal() }
    #expect(throws: Refusal.self) { try refusing.count() }
    #expect(throws: Refusal.self) { try store.archives.transaction { try $0.entries(refusing) } }
    // From a backend, this kind would mean that the read is to be tried again.
    let conflicting = store.news.filter { _ in throw ArchiveError(.conflict, "the app's own") }
    #expect(failure { try conflicting.keys() }?.message == "the app's own")
  }

  @Test func aQueryThatMixesCollectionsThrowsWhereverItRuns() throws {
    let store = try CountedArticles(count: 4)
    let mixed = store.news.and(store.archives.collection("drafts", of: Article.self).query()).limit(1)
    let errors = [
      failure { try mixed.entries() }, failure { try mixed.count() }, failure { try mixed.removeAll() },
      failure { try store.archives.snapshot { try $0.keys(mixed) } }, failure { try store.unread.and(mixed).keys() },
    ]
    #expect(errors.allSatisfy { $0?.message == "the query mixes the collections \"articles\" and \"drafts\"" })

    let elsewhere = try CountedArticles(count: 4)
    #expect(failure { try store.news.and(elsewhere.unread).keys() }?.kind == .configuration)
    #expect(failure { try store.archives.snapshot { try $0.count(elsewhere.unread) } }?.kind == .configuration)
  }

  @Test func aPositionFromAnotherQueryThrows() throws {
    let store = try CountedArticles(count: 20)
    let drafts = store.archives.collection("drafts", of: Article.self)
    try drafts.save(Article(feed: "news", day: 1), forKey: "00001")
    let queries = [
      store.articles.query(), store.news, store.unread, store.news.and(store.unread), drafts.query(),
      store.articles.query(store.byFeed, equals: "sport"), store.articles.query(store.byFeed, prefix: "n"),
      store.articles.query(store.byDay, anyOf: [0, 7]).and(store.articles.query(store.byDay, in: 0...)),
      store.articles.query(store.byDay, anyOf: [0, 8]).and(store.articles.query(store.byDay, in: 0...)),
      store.articles.query(store.byDay, in: 0..<5), store.articles.query(store.byDay, in: 10..<15),
    ]
    for (origin, query) in queries.enumerated() {
      let position = try #require(try query.entries().first?.position)
      for other in queries.indices where other != origin {
        #expect(failure { try queries[other].after(position).keys() }?.message == "the position is from another query")
      }
    }
    for text in ["", "00001", "AAAA", "AAAAAAA=", "not a position"] {
      #expect(failure { try store.news.after(text).keys() }?.kind == .invalidKey)
    }
  }

  @Test func aListingByKeyRefusesAQuerysPosition() throws {
    let store = try CountedArticles(count: 4)
    let position = try #require(try store.articles.query().entries().first?.position)
    #expect(position.addingPercentEncoding(withAllowedCharacters: .alphanumerics.union(["-", "_"])) == position)
    #expect(failure { try store.articles.entries(after: position) }?.message == "the position is from a query")
    #expect(failure { try store.articles.query().after(String(position.dropLast())).keys() }?.kind == .invalidKey)
  }

  @Test func aPositionAmongSeveralValuesHoldsForOneDirection() throws {
    let posts = try Archives(url: "memory:").collection("posts", of: [String].self)
    for (key, tags) in [("1", ["a", "z"]), ("2", ["b"]), ("3", ["c"])] { try posts.save(tags, forKey: key) }
    let byTag = ArchiveIndex<[String], String>("tag", values: { $0 })
    let tagged = posts.query(byTag)
    #expect(try posts.query(byTag, in: "a"..."a").after(tagged.entries().first?.position).count() == 0)
    #expect(try tagged.keys() == ["1", "2", "3"] && tagged.reversed().keys() == ["1", "3", "2"])
    #expect(failure { try tagged.reversed().after(tagged.entries().last?.position).keys() }?.kind == .invalidKey)
  }

  @Test func noBytesMakeAnIndexValueTrap() {
    var random = SeededGenerator(seed: 1)
    var textCount = 0
    for _ in 0..<20_000 {
      let key = IndexKey(
        bytes: (0..<random.below(12)).map { _ in random.pick([0, 0, 1, 1, 1, 2, 3, 0x31, 0xCE, 0xFF]) })
      _ = (Decimal(indexKey: key), Int8(indexKey: key), Float(indexKey: key), IndexPair<Bool, String>(indexKey: key))
      guard let text = String(indexKey: key) else { continue }
      textCount += 1
      #expect(text.indexKey == key)
    }
    #expect(textCount > 100)
  }

  @Test func aPositionLeadsBackAndOutlastsItsRecordAndAMovedBound() throws {
    let store = try CountedArticles(count: 20)
    let position = try store.articles.query(store.byDay, in: 2...).limit(4).entries().last?.position
    try store.articles.remove(forKey: "00005")
    let later = store.articles.query(store.byDay, in: 3...).after(position).limit(5)
    #expect(try later.keys().first == "00006" && later.reversed().keys() == ["00004", "00003"])
  }

  @Test func countsGiveBackEveryKindOfValue() throws {
    func check<Key: IndexValue & Hashable>(_ values: [Key]) throws {
      let store = try Archives(url: "memory:")
      let index = ArchiveIndex<Int, Key>("value") { values[$0 % values.count] }
      let numbers = store.collection("n", of: Int.self).indexed(by: index)
      for number in 0..<2 * values.count { try numbers.save(number, forKey: "\(number)") }
      #expect(try numbers.counts(by: index) == Dictionary(uniqueKeysWithValues: values.map { ($0, 2) }))
      #expect(Key.self == Code.self || values.allSatisfy { Key(indexKey: $0.indexKey) == $0 })
    }
    try check(["", "a\0\u{1}", "é", String(repeating: "x", count: 300)])
    try check([Int.min, -1, 0, 255, .max])
    try check([UInt64.max, 0])
    try check([-Double.infinity, -1.5, 0, 1e-300, .infinity])
    try check([Float(-0.1), 3])
    try check([Decimal(-12.5), 0, 1200, Decimal(sign: .plus, exponent: -30, significand: 7)])
    try check([Date.distantPast, Date(timeIntervalSince1970: 0.25)])
    try check([UUID(), UUID()])
    try check([true, false])
    try check([Colour.red, .green])
    try check([IndexPair("a\0", IndexPair(1, true)), IndexPair("", IndexPair(-257, false))])
    try check([Code(number: 1), Code(number: 2)])
  }

  @Test func aQueryWithoutAnIndexNeedsOnlyThreeMethods() throws {
    let numbers = Archives(store: ThreeMethods(base: MemoryStore())).collection("n", of: Int.self)
    for number in 0..<6 { try numbers.save(number, forKey: "\(number)") }
    let even = numbers.query().filter { $0.isMultiple(of: 2) }
    #expect(try even.updateAll { $0 += 10 } == 3 && even.reversed().limit(2).entries().map(\.value) == [14, 12])
    #expect(try even.removeAll() == 3 && numbers.query().count() == 3)
    #expect(failure { try numbers.query(ArchiveIndex<Int, Int>("value") { $0 }).count() }?.kind == .unsupported)
  }

  @Test func aDamagedSummaryHarmsNoAnswer() throws {
    let base = MemoryStore()
    let store = try CountedArticles(count: 8, in: Archives(store: base))
    try base.apply(StoreBatch(changes: [.init(key: "\u{1}#:articles:00004", data: Data([1, 2, 3]))]))
    #expect(try !store.archives.verify().damaged.isEmpty)
    #expect(try store.news.and(store.articles.query(store.byDay, in: 3...)).keys() == ["00004", "00006"])
  }

  @Test func aTransactionDependsOnWhatItHasCounted() throws {
    let store = try CountedArticles(count: 8)
    var counts: [Int] = []
    try store.archives.transaction { transaction in
      counts.append(try transaction.count(store.unread))
      if counts.count == 1 { try store.articles.save(Article(feed: "news", day: 9), forKey: "new") }
      try transaction.save(counts, forKey: "counts")
    }
    #expect(counts == [4, 5])
  }
}
