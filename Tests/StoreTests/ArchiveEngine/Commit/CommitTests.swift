import StoreSupport
import TestSupport
import Testing

@Suite struct CommitTests {
  @Test func aSweepAtAnyMomentMakesNoFalseConflict() throws {
    for moment in 0..<8 {
      let store = InterceptedStore()
      let archives = Archives(store: store)
      let rival = Archives(store: store.base)
      let clock = TestClock(for: archives, rival)
      try archives.save("ann", forKey: "lease", expiresIn: .milliseconds(100))
      try archives.save("other", forKey: "other")
      clock.advance(0.2)
      let readCount = Monitor(0)
      store.beforeEachRead { _ in
        guard readCount.withLock({ exchange(&$0, with: $0 + 1) }) == moment else { return }
        try rival.removeExpired()
      }
      try archives.save("bo", forKey: "lease", expiresIn: .seconds(60), if: .absent)
      #expect(try rival.load(String.self, forKey: "lease") == "bo")
    }
  }

  @Test func transactionsThatListSweepAndRunOnce() throws {
    let store = MemoryStore()
    let archives = Archives(store: store)
    let clock = TestClock(for: archives)
    try archives.batch { for number in 0..<200 { try $0.save(0, forKey: "old\(number)", expiresIn: .seconds(1)) } }
    clock.advance(2)
    var runCount = 0
    for round in 0..<6 {
      try archives.transaction { transaction in
        runCount += 1
        for number in 0..<20 { try transaction.save(transaction.count(), forKey: "new\(round)-\(number)") }
      }
    }
    #expect(runCount == 6 && store.keys(in: KeyRange(prefix: "old")).isEmpty)
  }

  @Test func forEachInATransactionSeesWhatItsBodyChanges() throws {
    let archives = try Archives(url: "memory:")
    let numbers = archives.collection("n", of: Int.self)
    for number in 1...3 { try numbers.save(number, forKey: "\(number)") }
    var seen: [Int] = []
    try archives.transaction { transaction in
      try transaction.forEach(in: numbers) { key, number in
        seen.append(number)
        guard key == "1" else { return }
        try transaction.remove(forKey: "2", in: numbers)
        try transaction.save(30, forKey: "3", in: numbers)
      }
    }
    #expect(seen == [1, 30])
  }

  @Test func aUsersConflictIsNeverRetried() throws {
    let archives = try Archives(url: "memory:")
    try archives.save(1, forKey: "taken")
    var runCount = 0
    let error = failure {
      try archives.transaction { _ in
        runCount += 1
        try archives.save(2, forKey: "taken", if: .absent)
      }
    }
    #expect(error?.kind == .conflict && runCount == 1)
  }

  @Test func aClosureThatWritesToAnotherStoreKeepsItsLock() throws {
    let store = MemoryStore()
    let shop = Archives(store: store)
    let log = try Archives(url: "memory:")
    let rivalCount = Monitor(0)
    var runCount = 0
    try shop.transaction { transaction in
      runCount += 1
      let stock = try transaction.load(Int.self, forKey: "stock") ?? 0
      try log.save("counting", forKey: "status")
      // This rival gets in unless the transaction has the lock.
      let earlierCount = rivalCount.withLock { $0 }
      Thread.detachNewThread {
        try? Archives(store: store).save(stock + 1, forKey: "stock")
        rivalCount.withLock { $0 += 1 }
        rivalCount.wakeAll()
      }
      rivalCount.withLock(when: { $0 > earlierCount }, orAfter: runCount < 4 ? 60 : 0.05) { _ in }
      try transaction.save(stock, forKey: "counted")
    }
    #expect(runCount <= 8)
  }

  /// Past some size, a read set keeps digests in place of revisions.
  @Test(arguments: ["0", "29"], [false, true])
  func aLargeReadSetStillNoticesAChange(key: String, scans: Bool) throws {
    let archives = try Archives(url: "memory:")
    let photos = archives.collection("photos", of: Data.self)
    for number in 0..<30 { try photos.save(Data(count: 1 << 20), forKey: "\(number)") }
    var changed = Data(count: 1 << 20)
    changed[900_000] = 1
    var runCount = 0
    try archives.transaction { transaction in
      runCount += 1
      if scans { try transaction.forEach(in: photos) { _, _ in } }
      for number in 0..<30 where !scans { _ = try transaction.load(forKey: "\(number)", in: photos) }
      if runCount == 1 { try photos.save(changed, forKey: key) }
      try transaction.save(1, forKey: "done")
    }
    #expect(runCount == 2)
  }

  @Test func aCachesBookkeepingMakesNoClosureRunAgain() throws {
    let cache = try Archives(url: "cache+memory:?capacity=100000")
    try cache.save(0, forKey: "mine")
    var runCount = 0
    try cache.update(Int.self, forKey: "mine") { stored in
      runCount += 1
      try cache.save(0, forKey: "another's")
      return (stored ?? 0) + 1
    }
    #expect(runCount == 1)
  }
}
