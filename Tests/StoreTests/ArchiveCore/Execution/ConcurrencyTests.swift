import TestSupport
import Testing

@Archivable private final class Tally { var count = 0 }

/// `make test-threads` runs these under the thread sanitizer.
@Suite struct ConcurrencyTests {
  @Test(arguments: Schemes.all)
  func threadsUpdateAtomically(scheme: String) throws {
    let archives = try Archives(url: Scratch().url(scheme))
    try inThreads(8) { _ in for _ in 0..<20 { try archives.update(Int.self, forKey: "n") { ($0 ?? 0) + 1 } } }
    #expect(try archives.load(Int.self, forKey: "n") == 160)
  }

  @Test(arguments: Schemes.all)
  func tasksUpdateAtomicallyWithModelsThatAreNotSendable(scheme: String) async throws {
    let tallies = try Archives(url: Scratch().url(scheme)).collection("tallies", of: Tally.self)
    try await withThrowingDiscardingTaskGroup { group in
      for _ in 0..<100 {
        group.addTask {
          try await tallies.update(forKey: "n") { stored in
            let tally = stored ?? Tally()
            tally.count += 1
            return tally
          }
        }
      }
    }
    var counts: [Int] = []
    try await tallies.forEach { _, tally in counts.append(tally.count) }
    #expect(counts == [100])
  }

  @Test func threadsDecodeEmptyArraysWithoutARace() throws {
    let data = try Archiver().encode([[String]](repeating: [], count: 100))
    try inThreads(8) { _ in
      let decoded = try Unarchiver().decode([[String]].self, from: data)
      #expect(decoded == Array(repeating: [], count: 100))
    }
  }

  @Test func anAsyncCallDoesNotKeepTheStoreAlive() async throws {
    weak var store: MemoryStore?
    do {
      let fresh = MemoryStore()
      store = fresh
      try await Archives(store: fresh).save(1, forKey: "n")
    }
    try waitUntil { store == nil }
  }

  @Test func aCancelledCallWritesNothing() async throws {
    let archives = try Archives(url: "memory:")
    let task = Task {
      withUnsafeCurrentTask { $0?.cancel() }
      await #expect(throws: CancellationError.self) { try await archives.save(1, forKey: "n") }
      await #expect(throws: CancellationError.self) { try await archives.update(Int.self, forKey: "n") { _ in 1 } }
    }
    await task.value
    #expect(try await archives.keys() == [])
    #expect(try await archives.update(Int.self, forKey: "n") { _ in 2 } == 2)
  }

  @Test func thousandsOfTasksShareLMDBsReaderSlots() async throws {
    let archives = try Archives(url: Scratch().url("lmdb"))
    try await withThrowingDiscardingTaskGroup { group in
      for number in 0..<3000 {
        group.addTask {
          try await archives.save(number, forKey: "\(number)")
          #expect(try await archives.load(Int.self, forKey: "\(number)") == number)
        }
      }
    }
    #expect(try await archives.keys().count == 3000)
  }

  /// Few threads, so that the one that closes is often the store's last user.
  @Test(arguments: Schemes.plain)
  func aStoreIsWholeWhileItsLastUserCloses(scheme: String) throws {
    let url = try Scratch().url(scheme)
    try Archives(url: url).save(7, forKey: "n")
    let answers = try inThreads(2) { _ in try (0..<1000).map { _ in try Archives(url: url).keys() } }
    #expect(Set(answers.joined()) == [["n"]])
  }

  @Test func lmdbGrowsWhileOthersReadOpenAndClose() throws {
    let url = try Scratch().url("lmdb")
    try Archives(url: url).save(7, forKey: "n")
    try inThreads(6) { thread in
      for round in 0..<10 {
        let archives = try Archives(url: url)
        if thread == 0 { try archives.saveData(Data(count: 8 << 20), forKey: "big\(round)") }
        for _ in 0..<50 { #expect(try archives.load(Int.self, forKey: "n") == 7) }
        try archives.close()
      }
    }
  }
}
