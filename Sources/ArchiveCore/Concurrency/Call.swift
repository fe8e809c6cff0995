/// One public call, written once for its blocking and its `async` form.
///
/// Only `work` goes to a storage thread. Models are encoded before it and decoded after it, on the caller, so they
/// need not be `Sendable`.
struct Call<Stored, Result> {
  let store: GuardedStore
  let kind: OperationKind
  let work: @Sendable (GuardedStore) throws -> Stored
  let finish: (Stored) throws -> Result

  @inline(__always)
  func run() throws -> Result { try finish(work(store)) }

  nonisolated(nonsending) func run() async throws -> Result {
    try finish(await StorageThreads.run(in: kind.writes ? store.writeLane : store.readLane) { [store, work] in try work(store) })
  }

  @inline(__always)
  func then<Next>(_ next: @escaping (Result) throws -> Next) -> Call<Stored, Next> {
    Call<Stored, Next>(store: store, kind: kind, work: work) { [finish] in try next(finish($0)) }
  }
}

extension GuardedStore {
  @inline(__always)
  func call<Stored>(_ kind: OperationKind, _ work: @escaping @Sendable (GuardedStore) throws -> Stored) -> Call<Stored, Stored> {
    Call(store: self, kind: kind, work: work) { $0 }
  }
}

enum OperationKind {
  case read, list, snapshot, write, update, transaction, maintenance

  var writes: Bool { self != .read && self != .list && self != .snapshot }
}
