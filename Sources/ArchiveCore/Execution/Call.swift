/// One public call, written once for its blocking and its `async` form.
///
/// Only `work` goes to a storage thread. Models are encoded before it and decoded after it, on the caller, so they
/// need not be `Sendable`.
struct Call<Stored, Result> {
  let store: StoreHandle
  let kind: ArchiveOperation.Kind
  let work: @Sendable (StoreHandle) throws -> Stored
  let finish: (Stored) throws -> Result
  /// Such work stays on the caller if the store can do it at once.
  var readsOneKey = false

  @inline(__always)
  func run() throws -> Result { try store.operations.run(kind) { try runAsStep() } }

  nonisolated(nonsending) func run() async throws -> Result {
    try await store.operations.run(kind) { try await runAsStep(meter: $0) }
  }

  /// The same as `then(next).run()`. Generic code pays for each type of `Call`, which shows in the fastest loads.
  @inline(__always)
  func run<Next>(then next: (Result) throws -> Next) throws -> Next {
    try store.operations.run(kind) { try next(runAsStep()) }
  }

  nonisolated(nonsending) func runAwaiting<Next>(then next: (Result) throws -> Next) async throws -> Next {
    try await store.operations.run(kind) { meter in
      let result = try await runAsStep(meter: meter)
      return try meter.measuring { try next(result) }
    }
  }

  /// As part of a larger operation.
  @inline(__always)
  func runAsStep() throws -> Result { try finish(work(store)) }

  nonisolated(nonsending) func runAsStep(meter: Meter?) async throws -> Result {
    if readsOneKey, store.follower.engine.storage.store.readsAtOnce {
      try Task.checkCancellation()
      return try meter.measuring(runAsStep)
    }
    let lane = kind.writes ? store.writeLane : store.readLane
    // The closure of a snapshot or transaction runs on the storage thread, and so does all decoding for it.
    let lendsCaller = kind != .snapshot && kind != .transaction
    let stored = try await Caller.offload(to: lane, of: store, lendsItself: lendsCaller) { [store, work] in
      try meter.measuring { try work(store) }
    }
    return try meter.measuring { try finish(stored) }
  }

  @inline(__always)
  func then<Next>(_ next: @escaping (Result) throws -> Next) -> Call<Stored, Next> {
    Call<Stored, Next>(
      store: store, kind: kind, work: work, finish: { [finish] in try next(finish($0)) }, readsOneKey: readsOneKey)
  }
}

extension StoreHandle {
  @inline(__always)
  func call<Stored>(_ kind: ArchiveOperation.Kind, _ work: @escaping @Sendable (StoreHandle) throws -> Stored) -> Call<
    Stored, Stored
  > {
    Call(store: self, kind: kind, work: work, finish: { $0 })
  }
}
