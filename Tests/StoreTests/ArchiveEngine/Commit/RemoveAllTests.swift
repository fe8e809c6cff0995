import StoreSupport
import TestSupport
import Testing

@Suite struct RemoveAllTests {
  /// Lets another writer in just before its first write.
  private final class Interrupted: ArchiveStore {
    let base: any ArchiveStore
    let capabilities: StoreCapabilities
    let rival = Monitor<(@Sendable () throws -> Void)?>(nil)

    init(_ base: any ArchiveStore, capabilities: StoreCapabilities) {
      self.base = base
      self.capabilities = capabilities
    }

    func read(_ key: String) throws -> StoredValue? { try base.read(key) }
    func keys(in range: KeyRange) throws -> [String] { try base.keys(in: range) }
    func apply(_ batch: StoreBatch) throws { try applyExclusively { _ in batch } }

    func withSnapshot<Result>(_ body: (any StoreSnapshot) throws -> Result) throws -> Result {
      try base.withSnapshot(body)
    }

    func applyExclusively(_ makeBatch: (any StoreSnapshot) throws -> StoreBatch) throws {
      try rival.withLock { $0.take() }?()
      try base.applyExclusively(makeBatch)
    }
  }

  @Test(arguments: [StoreCapabilities.records, []])
  func itNeverSplitsAnotherWritersBatch(capabilities: StoreCapabilities) throws {
    let store = Interrupted(MemoryStore(), capabilities: capabilities)
    let writer = Archives(store: store.base)
    try writer.save(0, forKey: "cart:total")
    try writer.save(0, forKey: "user")
    store.rival.withLock { rival in
      rival = {
        try writer.batch { batch in
          try batch.save(5, forKey: "cart:item")
          try batch.save(5, forKey: "cart:total")
        }
      }
    }
    try Archives(store: store).removeAll(prefix: "cart:")
    #expect(try writer.keys() == ["user"])
  }
}
