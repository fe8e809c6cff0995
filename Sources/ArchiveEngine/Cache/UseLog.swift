import StoreSupport

/// Gives each use of a cached value a timestamp, and remembers the reads that no commit has stored yet.
///
/// Stamps follow the system's clock in nanoseconds, so that processes agree without coordinating. They never decrease:
/// if the store has a stamp from the future, they run ahead of the clock from then on.
final class UseLog: Sendable {
  typealias Read = (key: String, stamp: Int64)

  private struct State {
    var lastStamp: Int64 = 0
    /// How far the stamps are ahead of the clock.
    var lead: Int64 = 0
    var hasSeenStore = false
    var reads: [String: Int64] = [:]
    /// The keys of `reads` that no commit has borrowed, in the order in which they are to be recorded.
    var queue: ArraySlice<String> = []

    mutating func stamp(at clock: Int64) -> Int64 {
      lastStamp = max(lastStamp + 1, clock + lead)
      return lastStamp
    }
  }

  /// The cap on a stamp taken from the store, so that adding `lead` cannot overflow even if a record is damaged.
  private static var greatestStamp: Int64 { .max / 2 }

  /// The most reads to remember, which bounds the memory of a process that only reads. The oldest are dropped.
  private static var maxReads: Int { 200_000 }

  private let environment: any Environment
  private let state = Monitor(State())

  init(environment: any Environment) { self.environment = environment }

  var hasSeenStore: Bool { state.withLock { $0.hasSeenStore } }

  func stamp() -> Int64 { state.withLock { $0.stamp(at: clock) } }

  func note(_ key: String) {
    state.withLock { state in
      if state.reads.updateValue(state.stamp(at: clock), forKey: key) == nil { state.queue.append(key) }
      if state.queue.count > Self.maxReads { state.reads[state.queue.removeFirst()] = nil }
    }
  }

  /// Makes all further stamps later than `newest`, the latest stamp in the store.
  func follow(newest: Int64) {
    state.withLock { state in
      state.hasSeenStore = true
      guard newest > state.stamp(at: clock) else { return }
      // The clock has been set back since that stamp was made. This process's reads are really the later ones, so stamp
      // them again in their order.
      state.lastStamp = min(newest, Self.greatestStamp)
      state.lead = max(0, state.lastStamp - clock)
      for (key, _) in state.reads.sorted(by: { $0.value < $1.value }) { state.reads[key] = state.stamp(at: clock) }
    }
  }

  func lastRead(of key: String) -> Int64? { state.withLock { $0.reads[key] } }

  /// Returns the next reads for a commit to store. No other commit gets these reads until `giveBack` is called, but
  /// eviction still sees their stamps.
  func borrowReads(atMost count: Int) -> [Read] {
    state.withLock { state in
      let keys = Array(state.queue.prefix(count))
      state.queue.removeFirst(keys.count)
      if state.queue.isEmpty { state.queue = [] }
      return keys.map { ($0, state.reads[$0] ?? 0) }
    }
  }

  /// Forgets the borrowed reads that were stored. A key is queued again if its commit failed, or if it has been read
  /// again since.
  func giveBack(_ borrowed: [Read], areRecorded: Bool) {
    state.withLock { state in
      for (key, stamp) in borrowed {
        if areRecorded, state.reads[key] == stamp {
          state.reads[key] = nil
        } else {
          state.queue.append(key)
        }
      }
    }
  }

  private var clock: Int64 { Int64(max(0, min(environment.date.timeIntervalSince1970, 4e9)) * 1e9) }
}
