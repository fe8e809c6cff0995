import ArchiveKit

@Archivable struct Article {
  var feed: String
  var title: String
  var published: Date
  var isUnread = true
}

struct Feed: Sendable {
  let name: String
  let unreadCount: Int
}

/// The app's access to its store: five indexes, and a query for each screen.
struct Library: Sendable {
  private let byFeed = ArchiveIndex<Article, String>("feed") { $0.feed }
  private let unreadByFeed = ArchiveIndex<Article, String>("unread by feed") { $0.isUnread ? $0.feed : nil }
  private let byDate = ArchiveIndex<Article, Date>("date") { $0.published }
  private let byFeedAndDate = ArchiveIndex<Article, IndexPair<String, Date>>("feed and date") {
    IndexPair($0.feed, $0.published)
  }
  private let byWord = ArchiveIndex<Article, String>("word", values: { searchWords(in: $0.title) })
  private let archives: Archives
  let articles: ArchiveCollection<Article>

  init(_ archives: Archives) {
    self.archives = archives
    articles = archives.collection("articles", of: Article.self)
      .indexed(by: byFeed).indexed(by: unreadByFeed).indexed(by: byDate).indexed(by: byFeedAndDate).indexed(by: byWord)
  }

  /// The feeds with their unread counts, now and after each change. The counts come from indexes, so no article is
  /// decoded.
  var feeds: ArchiveObservation<[Feed]> {
    archives.observe { snapshot in
      let names = try snapshot.counts(articles.query(), by: byFeed).keys.sorted()
      let unreadCounts = try snapshot.counts(articles.query(), by: unreadByFeed)
      return names.map { Feed(name: $0, unreadCount: unreadCounts[$0] ?? 0) }
    }
  }

  func unread(in feed: String) -> ArchiveQuery<Article> { articles.query(unreadByFeed, equals: feed) }

  func newest(in feed: String, onlyUnread: Bool) -> ArchiveQuery<Article> {
    let newest = articles.query(byFeedAndDate, first: feed).reversed()
    return onlyUnread ? newest.and(unread(in: feed)) : newest
  }

  /// Finds the articles in whose titles each typed word is the start of some word, newest first.
  func search(for text: String) -> ArchiveQuery<Article> {
    searchWords(in: text).reduce(articles.query(byDate).reversed()) { $0.and(articles.query(byWord, prefix: $1)) }
  }

  func toggleUnread(forKey key: String) async throws {
    try await archives.transaction { transaction in
      guard var article = try transaction.load(forKey: key, in: articles) else { return }
      article.isUnread.toggle()
      try transaction.save(article, forKey: key, in: articles)
    }
  }

  func add(_ new: [Article]) async throws {
    try await archives.batch { batch in
      for article in new { try batch.save(article, forKey: UUID().uuidString, in: articles) }
    }
  }
}
