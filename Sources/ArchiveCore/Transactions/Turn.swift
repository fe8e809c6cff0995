import StoreSupport

/// A spell in which one closure that keeps losing races has the store to itself.
///
/// A thread of its own holds the store's exclusive lock, and reads and commits for the closure. If it hears nothing
/// for the length of the lease it lets go, so a closure that waits for another writer cannot hang. Correctness never
/// depends on a turn: the commit checks the read set as always.
final class Turn: Sendable {
  /// The turns of one store, in the order in which they were asked for.
  final class Queue: Sendable {
    fileprivate let waiting = Monitor<(turns: [Turn], isServed: Bool)>(([], false))
  }

  /// `@unchecked Sendable` is safe because the sender is blocked until the errand is done or withdrawn.
  private struct Errand: @unchecked Sendable {
    /// A batch ends the turn.
    let run: (any StoreSnapshot) throws -> StoreBatch?
  }

  private struct State {
    var isGranted = false
    var isWanted = true
    var errand: Errand?
    var outcome: Result<Void, any Error>?
  }

  private let store: any ArchiveStore
  private let lease: Double
  private let state = Monitor(State())

  /// Waits for the turn. Where the store has no exclusive writes, it only keeps out this process's other turns.
  init(on store: any ArchiveStore, in queue: Queue, lease: Double) throws {
    (self.store, self.lease) = (store, lease)
    try queue.waiting.withLock { waiting in
      if !waiting.isServed { try startThread { Self.serve(queue) } }
      waiting.isServed = true
      waiting.turns.append(self)
    }
    do {
      try StoreCall.waiting { try state.withLock(when: { $0.isGranted || $0.outcome != nil }) { $0.outcome }?.get() }
    } catch {
      end()
      throw error
    }
  }

  /// The state under the lock. Once the turn is over, its reads throw a stale read.
  var snapshot: any StoreSnapshot { Proxy(turn: self) }

  /// False if the turn was over, so that nothing was tried.
  func commit(_ makeBatch: @escaping (any StoreSnapshot) throws -> StoreBatch) throws -> Bool {
    guard store.capabilities.contains(.exclusiveWrites), send(Errand(run: makeBatch)) else { return false }
    try state.withLock(when: { $0.outcome != nil }) { $0.outcome }?.get()
    return true
  }

  func end() {
    state.withLock { $0.isWanted = false }
    state.wakeAll()
  }

  private static func serve(_ queue: Queue) {
    while let turn = queue.waiting.withLock({ waiting in
      waiting.isServed = !waiting.turns.isEmpty
      return waiting.isServed ? waiting.turns.removeFirst() : nil
    }) {
      let outcome = Result {
        guard turn.state.withLock({ $0.isWanted }) else { return }
        guard turn.store.capabilities.contains(.exclusiveWrites) else {
          return _ = try turn.hold(LatestState(store: turn.store))
        }
        try turn.store.applyExclusively(turn.hold)
      }
      turn.state.withLock { ($0.outcome, $0.isWanted, $0.errand) = (outcome, false, nil) }
      turn.state.wakeAll()
    }
  }

  /// The last errand stays in its place, since the store may ask for the batch again.
  private func hold(_ snapshot: any StoreSnapshot) throws -> StoreBatch {
    state.withLock { $0.isGranted = true }
    while true {
      state.wakeAll()
      let errand = state.withLock(when: { $0.errand != nil || !$0.isWanted }, orAfter: lease) { state in
        state.isWanted = state.errand != nil
        return state.errand
      }
      guard let errand else { return StoreBatch() }
      if let batch = try errand.run(snapshot) { return batch }
      state.withLock { $0.errand = nil }
    }
  }

  private func send(_ errand: Errand) -> Bool {
    let isSent = state.withLock { state in
      if state.isWanted { state.errand = errand }
      return state.isWanted
    }
    state.wakeAll()
    state.withLock(when: { $0.errand == nil }) { _ in }
    return isSent
  }

  private struct Proxy: StoreSnapshot {
    let turn: Turn

    func read(_ key: String) throws -> StoredValue? { try ask { try $0.read(key) } }
    func read(_ keys: [String]) throws -> [StoredValue?] { try ask { try $0.read(keys) } }
    func contains(_ key: String) throws -> Bool { try ask { try $0.contains(key) } }
    func keys(in scan: KeyScan) throws -> [String] { try ask { try $0.keys(in: scan) } }
    func count(in scan: KeyScan) throws -> Int { try ask { try $0.count(in: scan) } }

    func scan(_ scan: KeyScan, visit: (String, StoredValue) throws -> Bool) throws {
      var rest = scan
      while case let entries = try ask({ [rest] in try $0.chunk(of: rest) }), let last = entries.last,
        try entries.allSatisfy(visit)
      {
        rest.resume(after: last.key.utf8, count: entries.count)
      }
    }

    private func ask<Answer>(_ question: @escaping (any StoreSnapshot) throws -> Answer) throws -> Answer {
      var answer = Result<Answer, any Error>.failure(ArchiveError.staleRead)
      _ = turn.send(
        Errand { snapshot in
          answer = Result { try question(snapshot) }
          return nil
        })
      return try answer.get()
    }
  }
}
