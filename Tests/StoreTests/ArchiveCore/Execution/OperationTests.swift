import StoreSupport
import TestSupport
import Testing

/// A store whose calls wait until it is opened.
private final class Gated: ArchiveStore {
  let base = MemoryStore()
  let state = Monitor((isOpen: false, arrivals: 0))

  func open() {
    state.withLock { $0.isOpen = true }
    state.wakeAll()
  }

  private func pass() {
    state.withLock { $0.arrivals += 1 }
    state.withLock(when: { $0.isOpen }) { _ in }
  }

  func keys(in range: KeyRange) -> [String] { base.keys(in: range) }

  func read(_ key: String) -> StoredValue? {
    pass()
    return base.read(key)
  }

  func apply(_ batch: StoreBatch) throws {
    pass()
    try base.apply(batch)
  }
}

@Suite struct OperationTests {
  @Test func eachCallIsReportedOnce() throws {
    let archives = try Archives(url: "memory:")
    let seen = Monitor<[ArchiveOperation]>([])
    archives.onOperation { operation in seen.withLock { $0.append(operation) } }
    let size = try Archiver().encode(1).count
    try archives.save(1, forKey: "n")
    _ = try (archives.load(Int.self, forKey: "n"), archives.keys(), archives.snapshot { try $0.count() })
    try archives.transaction { try $0.save(1, forKey: "m") }
    _ = failure { try archives.save(1, forKey: "n", if: .absent) }
    _ = try archives.verify()
    archives.onOperation(nil)
    try archives.save(1, forKey: "n")
    let operations = seen.withLock { $0 }
    #expect(operations.map(\.kind) == [.write, .read, .list, .snapshot, .transaction, .write, .maintenance])
    #expect(operations.prefix(6).map(\.bytes) == [size, size, 0, 0, size, 0])
    #expect(operations.map(\.errorKind) == [nil, nil, nil, nil, nil, .conflict, nil])
    #expect(operations.allSatisfy { $0.duration > .zero && $0.succeeded == ($0.errorKind == nil) })
  }

  @Test func aRepeatedClosureCountsAsARetry() async throws {
    let base = MemoryStore()
    let seen = Monitor<[ArchiveOperation]>([])
    let archives = Archives(store: base)
    archives.onOperation { operation in seen.withLock { $0.append(operation) } }
    try await archives.update(Int.self, forKey: "n") { old in
      if old == nil { try base.apply(StoreBatch(changes: [.init(key: "n", data: Archiver().encode(1))])) }
      return 2
    }
    #expect(seen.withLock { $0.map { "\($0.kind) \($0.retries)" } } == ["update 1"])
  }

  @Test func aPingOfAStoreThatHangsFailsAndDoesNotPileUp() async throws {
    let store = Gated()
    let archives = Archives(store: store)
    for _ in 0..<3 {
      let error = await #expect(throws: ArchiveError.self) { try await archives.ping(timeout: .milliseconds(20)) }
      #expect(error?.message.contains("did not answer") == true)
    }
    #expect(store.state.withLock { $0.arrivals } <= 1)
    store.open()
    try await archives.ping(timeout: .seconds(120))
  }

  @Test(arguments: Schemes.plain)
  func aPingCreatesNothing(scheme: String) throws {
    let scratch = try Scratch()
    let archives = try Archives(url: scratch.url(scheme))
    try archives.ping(timeout: .seconds(120))
    try archives.close()
    #expect(try scratch.names() == [] && failure { try archives.ping(timeout: .seconds(120)) }?.kind == .closed)
  }

  @Test func shutdownFinishesTheCallsThatWereMade() async throws {
    let store = Gated()
    let archives = Archives(store: store)
    let saves = (0..<100).map { number in Task { try await archives.save(number, forKey: "\(number)") } }
    while store.state.withLock({ $0.arrivals }) == 0 { try await Task.sleep(for: .milliseconds(2)) }
    let shutdown = Task { try await archives.shutdown() }
    while (try? await archives.keys()) != nil { try await Task.sleep(for: .milliseconds(2)) }
    store.open()
    try await shutdown.value
    let stored = Set(store.keys(in: KeyRange()))
    for (number, save) in saves.enumerated() {
      let error: ArchiveError? = if case .failure(let error) = await save.result { error as? ArchiveError } else { nil }
      #expect(stored.contains("\(number)") ? error == nil : error?.kind == .closed)
    }
    #expect(!stored.isEmpty)
  }

  @Test func theHandlerAndTheClockCanBeUsedForEver() throws {
    let counts = try inThreads { _ in
      let archives = try Archives(url: "memory:")
      let count = Monitor(0)
      try archives.save(1, forKey: "k", expiresIn: .seconds(3600))
      archives.onOperation { _ in count.withLock { $0 += 1 } }
      for _ in 0..<20_000 { _ = try archives.loadData(forKey: "k") }
      return count.withLock { $0 }
    }
    #expect(counts == [20_000])
  }

  @Test func keysStayOutOfErrorsOnRequest() throws {
    let scratch = try Scratch()
    let token = "s3cr3t"
    try scratch.write(Data("junk"), to: "store/" + token)
    func errors(_ options: String) throws -> [String] {
      let archives = try Archives(url: scratch.url("file", options: options))
      let numbers = archives.collection("n", of: Int.self)
      let name = ArchiveIndex<Int, Int>("n", unique: true) { $0 }
      try archives.saveData(PlistValue.string("").encoded(as: .binary), forKey: token + "-text")
      return [
        failure { try archives.load(Int.self, forKey: token) },
        failure { try archives.save(1, forKey: token, if: .absent) },
        failure { try archives.save({}, forKey: token) },
        failure { try archives.entries(Int.self) },
        failure { try archives.value(for: Preference(token + "-text", default: 1)) },
        failure { try archives.transaction { try $0.load(Int.self, forKey: token) } },
        failure { for key in ["a", "b"] { try numbers.indexed(by: name).save(1, forKey: token + key) } },
      ].map { $0.map { "\($0) \(String(reflecting: $0))" } ?? "none" }
    }
    #expect(try errors("").filter { !$0.contains(token) } == [])
    #expect(try errors("hide_keys=true").filter { $0.contains(token) || $0 == "none" } == [])
  }
}
