import ArchiveKit
import Observation

/// What the user is looking at, and what each key does to it.
@MainActor @Observable
/// The app's view model: what the user is looking at, and what each key press does to it.
final class Reader {
  enum Screen: Equatable {
    case feeds
    case articles(feed: String, onlyUnread: Bool)
    case search(text: String)
  }

  static let pageSize = 15

  private(set) var screen = Screen.feeds
  /// The feeds, or nil until they have first been loaded.
  private(set) var feeds: [Feed]?
  /// The current page of articles, which updates itself when the store changes. It is nil on the screen of feeds.
  private(set) var list: ObservedQuery<Article>?
  /// For each page after the first, the position of the article before it.
  private(set) var pageStarts: [String] = []
  private(set) var status = ""
  private var wantedRow = 0
  private let library: Library

  init(_ library: Library) { self.library = library }

  /// The selected row, clamped to the rows that exist now, since rows can appear and disappear while they are shown.
  var selectedRow: Int { max(0, min(wantedRow, (list?.entries.count ?? feeds?.count ?? 0) - 1)) }

  func followFeeds() async throws {
    for try await feeds in library.feeds { self.feeds = feeds }
  }

  /// Handles a key press. Returns false if the user wants to quit.
  func handle(_ key: Terminal.Key) -> Bool {
    status = ""
    switch (screen, key) {
    case (_, .up): wantedRow = max(selectedRow - 1, 0)
    case (_, .down): wantedRow = selectedRow + 1
    case (_, .right): showNextPage()
    case (_, .left): if pageStarts.popLast() != nil { updateList() }
    case (_, .escape): show(.feeds)
    case (.feeds, .enter): openSelectedFeed()
    case (_, .enter): toggleSelectedArticle()
    case (.search(let text), .character(let typed)): show(.search(text: text + [typed]))
    case (.search(let text), .backspace): show(.search(text: String(text.dropLast())))
    case (.articles(let feed, let onlyUnread), .character("u")): show(.articles(feed: feed, onlyUnread: !onlyUnread))
    case (.articles(let feed, _), .character("a")): markAllRead(in: feed)
    case (_, .character("/")): show(.search(text: ""))
    case (_, .character("f")): perform { try await self.library.add(Article.samples(count: 4)) }
    case (_, .character("q")), (_, .interrupt): return false
    default: break
    }
    return true
  }

  private func show(_ screen: Screen) {
    self.screen = screen
    pageStarts = []
    updateList()
  }

  private func updateList() {
    wantedRow = 0
    guard let page = query?.after(pageStarts.last).limit(Self.pageSize) else {
      list = nil
      return
    }
    // A list whose query is replaced keeps its rows until the new ones arrive, so typing does not flicker.
    if let list { list.query = page } else { list = ObservedQuery(page) }
  }

  private var query: ArchiveQuery<Article>? {
    switch screen {
    case .feeds: nil
    case .articles(let feed, let onlyUnread): library.newest(in: feed, onlyUnread: onlyUnread)
    case .search(let text): library.search(for: text)
    }
  }

  private func showNextPage() {
    guard let list, list.isLoaded, list.entries.count == Self.pageSize, let last = list.entries.last else { return }
    pageStarts.append(last.position)
    updateList()
  }

  private func openSelectedFeed() {
    guard let feed = feeds?.dropFirst(selectedRow).first else { return }
    show(.articles(feed: feed.name, onlyUnread: true))
  }

  private func toggleSelectedArticle() {
    guard let entry = list?.entries.dropFirst(selectedRow).first else { return }
    perform { try await self.library.toggleUnread(forKey: entry.key) }
  }

  private func markAllRead(in feed: String) {
    perform {
      let count = try await self.library.unread(in: feed).updateAll { article in
        article.isUnread = false
      } progress: { doneCount in
        self.status = "Marking… \(doneCount)"
      }
      self.status = "Marked \(count) as read"
    }
  }

  /// Starts a write in a task of its own. The screens observe the store, so they update without being told.
  private func perform(_ write: @escaping @MainActor () async throws -> Void) {
    Task {
      do {
        try await write()
      } catch {
        status = "\(error)"
      }
    }
  }
}
