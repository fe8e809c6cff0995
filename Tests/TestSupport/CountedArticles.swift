import ArchiveKit
import StoreSupport

/// A collection of articles that counts how often one is decoded.
package struct CountedArticles: Sendable {
  @Archivable package struct Article: Equatable, Sendable {
    package var feed: String
    package var day: Int
    package var isUnread: Bool

    package init(feed: String, day: Int, isUnread: Bool = true) {
      self.feed = feed
      self.day = day
      self.isUnread = isUnread
    }
  }

  package let archives: Archives
  package let articles: ArchiveCollection<Article>
  package let byFeed = ArchiveIndex<Article, String>("feed") { $0.feed }
  package let byDay = ArchiveIndex<Article, Int>("day") { $0.day }
  package let byUnread = ArchiveIndex<Article, Bool>("unread") { $0.isUnread }
  private let decodedBytes = Monitor(0)

  /// The keys are the days, with five digits. The feeds take turns, and so do pairs of unread and read articles.
  package init(count: Int, in archives: Archives? = nil) throws {
    self.archives = try archives ?? Archives(url: "memory:")
    let articles = self.archives.collection("articles", of: Article.self)
      .indexed(by: byFeed).indexed(by: byDay).indexed(by: byUnread)
    self.articles = articles
    try self.archives.batch { batch in
      for day in 0..<count {
        let article = Article(feed: day % 2 == 0 ? "news" : "sport", day: day, isUnread: day % 4 < 2)
        try batch.save(article, forKey: Self.key(day), in: articles)
      }
    }
    self.archives.onOperation { [decodedBytes] operation in
      if operation.kind == .list { decodedBytes.withLock { $0 += operation.bytes } }
    }
  }

  package static func key(_ day: Int) -> String { String(format: "%05d", day) }

  package var unread: ArchiveQuery<Article> { articles.query(byUnread, equals: true) }
  package var news: ArchiveQuery<Article> { articles.query(byFeed, equals: "news") }

  /// How many articles queries have decoded since the last call. All have nearly the same size.
  package func takeDecodeCount() throws -> Int {
    let size = try Archiver().encode(Article(feed: "news", day: 300)).count
    return (decodedBytes.withLock { exchange(&$0, with: 0) } + size / 2) / size
  }
}
