import ArchiveKit

extension Reader {
  /// The screen as text.
  var lines: [String] {
    let rows = rows.enumerated().map { ($0 == selectedRow ? "> " : "  ") + $1 }
    let placeholder = list?.isLoaded ?? (feeds != nil) ? "  Nothing here" : "  Loading…"
    let message = list?.error.map { "\($0)" } ?? status
    return [heading, ""] + (rows.isEmpty ? [placeholder] : rows) + ["", message, help]
  }

  private var heading: String {
    let page = "page \(pageStarts.count + 1)"
    switch screen {
    case .feeds: return "Feeds"
    case .articles(let feed, _):
      return "\(feed), \(feeds?.first { $0.name == feed }?.unreadCount ?? 0) unread, \(page)"
    case .search(let text): return "Search: \(text)_   \(page)"
    }
  }

  private var rows: [String] {
    guard let list else { return feeds?.map { "\($0.name) (\($0.unreadCount))" } ?? [] }
    return list.entries.map(\.value).map { article in
      "\(article.isUnread ? "*" : " ") \(article.published.formatted(.iso8601.year().month().day()))  \(article.title)"
    }
  }

  private var help: String {
    switch screen {
    case .feeds: "Enter: open   /: search   f: fetch   q: quit"
    case .articles(_, let onlyUnread):
      "Enter: mark   a: all read   u: show \(onlyUnread ? "all" : "unread")   ←→: pages   Esc: back"
    case .search: "Type to search   Enter: mark   ←→: pages   Esc: back"
    }
  }
}
