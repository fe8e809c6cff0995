import StoreSupport
import TestSupport
import Testing

@MainActor @Archivable private final class Page {
  let number: Int

  init(number: Int) { self.number = number }
}

@Suite(.timeLimit(.minutes(10))) struct CallerTests {
  @MainActor @Test func asyncCallsDecodeForIndexesOnTheirCaller() async throws {
    let plain = try Archives(url: Scratch().url("lmdb")).collection("pages", of: Page.self)
    let byNumber = ArchiveIndex<Page, Int>("number", unique: true) { $0.number }
    let byParity = ArchiveIndex<Page, Int>("parity") { $0.number % 2 }
    for number in 1...3 { try await plain.save(Page(number: number), forKey: "\(number)") }
    #expect(try await plain.entries(where: byParity, equals: 1).map(\.key) == ["1", "3"])
    try await plain.buildIndex(byParity, afresh: true)
    let pages = plain.indexed(by: byNumber)
    try await pages.save(Page(number: 4), forKey: "4")
    #expect(try await pages.entries(where: byNumber, in: 3...).map(\.value.number) == [3, 4])
    #expect(try await pages.rewrite() == 0)
  }

  @MainActor @Test func aCallThatWaitsForItsActorKeepsThatActorsWritesOutOnlyBriefly() async throws {
    let archives = try Archives(
      configuration: StoreConfiguration(url: "memory:"), backends: .standard,
      runtime: Runtime(AdjustedEnvironment(hasEndlessLeases: true)))
    let numbers = archives.collection("n", of: Int.self)
    @Sendable func save(_ number: Int) throws { try numbers.save(number, forKey: "hot") }
    try save(0)
    var runCount = 0
    var blockedSave: Task<Void, any Error>?
    try await numbers.query().updateAll { number in
      runCount += 1
      number += 1
      // After three lost races the call takes the write lock, and then needs the actor that this task blocks.
      if runCount <= 3 { try save(runCount * 10) }
      guard runCount == 3 else { return }
      blockedSave = Task {
        usleep(100_000)
        try save(100)
      }
    }
    try await blockedSave?.value
    #expect(try await numbers.load(forKey: "hot") ?? 0 >= 100)
  }

  @MainActor @Test func closingFromTheCallersActorEndsAQueryThatNeedsIt() async throws {
    let store = InterceptedStore()
    let archives = Archives(store: store)
    let byNumber = ArchiveIndex<Page, Int>("number") { $0.number }
    let pages = archives.collection("pages", of: Page.self).indexed(by: byNumber)
    try await pages.save(Page(number: 1), forKey: "1")
    let phase = Monitor(0)
    store.beforeEachRead { key in
      guard key == "pages:1" else { return }
      phase.withLock { $0 = 1 }
      phase.withLock(when: { $0 == 2 }) { _ in }
    }
    let query = Task { try await pages.entries(by: byNumber).count }
    while phase.withLock({ $0 }) == 0 { try await Task.sleep(for: .milliseconds(1)) }
    phase.withLock { $0 = 2 }
    phase.wakeAll()
    try archives.close()
    await #expect(throws: ArchiveError.self) { try await query.value }
  }

  @Test(arguments: [false, true])
  func closeWaitsForARunningUpdate(isAsync: Bool) async throws {
    let store = MemoryStore()
    let archives = Archives(store: store)
    @Sendable func closeMeanwhile(_: Int?) throws -> Int {
      Thread.detachNewThread { try? archives.close() }
      try waitUntil { failure { try archives.contains(key: "k") }?.kind == .closed }
      return 1
    }
    if isAsync {
      try await archives.update(Int.self, forKey: "k", closeMeanwhile)
    } else {
      try inThreads { _ in try archives.update(Int.self, forKey: "k", closeMeanwhile) }
    }
    #expect(store.read("k") != nil)
  }
}
