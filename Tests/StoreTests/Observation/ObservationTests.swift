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
    let (archives, runs) = try (Archives(url: "memory:"), Runs())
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
    var (first, second) = (
      archives.values(String.self, forKey: "n").makeAsyncIterator(),
      archives.values(String.self, forKey: "n").makeAsyncIterator()
    )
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
    func wait(until isDone: () -> Bool) async throws { while !isDone() { try await Task.sleep(for: .milliseconds(2)) } }
    let (archives, title) = (try Archives(url: "memory:?max_size=500"), Preference("title", default: "none"))
    let (holder, runs) = (ObservedValue(title, in: archives), Runs())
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

@Suite struct PreferenceTests {
  private struct Window: Codable, Equatable { var width: Int }

  @Test(arguments: Schemes.all)
  func everyKindComesBackAndResets(scheme: String) throws {
    let archives = try Archives(url: Scratch().url(scheme))
    func check<Value: Equatable>(_ value: Value, default other: Value) throws {
      let preference = Preference("key", default: other)
      try archives.set(value, for: preference)
      #expect(try archives.value(for: preference) == value)
      try archives.reset(preference)
      #expect(try archives.value(for: preference) == other)
    }
    try check(true, default: false)
    try check(UInt64.max, default: 0)
    try check(Float(0.1), default: 0)
    try check("", default: "text")
    try check(Date(timeIntervalSince1970: 0.25), default: .distantPast)
    try check(Data([1, 2]), default: Data())
    try check(["a": [1, 2]], default: [:])
    try check(nil as String?, default: "text")
    try check("text" as String?, default: nil)
    try check(Window(width: 3), default: Window(width: 0))
  }

  @Test func aValueOfTheWrongTypeThrowsAndStays() throws {
    let archives = try Archives(url: Scratch().url("defaults"))
    try archives.set(true, for: Preference("flag", default: false))
    try archives.set(14, for: Preference("size", default: 0))
    let errors = [
      failure { try archives.value(for: Preference("flag", default: 0)) },
      failure { try archives.value(for: Preference("size", default: false)) },
      failure { try archives.value(for: Preference("size", default: "")) },
      failure { try archives.value(for: Preference("size", default: Data())) },
    ]
    #expect(
      try errors.allSatisfy { $0?.kind == .typeMismatch } && archives.value(for: Preference("size", default: 0)) == 14)
  }

  @Test func userDefaultsReadsOursAndWeFollowItsWrites() async throws {
    let scratch = try Scratch()
    let (archives, flag) = (
      try Archives(url: "defaults:com.example.shared?directory=" + scratch[".config"]),
      Preference("flag", default: false)
    )
    try await archives.set(true, for: flag)
    try await archives.set(14, for: Preference("size", default: 0))
    try await archives.set(["a"], for: Preference("names", default: []))
    try await archives.set(Data([1, 2, 3]), for: Preference("bytes", default: Data()))
    try await archives.save(1, forKey: "timed", expiresIn: .zero)
    var flags = archives.values(for: flag).makeAsyncIterator()
    #expect(try await flags.next() == true)
    let environment = ["HOME": scratch.path, "XDG_CONFIG_HOME": scratch[".config"]]
    #expect(
      try Worker.start("read-preferences", "memory:", environment: environment).succeed().lines == [#"true 14 ["a"] 3"#]
    )
    #expect(try await flags.next() == false)
    #expect(try await archives.value(for: Preference("zoom", default: 0.0)) == 2.5)
    #expect(try await !archives.contains(key: "timed"))
  }
}
