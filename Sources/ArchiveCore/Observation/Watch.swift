/// One observer's request to `ObserverScheduler` for its next state.
struct Watch: Sendable {
  /// What an observer's closure read in its last run, and how long that took.
  struct LastRun: Sendable {
    let reads: ReadSet
    /// The scheduler's hint count when the run began. A higher count means that the reads may be stale.
    let hintCount: Int
    let cost: Duration
  }

  /// Makes a `LastRun` from the reads of a run that has just ended, adding its hint count and duration.
  typealias Measure = @Sendable (ReadSet) -> LastRun

  /// The previous run, or nil if the observer has not had its first state yet.
  let lastRun: LastRun?
  /// Runs the observer's closure and resumes the consumer. It throws if the store has failed.
  let deliver: @Sendable (_ measured: @escaping Measure) throws -> Void
  /// Resumes the consumer without a state, or with an error.
  let end: @Sendable ((any Error)?) -> Void
  /// The uptime since which this watch's reads have been failing, or nil if they are not.
  var failingSince: Duration?

  /// Returns whether a check that takes `cost` is too slow to share with other watches.
  ///
  /// The threshold is 1 ms, or 50 ms for a watch on at most 16 keys and no ranges. The cost of those is mostly a round
  /// trip to the server, which a shared check makes only once.
  func isSlow(at cost: Duration) -> Bool {
    let isNarrow = lastRun.map { !$0.reads.hasRanges && $0.reads.keys.count <= 16 } ?? false
    return cost > .milliseconds(isNarrow ? 50 : 1)
  }
}

/// A set of watches that are checked against the store together, and the schedule of those checks.
///
/// All quick watches form one group, so that a thousand of them cost only a few reads. A slow or failing watch gets a
/// group to itself.
struct WatchGroup {
  var members = Set<Int>()
  /// The scheduler's hint count when the last check began. A higher count means that another check is needed.
  var checkedHintCount = Int.max
  /// The start time and unique ID of the running check, if there is one.
  var check: (start: Duration, id: Int)?
  private var nextPoll: Duration
  /// The uptime until which the group should rest. Each check pushes it back in proportion to that check's cost, which
  /// limits the share of time spent checking.
  private var restUntil = Duration.zero
  private var lastCost = Duration.zero

  init(at now: Duration) { nextPoll = now + .milliseconds(200) }

  /// Returns when the next check is due or, while one is running, when to consider it stuck.
  func dueTime(hintCount: Int) -> Duration {
    if let check { return check.start + max(.milliseconds(200), lastCost * 4) }
    // After a hint, a check may start up to 30 ms before the rest is over. So a group that has been idle can make
    // several quick checks in a row before it has to pause.
    return checkedHintCount < hintCount ? restUntil - .milliseconds(30) : nextPoll
  }

  mutating func finishCheck(at now: Duration, hasHints: Bool) {
    guard let start = check.take()?.start else { return }
    // Use the shorter of the last two checks, so that a single stall of the store does not cause a long rest.
    let cost = min(now - start, exchange(&lastCost, with: now - start))
    // Rest for 14 times the cost, so that checks do not slow writers down. The rest is at most 50 ms, or as long as the
    // check if that took longer.
    restUntil = max(restUntil, now) + min(cost * 14, max(cost, .milliseconds(50)))
    // Polling finds changes that gave no hint, such as a commit whose writer was killed before it could send one.
    let pause = min(cost * 200, max(cost * 20, .seconds(5)))
    nextPoll = now + max(pause, .milliseconds(hasHints ? 1000 : 200))
  }

  /// After a failure, schedules another check in 250 ms, however many hints arrive before then.
  mutating func backOff(at now: Duration) {
    check = nil
    checkedHintCount = -1
    restUntil = now + .milliseconds(280)
  }
}
