// A feed reader for the terminal. ARCHIVE_STORE_URL names its store, which can use any backend.
//
//   ReaderExample              shows the feeds, and fills an empty store with samples
//   ReaderExample fetch COUNT  adds articles; run it beside an open reader, and watch the reader update
import ArchiveKit
import Observation

@main @MainActor enum ReaderApp {
  static func main() async {
    do {
      try await run(arguments: Array(CommandLine.arguments.dropFirst()))
    } catch {
      fail("\(error)")
    }
  }

  private static func run(arguments: [String]) async throws {
    let library = Library(try Archives.fromEnvironment(default: "lmdb:reader-example"))
    guard arguments.isEmpty else {
      guard arguments.count == 2, arguments[0] == "fetch", let count = Int(arguments[1]),
        (0...1_000_000).contains(count)
      else { fail("Usage: ReaderExample [fetch COUNT], with a count of up to 1000000") }
      let articles = Article.samples(count: count)
      for start in stride(from: 0, to: count, by: 1000) {
        try await library.add(Array(articles[start...].prefix(1000)))
      }
      return
    }
    if try await library.articles.query().limit(1).count() == 0 { try await library.add(Article.samples(count: 200)) }

    guard let terminal = Terminal() else {
      let feeds = try await library.feeds.first { @Sendable _ in true } ?? []
      return print(Terminal.plainText(of: feeds.map { "\($0.name) (\($0.unreadCount))" }))
    }
    defer { terminal.restore() }
    try await interact(with: Reader(library), in: terminal)
  }

  /// Runs the user interface until the user quits, or the store fails permanently.
  private static func interact(with reader: Reader, in terminal: Terminal) async throws {
    draw(reader, in: terminal)
    let keys = terminal.keys
    try await withThrowingTaskGroup { group in
      group.addTask { try await reader.followFeeds() }
      group.addTask {
        for await key in keys where await !reader.handle(key) { return }
      }
      try await group.next()
      group.cancelAll()
    }
  }

  /// Draws the screen now, and again whenever a property that it has read changes, as SwiftUI would.
  private static func draw(_ reader: Reader, in terminal: Terminal) {
    withObservationTracking {
      terminal.show(reader.lines)
    } onChange: {
      Task { await draw(reader, in: terminal) }
    }
  }

  private static func fail(_ message: String) -> Never {
    FileHandle.standardError.write(Data((message + "\n").utf8))
    exit(1)
  }
}
