import StoreSupport

extension StoreConformance {
  /// Each thread has its own ``Archives``, so only the store's conditions keep them apart.
  static func checkUpdates(_ stores: [any ArchiveStore]) throws {
    try inThreads(4) { thread in
      let archives = Archives(store: stores[thread % stores.count])
      for _ in 0..<25 { try archives.update(Int.self, forKey: "counter") { ($0 ?? 0) + 1 } }
    }
    let total = try Archives(store: stores[0]).load(Int.self, forKey: "counter")
    try require(total == 100, "100 updates gave \(total ?? 0)")
  }

  /// One writer counts up in several keys at once, so a key that is read later can never be behind.
  /// Two others write the same keys in opposite orders, which must neither deadlock nor mix.
  static func checkBatches(_ stores: [any ArchiveStore]) throws {
    let (counted, contested) = (["a", "b", "c"], ["x", "y", "z"])
    let isWriting = Monitor(true)
    try inThreads(4) { thread in
      let store = stores[thread % stores.count]
      defer { if thread == 0 { isWriting.withLock { $0 = false } } }
      for round in 1...UInt8(20) where thread < 3 {
        let keys = thread == 0 ? counted : thread == 1 ? contested : contested.reversed()
        try store.apply(StoreBatch(changes: keys.map { .init(key: $0, data: Data([round, UInt8(thread)])) }))
      }
      while thread == 3, isWriting.withLock({ $0 }) {
        let seen = try (counted + counted.reversed()).map { try store.read($0)?.data.first ?? 0 }
        try require(seen == seen.sorted(), "a reader saw part of a batch")
      }
    }
    try require(Set(contested.map { try stores[0].read($0)?.data }).count == 1, "two batches were mixed")
  }

  static func inThreads(_ count: Int, _ work: @escaping @Sendable (Int) throws -> Void) throws {
    let outcomes = Monitor<[Result<Void, any Error>]>([])
    for thread in 0..<count {
      Thread.detachNewThread {
        let outcome = Result { try work(thread) }
        outcomes.withLock { $0.append(outcome) }
        outcomes.wakeAll()
      }
    }
    let finished = outcomes.withLock(when: { $0.count == count }, orAfter: 300) { $0 }
    try require(finished.count == count, "the threads did not finish, which suggests a deadlock")
    for outcome in finished { try outcome.get() }
  }
}
