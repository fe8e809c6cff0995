import Observation
import StoreSupport
import TestSupport
import Testing

@MainActor @Archivable private final class Draft {
  var words: Int

  init(words: Int) { self.words = words }
}

@MainActor @Suite(.timeLimit(.minutes(10))) struct ObservedQueryTests {
  private typealias Article = CountedArticles.Article

  /// Notes the keys that a list shows after each update.
  private final class History {
    var states: [[String]] = []

    @MainActor func follow(_ list: ObservedQuery<Article>) {
      nonisolated(unsafe) let history = self
      withObservationTracking {
        states.append(list.entries.map(\.key))
      } onChange: {
        Task { @MainActor in history.follow(list) }
      }
    }
  }

  @Test(arguments: Schemes.plain)
  func aListFollowsAnotherHandle(scheme: String) async throws {
    let url = try Scratch().url(scheme)
    let reader = try CountedArticles(count: 0, in: Archives(url: url))
    let list = ObservedQuery(reader.articles.query(reader.byDay).and(reader.unread).reversed().limit(3))
    try await wait { list.isLoaded }
    #expect(list.entries.isEmpty && list.error == nil)
    let writer = try CountedArticles(count: 12, in: Archives(url: url))
    try await wait { list.entries.map(\.value.day) == [9, 8, 5] }
    try await writer.news.updateAll { $0.isUnread = false }
    try await wait { list.entries.map(\.value.day) == [9, 5, 1] }
  }

  @Test func onlyARecordThatHasChangedIsDecoded() async throws {
    let store = try CountedArticles(count: 200)
    let list = ObservedQuery(store.articles.query(store.byDay).and(store.news).and(store.unread).limit(20))
    try await wait { list.isLoaded }
    let history = History()
    history.follow(list)
    _ = try store.takeDecodeCount()

    // These lie before, among and after the shown ones, and in another collection.
    for day in [-1, 10, 11, 500] {
      try await store.articles.save(Article(feed: "sport", day: day), forKey: "sport \(day)")
      try await store.articles.save(Article(feed: "news", day: day, isUnread: false), forKey: "read \(day)")
      try await store.archives.save(day, forKey: "other")
      try await Task.sleep(for: .milliseconds(30))
    }
    try await store.articles.save(Article(feed: "news", day: -5), forKey: "first")
    try await wait { history.states.last?.first == "first" }
    #expect(try store.takeDecodeCount() == 1 && history.states.count == 2)
  }

  @Test func aBurstGivesFewUpdatesAndTheLastIsRight() async throws {
    let store = try CountedArticles(count: 0)
    let list = ObservedQuery(store.articles.query(store.byDay).reversed().limit(2))
    let history = History()
    history.follow(list)
    let duration = try await ContinuousClock().measure {
      for day in 0..<500 { try await store.articles.save(Article(feed: "news", day: day), forKey: "\(day)") }
      try await wait { history.states.last == ["499", "498"] }
    }
    // However slow the machine is, two updates are a pause apart.
    #expect(Double(history.states.count) <= 3 + duration / .milliseconds(16))
  }

  @Test func pausesGrowDuringABurstAndAreShortAgainAfterIt() {
    var throttle = UpdateThrottle()
    var now = Duration.seconds(10)
    let pauses = [0, 0, 0, 0, 0, 0, 1000].map { gap in
      now += .milliseconds(gap)
      let pause = throttle.pause(afterUpdateFrom: now, to: now)
      now += pause
      return pause
    }
    #expect(pauses == [16, 32, 64, 128, 256, 256, 16].map(Duration.milliseconds))
  }

  @Test func aFilterDecodesOnlyTheRecordThatHasChanged() async throws {
    let store = try CountedArticles(count: 100)
    let list = ObservedQuery(store.news.filter { $0.day > 97 })
    try await wait { list.isLoaded }
    _ = try store.takeDecodeCount()
    try await store.articles.save(Article(feed: "news", day: 200), forKey: "00002")
    try await wait { list.entries.map(\.value.day) == [200, 98] }
    #expect(try store.takeDecodeCount() == 1)
  }

  @Test(arguments: [false, true])
  func aClosedStoreIsShownAsAnError(isLoaded: Bool) async throws {
    let store = try CountedArticles(count: 4)
    let list = ObservedQuery(store.news)
    try await isLoaded ? wait { list.isLoaded } : Task.yield()
    try await store.archives.shutdown()
    try await wait { (list.error as? ArchiveError)?.kind == .closed }
  }

  @Test func anEarlierQuerysResultNeverArrivesLate() async throws {
    let intercepted = InterceptedStore()
    let store = try CountedArticles(count: 100, in: Archives(store: intercepted))
    let gate = Monitor((isReached: false, isOpen: false))
    intercepted.beforeEachRead { key in
      guard key == "articles:00050" else { return }
      gate.withLock { $0.isReached = true }
      gate.withLock(when: { $0.isOpen }) { _ in }
    }
    let list = ObservedQuery(store.articles.query(store.byDay, equals: 50))
    let history = History()
    history.follow(list)
    try await wait { gate.withLock { $0.isReached } }
    list.query = store.articles.query(store.byDay, equals: 51)
    #expect(!list.isLoaded)
    try await wait { list.isLoaded }
    gate.withLock { $0.isOpen = true }
    gate.wakeAll()
    // This waits for the earlier query too.
    try await store.archives.shutdown()
    #expect(list.entries.map(\.key) == ["00051"] && !history.states.contains(["00050"]))
  }

  @Test func aListAndACountDropWhatExpires() async throws {
    let store = try CountedArticles(count: 4)
    let clock = TestClock(for: store.archives)
    try await store.articles.save(Article(feed: "news", day: 9), forKey: "brief", expiresIn: .seconds(100))
    let list = ObservedQuery(store.news)
    var counts = store.archives.observe { try $0.count(store.news) }.makeAsyncIterator()
    #expect(try await counts.next(isolation: #isolation) == 3)
    try await wait { list.entries.count == 3 }
    clock.advance(100)
    #expect(try await counts.next(isolation: #isolation) == 2)
    try await wait { list.entries.count == 2 }
  }

  @Test func anErrorIsShownUntilItPasses() async throws {
    let intercepted = InterceptedStore()
    let store = try CountedArticles(count: 4, in: Archives(store: intercepted))
    intercepted.beforeEachRead { _ in throw ArchiveError(.storage, "the disk has gone") }
    let list = ObservedQuery(store.news)
    try await wait { (list.error as? ArchiveError)?.kind == .storage }
    intercepted.beforeEachRead { _ in }
    try await wait { list.error == nil && list.entries.count == 2 }

    list.query = store.news.after("nonsense")
    try await wait { (list.error as? ArchiveError)?.kind == .invalidKey }
    #expect(list.entries.isEmpty && !list.isLoaded)
  }

  @Test func mainActorModelsWorkInEveryAsyncForm() async throws {
    let drafts = try Archives(url: "memory:").collection("drafts", of: Draft.self)
    for words in 1...3 { try await drafts.save(Draft(words: words), forKey: "\(words)") }
    let list = ObservedQuery(drafts.query().reversed())
    try await wait { list.entries.map(\.value.words) == [3, 2, 1] }
    let unchanged = list.entries[0].value
    try await drafts.query().limit(2).updateAll { $0.words += 10 }
    try await wait { list.entries.map(\.value.words) == [3, 12, 11] }
    #expect(list.entries[0].value === unchanged)
    var total = 0
    try await drafts.query().forEach { total += $0.value.words }
    #expect(total == 26)
  }

  @Test func aListThatIsReleasedLetsItsStoreGo() async throws {
    weak var weakStore: MemoryStore?
    do {
      let base = MemoryStore()
      weakStore = base
      let list = ObservedQuery(try CountedArticles(count: 4, in: Archives(store: base)).news)
      try await wait { list.isLoaded }
    }
    try await wait { weakStore == nil }
  }
}
