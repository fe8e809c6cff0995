import StoreSupport

/// A memory store that calls a closure before each read of a key, in any state. That closure can throw or wait.
package final class InterceptedStore: ArchiveStore {
  package let base = MemoryStore()
  private let hook = Monitor(Callback<String, Result<Void, any Error>> { _ in .success(()) })
  private let commitHook = Monitor(Callback<Void, Result<Void, any Error>> { .success(()) })
  private let plainCommitHook = Monitor(Callback<Void, Result<Void, any Error>> { .success(()) })
  private let lockCount = Monitor(0)

  package init() {}

  package var capabilities: StoreCapabilities { .records }
  package var isLocked: Bool { lockCount.withLock { $0 > 0 } }

  /// A batch that writes all values and reserved records as they are now.
  package var contents: StoreBatch {
    get throws {
      try base.withSnapshot { state in
        let keys = try state.keys(in: KeyScan(prefix: "\u{1}")) + state.keys(in: KeyScan())
        return StoreBatch(changes: try keys.map { StoreBatch.Change(key: $0, data: try state.read($0)?.data) })
      }
    }
  }

  package func beforeEachRead(_ body: @escaping @Sendable (_ key: String) throws -> Void) {
    hook.withLock { $0 = Callback { key in Result { try body(key) } } }
  }

  /// For the commits that are made under the store's lock.
  package func afterEachExclusiveWrite(_ body: @escaping @Sendable () throws -> Void) {
    commitHook.withLock { $0 = Callback { Result(catching: body) } }
  }

  /// For all other commits.
  package func afterEachPlainWrite(_ body: @escaping @Sendable () throws -> Void) {
    plainCommitHook.withLock { $0 = Callback { Result(catching: body) } }
  }

  package func read(_ key: String) throws -> StoredValue? { try withSnapshot { try $0.read(key) } }
  package func keys(in range: KeyRange) -> [String] { base.keys(in: range) }

  package func apply(_ batch: StoreBatch) throws {
    try base.apply(batch)
    try plainCommitHook.withLock { $0 }.call(()).get()
  }

  package func withSnapshot<Result>(_ body: (any StoreSnapshot) throws -> Result) throws -> Result {
    try base.withSnapshot { try body(State(base: $0, store: self)) }
  }

  package func applyExclusively(_ makeBatch: (any StoreSnapshot) throws -> StoreBatch) throws {
    try base.applyExclusively { state in
      lockCount.withLock { $0 += 1 }
      defer { lockCount.withLock { $0 -= 1 } }
      return try makeBatch(State(base: state, store: self))
    }
    try commitHook.withLock { $0 }.call(()).get()
  }

  private struct State: StoreSnapshot {
    let base: any StoreSnapshot
    let store: InterceptedStore

    func keys(in scan: KeyScan) throws -> [String] { try base.keys(in: scan) }
    func contains(_ key: String) throws -> Bool { try base.contains(key) }

    func read(_ key: String) throws -> StoredValue? {
      try store.hook.withLock { $0 }.call(key).get()
      return try base.read(key)
    }
  }
}
