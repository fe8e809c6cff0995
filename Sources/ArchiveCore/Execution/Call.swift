/// One public call, described once so that it can run in both its blocking and its `async` form.
///
/// In the `async` form, only `work` goes to a storage thread (see `StorageThreads`). Models are encoded before it and
/// decoded after it, on the caller, so they need not be `Sendable`.
struct Call<Stored, Result> {
  let store: StoreHandle
  let kind: ArchiveOperation.Kind
  /// The part that uses the store, and may block.
  let work: @Sendable (StoreHandle) throws -> Stored
  /// Turns the result of `work` into the call's result, typically by decoding it. It always runs on the caller.
  let finish: (Stored) throws -> Result
  /// Whether `work` only reads one key. If so, the `async` form stays on the caller when the store `readsAtOnce`.
  var readsOneKey = false

  @inline(__always)
  func run() throws -> Result { try store.operations.run(kind) { try runAsStep() } }

  nonisolated(nonsending) func run() async throws -> Result {
    try await store.operations.run(kind) { try await runAsStep(meter: $0) }
  }

  /// A faster equivalent of `then(next).run()`. Each specialisation of `Call` costs a metadata lookup in generic code,
  /// which is measurable in the fastest loads.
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

  /// Runs the call as one step of a larger operation, without reporting it as an operation of its own.
  @inline(__always)
  func runAsStep() throws -> Result { try finish(work(store)) }

  nonisolated(nonsending) func runAsStep(meter: Meter?) async throws -> Result {
    if readsOneKey, store.follower.engine.storage.store.readsAtOnce {
      try Task.checkCancellation()
      return try meter.measuring(runAsStep)
    }
    let lane = kind.writes ? store.writeLane : store.readLane
    // The closure of a snapshot or transaction runs on the storage thread, so its decoding stays there too. For other
    // calls, model code is sent back to the calling task.
    let runsModelCode = kind != .snapshot && kind != .transaction
    let stored = try await Caller.offload(to: lane, of: store, runsModelCode: runsModelCode) { [store, work] in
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
