import ArchiveKit
import References

@Archivable struct Article {
  var feed: String
  var title: String
  var summary: String
  var day: Int
  var isUnread: Bool

  static let byUnread = ArchiveIndex<Article, Bool>("unread") { $0.isUnread }
  static let byFeed = ArchiveIndex<Article, String>("feed") { $0.feed }
  static let byFeedAndDay = ArchiveIndex<Article, IndexPair<String, Int>>("feed and day") { IndexPair($0.feed, $0.day) }

  /// Makes a sample article. Every fifth is in the first feed, and the rest rotate through 40 other feeds. In each
  /// feed, every second article is unread.
  init(_ position: Int) {
    let isInFirstFeed = position % 5 == 0
    let rank = isInFirstFeed ? position / 5 : position - position / 5 - 1
    feed = Self.feed(isInFirstFeed ? 0 : 1 + rank % 40)
    title = "The title of article number \(position)"
    summary = "A summary of article number \(position), which has about as many words as those in a feed reader's list."
    day = position / 100
    isUnread = (isInFirstFeed ? rank : rank / 40) % 2 == 0
  }

  static func feed(_ number: Int) -> String { "feed-\(100 + number)" }
}

extension Workload {
  func measureQueries() throws {
    let archives = try Archives(url: "lmdb:\(folder)/articles?durability=relaxed")
    let articles = archives.collection("articles", of: Article.self)
      .indexed(by: Article.byUnread).indexed(by: Article.byFeed).indexed(by: Article.byFeedAndDay)
    ref_articles_open(folder + "/articles.db")
    for start in stride(from: 0, to: 100_000, by: 1000) {
      let rows = (start..<start + 1000).map { ("a\(1_000_000 + $0)", Article($0)) }
      try archives.batch { for (key, article) in rows { try $0.save(article, forKey: key, in: articles) } }
      ref_articles_run("BEGIN")
      for (key, row) in rows {
        ref_articles_insert(key, row.feed, row.title, row.summary, row.day, row.isUnread ? 1 : 0)
      }
      ref_articles_run("COMMIT")
    }
    ref_articles_run("ANALYZE")

    Table.start("Queries on 100,000 articles in LMDB")
    try compareCounting(articles)
    try comparePages("A page of 50 from two indexes, anywhere in a feed", of: articles) { 60 + $0 * 613 % 940 }
    try comparePages("A page of 50 from two indexes, always a feed's newest", of: articles) { _ in 1000 }
    try compareMarking(articles)
    try compareFirstAndLatePage(articles)
    try compareMemory(articles)
    ref_articles_close()
    try archives.close()
  }

  private func compareCounting(_ articles: ArchiveCollection<Article>) throws {
    let unread = articles.query(Article.byUnread, equals: true)
    let counts = try race({ check(try unread.count() == 50_000) }, { check(ref_articles_count_unread() == 50_000) })
    Table.cost("Count 50,000 matches", counts[0], over: "SQLite", counts[1], atMost: 2)

    let groups = try race(
      { check(try articles.counts(by: Article.byFeed).count == 41) }, { check(ref_articles_count_by_feed() == 41) })
    Table.cost("Count by feed", groups[0], over: "SQLite", groups[1], atMost: 2)
  }

  /// Times pages of unread articles, rotating through the feeds. `day` maps a page's number to the day before which its
  /// articles lie.
  private func comparePages(_ title: String, of articles: ArchiveCollection<Article>, before day: (Int) -> Int) throws {
    let unread = articles.query(Article.byUnread, equals: true)
    let pages = (0..<410).map { (feed: Article.feed($0 % 41), day: day($0)) }
    func loadPages() throws {
      for (feed, day) in pages {
        let earlier = articles.query(Article.byFeedAndDay, in: IndexPair(feed, 0)..<IndexPair(feed, day))
        check(try earlier.and(unread).reversed().limit(50).entries().count == 50)
      }
    }
    let times = try race(loadPages, { for (feed, day) in pages { check(ref_articles_page(feed, day) == 50) } })
    let pageCount = Double(pages.count)
    Table.cost(title, times[0] / pageCount, over: "SQLite", times[1] / pageCount, atMost: 2)
  }

  private func compareMarking(_ articles: ArchiveCollection<Article>) throws {
    let feed = Article.feed(0)
    let inFeed = articles.query(Article.byFeed, equals: feed)
    let unread = inFeed.and(articles.query(Article.byUnread, equals: true))
    let clock = ContinuousClock()
    var ours: [Duration] = []
    var theirs: [Duration] = []
    for _ in 0..<7 {
      ours.append(try clock.measure { check(try unread.updateAll { $0.isUnread = false } == 10_000) })
      theirs.append(clock.measure { check(ref_articles_mark_read(feed) == 10_000) })
      // Restore both stores for the next round, by making every tenth article unread again.
      try inFeed.filter { $0.title.hasSuffix("0") }.updateAll { $0.isUnread = true }
      ref_articles_run("UPDATE articles SET unread = 1 WHERE (rowid - 1) % 10 = 0")
    }
    Table.cost(
      "Mark 10,000 as read", ours.sorted()[3] / .seconds(1), over: "SQLite", theirs.sorted()[3] / .seconds(1), atMost: 5
    )
  }

  private func compareFirstAndLatePage(_ articles: ArchiveCollection<Article>) throws {
    let all = articles.query(Article.byFeedAndDay).and(articles.query(Article.byUnread, equals: true)).reversed()
    let first = all.limit(50)
    let late = first.after(try all.limit(999 * 50).entries().last?.position)
    let times = try race({ check(try late.entries().count == 50) }, { check(try first.entries().count == 50) })
    Table.cost("Page 1,000", times[0], over: "page 1", times[1], atMost: 1.25)
  }

  private func compareMemory(_ articles: ArchiveCollection<Article>) throws {
    let unread = articles.query(Article.byUnread, anyOf: [true, false])
    let few = articles.query(Article.byFeedAndDay, in: ..<IndexPair(Article.feed(3), 0)).and(unread)
    let many = articles.query(Article.byFeedAndDay).and(unread)
    let calls: KeyValuePairs<String, (ArchiveQuery<Article>) throws -> Void> = [
      "`count`": { check(try $0.count() >= 24_000) },
      "`forEach`": { try $0.forEach { _ in } },
      "`updateAll`": { try $0.updateAll { $0.day += 1 } },
    ]
    for (name, call) in calls {
      let peaks = try [few, many].map { query in Double(try heap { try call(query) }.peak) }
      Table.cost(
        "Peak heap of \(name), 100,000 matches", peaks[1], over: "24,000 matches", peaks[0], atMost: 1.1,
        unit: Table.size)
    }
  }
}
