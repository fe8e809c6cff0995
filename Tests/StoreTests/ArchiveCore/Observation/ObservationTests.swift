import Observation
import Synchronization
import TestSupport
import Testing

@Archivable private final class Note { var text = "" }

@Suite(.timeLimit(.minutes(10))) struct ObservationTests {
  @Test(arguments: Schemes.all)
  func keysRangesAndIndexesFromBeforeTheStoreExists(scheme: String) async throws {
    let scratch = try Scratch()
    let archives = try Archives(url: scratch.url(scheme))
    let numbers = archives.collection("n", of: Int.self).indexed(by: Worker.byRemainder)
    var note = archives.values(Note.self, forKey: "note").makeAsyncIterator()
    var count = archives.observe { try $0.count(in: numbers) }.makeAsyncIterator()
    var hits = archives.observe { try $0.entries(in: numbers, where: Worker.byRemainder, equals: 1).map(\.value) }
      .makeAsyncIterator()
    #expect(try await note.next().map { $0 == nil } == true)
    #expect(try await count.next() == 0)
    #expect(try await hits.next() == [] && scratch.names() == [])
    try await archives.save(Note(), forKey: "note")
    for number in [1, 2, 8] { try await numbers.save(number, forKey: "\(number)") }
    #expect(try await note.next()??.text == "")
    #expect(try await count.next() == 3)
    #expect(try await hits.next() == [1, 8])
    try await archives.remove(forKey: "note")
    #expect(try await note.next().map { $0 == nil } == true)
  }

  @Test(arguments: Schemes.plain)
  func anotherProcessIsFollowedInOrderToItsLastState(scheme: String) async throws {
    let url = try Scratch().url(scheme)
    let worker = try Worker.start("count", url, 100)
    var seen: [Int] = []
    for try await count in try Archives(url: url).values(Int.self, forKey: "counter") {
      seen.append(count ?? 0)
      if count == 100 { break }
    }
    #expect(try worker.wait().status == 0 && seen == Set(seen).sorted())
  }

  @Test func anEmptyKeyOfACollectionIsRefused() async throws {
    var values = try Archives(url: "memory:").collection("n", of: Int.self).values(forKey: "").makeAsyncIterator()
    let error = await #expect(throws: ArchiveError.self) { try await values.next() }
    #expect(error?.kind == .invalidKey)
  }

  @Test func writersThatGiveNoHintOrWriteInPlace() async throws {
    let scratch = try Scratch()
    let lmdb = try Archives(url: "through+" + scratch.url("lmdb"), backends: .withPlugins)
    var polled = lmdb.values(Int.self, forKey: "n").makeAsyncIterator()
    var dropped = try Archives(url: scratch["files"]).values([String].self, forKey: "n").makeAsyncIterator()
    _ = try await (polled.next(), dropped.next())
    try Worker.start("set", scratch.url("lmdb"), 5).succeed()
    #expect(try await polled.next() == 5)
    try scratch.write(Data("(a,"), to: "files/n")
    let finisher = try Child(["sh", "-c", "sleep 0.1; echo 'b)' >> '\(scratch["files/n"])'"])
    #expect(try await dropped.next() == ["a", "b"] && finisher.wait().status == 0)
  }

  @Test func aDeadlineIsAChange() async throws {
    let archives = try Archives(url: Scratch().url("lmdb"))
    let clock = TestClock(for: archives)
    try await archives.save(1, forKey: "n", expiresIn: .seconds(60))
    var values = archives.values(Int.self, forKey: "n").makeAsyncIterator()
    #expect(try await values.next() == 1)
    clock.advance(60)
    #expect(try await values.next() == .some(nil))
  }

  @Test func otherKeysDoNotRunTheClosure() async throws {
    let archives = try Archives(url: "memory:")
    let runs = Runs()
    let task = Task {
      try await archives.observe { snapshot in
        runs.count.add(1, ordering: .relaxed)
        return try snapshot.load(Int.self, forKey: "n")
      }.first { $0 == 1 }
    }
    for number in 0..<50 { try await archives.save(number, forKey: "other") }
    try await archives.save(1, forKey: "n")
    #expect(try await task.value == 1 && runs.count.load(ordering: .relaxed) <= 2)
  }

  @Test func cancellingClosingAndErrorsEndASequence() async throws {
    let archives = try Archives(url: Scratch().url("file"))
    try await archives.save("text", forKey: "n")
    await #expect(throws: ArchiveError.self) { for try await _ in archives.values(Int.self, forKey: "n") {} }
    var first = archives.values(String.self, forKey: "n").makeAsyncIterator()
    var second = archives.values(String.self, forKey: "n").makeAsyncIterator()
    _ = try await (first.next(), second.next())
    let task = Task { try await archives.values(String.self, forKey: "n").reduce(0) { count, _ in count + 1 } }
    task.cancel()
    #expect(try await task.value <= 1)
    Task { try archives.close() }
    #expect(try await first.next() == nil)
    #expect(try await second.next() == nil)
  }

  @Test func anEndedObserverLetsGoOfItsStore() async throws {
    weak var store: MemoryStore?
    do {
      let fresh = MemoryStore()
      store = fresh
      for try await _ in Archives(store: fresh).values(Int.self, forKey: "n") { break }
    }
    try waitUntil { store == nil }
  }

  @MainActor @Test func aHolderFollowsWritesThroughAndShowsErrors() async throws {
    let archives = try Archives(url: "memory:?max_size=500")
    let title = Preference("title", default: "none")
    let holder = ObservedValue(title, in: archives)
    let runs = Runs()
    withObservationTracking {
      _ = holder.value
    } onChange: {
      runs.count.add(1, ordering: .relaxed)
    }
    try await archives.set("stored", for: title)
    try await wait { holder.value == "stored" }
    for text in ["a", "b", "c"] { holder.value = text }
    try await holder.flush()
    #expect(try await archives.value(for: title) == "c" && runs.count.load(ordering: .relaxed) == 1)
    holder.value = String(repeating: "x", count: 999)
    try await wait { holder.value == "c" }
    #expect((holder.error as? ArchiveError)?.kind == .limit)
    holder.value = "d"
    try await holder.flush()
    try await archives.save(7, forKey: "title")
    try await wait { holder.error != nil }
    try await archives.reset(title)
    try await wait { holder.value == "none" && holder.error == nil }
  }
}

private final class Runs: Sendable { let count = Atomic(0) }
