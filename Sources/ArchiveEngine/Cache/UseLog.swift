import StoreSupport

/// Gives each use of a value a stamp, and remembers the reads that no commit has recorded yet.
///
/// Stamps follow the system's clock in nanoseconds, so that processes agree without talking. But they never go back: if
/// the store has a stamp from the future, they run ahead of the clock from then on.
final class UseLog: Sendable {
  typealias Read = (key: String, stamp: Int64)

  private struct State {
    var lastStamp: Int64 = 0
    /// How far the stamps are ahead of the clock.
    var lead: Int64 = 0
    var hasSeenStore = false
    var reads: [String: Int64] = [:]
    /// The keys of `reads`, in the order in which they are to be recorded.
    var queue: ArraySlice<String> = []

    mutating func stamp(at clock: Int64) -> Int64 {
      lastStamp = max(lastStamp + 1, clock + lead)
      return lastStamp
    }
  }

  /// Leaves room to add any lead, also after damage to a record.
  private static var greatestStamp: Int64 { .max / 2 }

  private let environment: any Environment
  private let state = Monitor(State())

  init(environment: any Environment) { self.environment = environment }

  var hasSeenStore: Bool { state.withLock { $0.hasSeenStore } }

  func stamp() -> Int64 { state.withLock { $0.stamp(at: clock) } }

  func note(_ key: String) {
    state.withLock { state in
      // A process that only reads must not grow for ever.
      if state.queue.count >= 200_000 {
        state.reads = [:]
        state.queue = []
      }
      if state.reads.updateValue(state.stamp(at: clock), forKey: key) == nil { state.queue.append(key) }
    }
  }

  /// Makes all stamps from now on later than the newest in the store.
  func follow(newest: Int64) {
    state.withLock { state in
      state.hasSeenStore = true
      guard newest > state.stamp(at: clock) else { return }
      // The clock was set back since that stamp was made, so the reads of this process are the later ones.
      state.lastStamp = min(newest, Self.greatestStamp)
      state.lead = max(0, state.lastStamp - clock)
      for (key, _) in state.reads.sorted(by: { $0.value < $1.value }) { state.reads[key] = state.stamp(at: clock) }
    }
  }

  func lastRead(of key: String) -> Int64? { state.withLock { $0.reads[key] } }

  /// They stay in the log until ``forget(_:)``, since the commit that is to record them can fail.
  func oldestReads(atMost count: Int) -> [Read] {
    state.withLock { state in state.queue.prefix(count).map { ($0, state.reads[$0] ?? 0) } }
  }

  /// Takes out what ``oldestReads(atMost:)`` gave. A key that has been read again goes to the end of the queue.
  func forget(_ recorded: [Read]) {
    state.withLock { state in
      // Another thread's commit can have recorded the same reads.
      for read in recorded where state.queue.first == read.key {
        state.queue.removeFirst()
        if state.reads[read.key] == read.stamp { state.reads[read.key] = nil } else { state.queue.append(read.key) }
      }
      if state.queue.isEmpty { state.queue = [] }
    }
  }

  private var clock: Int64 { Int64(max(0, min(environment.date.timeIntervalSince1970, 4e9)) * 1e9) }
}
