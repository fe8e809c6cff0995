import StoreSupport
import Synchronization

/// The observers of one store. While there are any, one thread waits for hints and serves them all.
///
/// An observer is only looked after while its consumer waits for the next state, so a slow one holds nothing.
final class Observers: Sendable {
  /// One wait for a state.
  final class Watch: Sendable {
    /// What the last run read. Nil before the first.
    let reads: ReadSet?
    /// Runs the closure and resumes the consumer. It throws if the store has failed.
    let deliver: @Sendable () throws -> Void
    /// Resumes the consumer without a state, or with an error.
    let end: @Sendable ((any Error)?) -> Void
    /// When to give up waiting for a change.
    let limit: ContinuousClock.Instant?

    init(
      reads: ReadSet?, limit: ContinuousClock.Instant?, deliver: @escaping @Sendable () throws -> Void,
      end: @escaping @Sendable ((any Error)?) -> Void
    ) {
      (self.reads, self.limit, self.deliver, self.end) = (reads, limit, deliver, end)
    }
  }

  /// Keeps the thread and its subscription to hints alive between two waits.
  final class Membership: Sendable {
    fileprivate let observers: Observers

    fileprivate init(_ observers: Observers) { self.observers = observers }

    deinit { observers.change { $0.members -= 1 } }
  }

  private struct State {
    var watches: [ObjectIdentifier: Watch] = [:]
    /// Those that have not been compared with the store yet.
    var fresh: [Watch] = []
    var members = 0
    var isClosed = false
    /// Set while the thread runs.
    var doorbell: Doorbell?
  }

  private static let writes = Atomic(0)
  private static let activeCount = Atomic(0)
  private static let active = Monitor<[ObjectIdentifier: Observers]>([:])

  let records: RecordKeeper
  let admission: Admission
  private let state = Monitor(State())
  private let hasNews = Atomic(false)

  init(of records: RecordKeeper, admission: Admission) { (self.records, self.admission) = (records, admission) }

  /// The number of commits that this process has made, to any store.
  static var writeCount: Int { writes.load(ordering: .acquiring) }

  /// The hint for this process's own writes. Which stores are the same one is not known here, so all get it.
  static func noteWrite() {
    writes.add(1, ordering: .sequentiallyConsistent)
    guard activeCount.load(ordering: .sequentiallyConsistent) > 0 else { return }
    active.withLock { active in
      for observers in active.values where !observers.hasNews.exchange(true, ordering: .sequentiallyConsistent) {
        observers.change { _ in }
      }
    }
  }

  func join() throws -> Membership {
    try state.withLock { state in
      if state.isClosed { throw ArchiveError.closedStore }
      if state.doorbell == nil {
        let doorbell = try Doorbell()
        try startThread { self.serve(doorbell) }
        state.doorbell = doorbell
      }
      state.members += 1
    }
    return Membership(self)
  }

  func add(_ watch: Watch) {
    let isClosed = change { state in
      guard !state.isClosed else { return true }
      state.watches[ObjectIdentifier(watch)] = watch
      state.fresh.append(watch)
      return false
    }
    if isClosed { watch.end(nil) }
  }

  func remove(_ watch: Watch) { _ = state.withLock { $0.watches.removeValue(forKey: ObjectIdentifier(watch)) } }

  func close() {
    let watches = change { state in
      state.isClosed = true
      return exchange(&state.watches, with: [:])
    }
    for watch in watches.values { watch.end(nil) }
  }

  /// Whether this process has written since the last call.
  func takeNews() -> Bool { hasNews.exchange(false, ordering: .sequentiallyConsistent) }

  /// The watches to compare with the store: all, or the fresh ones.
  func takeWatches(all: Bool) -> [Watch] {
    state.withLock { state in
      let fresh = exchange(&state.fresh, with: [])
      return all ? Array(state.watches.values) : fresh.filter { state.watches[ObjectIdentifier($0)] != nil }
    }
  }

  @discardableResult
  private func change<Result>(_ body: (inout State) -> Result) -> Result {
    let (result, doorbell) = state.withLock { (body(&$0), $0.doorbell) }
    doorbell?.ring()
    return result
  }

  private func serve(_ doorbell: Doorbell) {
    // The next thread can start before this one has ended, so each has an entry of its own.
    Self.active.withLock { $0[ObjectIdentifier(doorbell)] = self }
    Self.activeCount.add(1, ordering: .sequentiallyConsistent)
    var rounds = Rounds(self, doorbell: doorbell)
    while state.withLock({ state in
      if state.members == 0 || state.isClosed { state.doorbell = nil }
      return state.doorbell != nil
    }) {
      rounds.runNext()
    }
    Self.activeCount.subtract(1, ordering: .sequentiallyConsistent)
    Self.active.withLock { $0[ObjectIdentifier(doorbell)] = nil }
  }
}
