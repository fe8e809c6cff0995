import Synchronization
import TestSupport
import Testing

@Suite struct RemoveAllTests {
  @Test(arguments: Schemes.plain + ["memory"])
  func itNeverSplitsAnotherWritersBatch(scheme: String) throws {
    let archives = try Archives(url: Scratch().url(scheme, options: "durability=relaxed"))
    let isDone = Atomic(false)
    try inThreads(2) { thread in
      defer { isDone.store(true, ordering: .relaxed) }
      for round in 0..<(thread == 0 ? 200 : .max) {
        guard !isDone.load(ordering: .relaxed) else { break }
        if thread == 1 {
          try archives.batch { batch in
            try batch.save(round, forKey: "cart:item \(round)")
            try batch.save(round, forKey: "cart:total")
          }
          continue
        }
        try archives.removeAll(prefix: "cart:")
        let keys = try archives.snapshot { try $0.keys() }
        #expect(keys.isEmpty || keys.count > 1 && keys.contains("cart:total"), "\(keys)")
      }
    }
  }
}
