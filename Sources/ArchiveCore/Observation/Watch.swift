/// One observer's wait for its next state.
struct Watch: Sendable {
  /// What an observer's closure has read, and how that went.
  struct LastRun: Sendable {
    let reads: ReadSet
    /// The scheduler's count of hints when the run began.
    let hintCount: Int
    let cost: Duration
  }

  typealias Measure = @Sendable (ReadSet) -> LastRun

  /// Nil before the first state.
  let lastRun: LastRun?
  /// Runs the closure and resumes the consumer. It throws if the store has failed.
  let deliver: @Sendable (_ measured: @escaping Measure) throws -> Void
  /// Resumes the consumer without a state, or with an error.
  let end: @Sendable ((any Error)?) -> Void
  /// The uptime since which its reads have been failing.
  var failingSince: Duration?

  /// Whether checking this at some cost would hold others up. For a few keys, the cost is mostly that of the trip to a
  /// server, and that is shared.
  func isSlow(at cost: Duration) -> Bool {
    let isNarrow = lastRun.map { !$0.reads.hasRanges && $0.reads.keys.count <= 16 } ?? false
    return cost > .milliseconds(isNarrow ? 50 : 1)
  }
}

/// Watches that are compared with the store together, and when that is next due.
///
/// All quick ones form one group, so that a thousand cost a few reads. One that is slow or fails has a group to itself.
struct WatchGroup {
  var members = Set<Int>()
  /// The scheduler's count of hints when the last check began.
  var checkedHintCount = Int.max
  /// The check that is running: its start, and a number that no other has.
  var check: (start: Duration, id: Int)?
  private var nextPoll: Duration
  /// The time up to which the checks so far have used their share.
  private var paidUntil = Duration.zero
  private var lastCost = Duration.zero

  init(at now: Duration) { nextPoll = now + .milliseconds(200) }

  /// When to check next, or else when to give up on the check that is running.
  func dueTime(hintCount: Int) -> Duration {
    if let check { return check.start + max(.milliseconds(200), lastCost * 4) }
    // A group that has been quiet may make a burst of checks without resting.
    return checkedHintCount < hintCount ? paidUntil - .milliseconds(30) : nextPoll
  }

  mutating func finishCheck(at now: Duration, hasHints: Bool) {
    guard let start = check.take()?.start else { return }
    // One stall of the store says nothing about the next check.
    let cost = min(now - start, exchange(&lastCost, with: now - start))
    // Resting lets writers keep their pace. It is never long, unless checking is.
    paidUntil = max(paidUntil, now) + min(cost * 14, max(cost, .milliseconds(50)))
    // Polling finds what gave no hint, such as the commit of a writer that was killed just after it.
    let pause = min(cost * 200, max(cost * 20, .seconds(5)))
    nextPoll = now + max(pause, .milliseconds(hasHints ? 1000 : 200))
  }

  /// Puts the next check off after a failure, however many hints come.
  mutating func backOff(at now: Duration) {
    check = nil
    checkedHintCount = -1
    paidUntil = now + .milliseconds(280)
  }
}
