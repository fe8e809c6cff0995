import StoreSupport

/// The runs of one transaction or update. The first few take no lock; after those, each has a ``Turn``.
final class Contender: Sendable {
  private struct State {
    var backoff = Backoff()
    var turn: Turn?
    /// Turns that were lost all the same, because the closure was silent for too long.
    var lostTurns = 0
    var longestRun = 0.0
    var closureWrites = false
  }

  private static let running = ThreadLocal<Contender>()

  private let store: GuardedStore
  private let key: String?
  private let state = Monitor(State())

  init(_ store: GuardedStore, key: String? = nil) { (self.store, self.key) = (store, key) }

  deinit { end() }

  var hasTurn: Bool { state.withLock { $0.turn != nil } }

  /// A write from inside a closure would only wait for that closure's own turn to lapse.
  static func noteWrite() {
    running.value?.state.withLock { state in
      state.closureWrites = true
      state.turn?.end()
    }
  }

  func end() { state.withLock { $0.turn.take() }?.end() }

  /// Runs the user's closure.
  func run<Result>(_ closure: () throws -> Result) rethrows -> Result {
    let start = ContinuousClock.now
    defer {
      let seconds = (.now - start) / .seconds(1)
      state.withLock { if $0.turn == nil { $0.longestRun = max($0.longestRun, seconds) } }
    }
    return try Self.running.withValue(self, closure)
  }

  /// Lends the state for a run. Nil if the run is void.
  func reading<Result>(_ body: (Recorder) throws -> Result) throws -> Result? {
    let records = store.records
    func record(_ recorder: Recorder) throws -> Result? { try recorder.unlessVoid { try body(recorder) } }
    if let turn = state.withLock({ $0.turn }), records.capabilities.contains(.exclusiveWrites) {
      return try record(Recorder(LiveState(turn.snapshot, keeper: records)))
    }
    guard records.capabilities.contains(.snapshots) else { return try record(Recorder(checking: records.store)) }
    return try records.withSnapshot { try record(Recorder($0)) }
  }

  /// False if what was read has changed.
  func commit(_ commit: Commit, reads: ReadSet) throws -> Bool {
    var commit = commit
    do {
      try naming(commit.onlyKey) { try store.applyAdmitted(&commit, reads: reads, turn: state.withLock { $0.turn }) }
      return true
    } catch let error as ArchiveError where error.isStaleRead {
      return false
    }
  }

  /// Waits until the closure should run again.
  func awaitNextRun() throws {
    Meter.countRetry()
    let locksStore = store.records.capabilities.contains(.exclusiveWrites)
    let (pause, lease) = try state.withLock { state -> (Double, Double?) in
      let hadTurn = state.turn != nil
      state.turn.take()?.end()
      if hadTurn, locksStore { state.lostTurns += 1 }
      let isHopeless = state.closureWrites || state.lostTurns >= 4
      guard let pause = state.backoff.next(), !isHopeless || state.backoff.attempt < 300 else {
        throw Backoff.exhausted(key: key)
      }
      guard !isHopeless, state.backoff.attempt >= 3 else { return (pause, nil) }
      return (locksStore ? 0 : pause, max(0.5, state.longestRun * 4) * Double(1 << state.lostTurns))
    }
    if pause > 0 { try StoreCall.waiting { Thread.sleep(forTimeInterval: pause) } }
    guard let lease else { return }
    let turn = try Turn(on: store.records.store, in: store.turns, lease: lease)
    state.withLock { $0.turn = turn }
  }
}
