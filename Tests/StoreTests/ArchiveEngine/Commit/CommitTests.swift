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
