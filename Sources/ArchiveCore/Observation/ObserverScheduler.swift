import StoreSupport

/// Decides when the observers of one store have to run again, and runs them.
///
/// An observer that waits for its next state registers a `Watch` with what it read last. A *check* reads that data
/// again to see whether it has changed. Checks follow *hints* (commits by this process, the backend's notifications and
/// expiry times), and are also made periodically.
///
/// While there are observers, one thread waits for hints. When a check is due, that thread hands the waiting over to
/// another thread and makes the check itself, so no observer can delay the waiting. A watch exists only while its
/// consumer awaits the next state, so a slow consumer ties up nothing.
final class ObserverScheduler: Sendable {
  /// A token that an observer holds for its whole life, which keeps the hint subscription alive between its watches.
  final class Membership: Sendable {
    fileprivate let scheduler: ObserverScheduler

    fileprivate init(_ scheduler: ObserverScheduler) { self.scheduler = scheduler }

    deinit { scheduler.change { $0.memberCount -= 1 } }
  }

  private struct State {
    var list = WatchList()
    var memberCount = 0
    var isClosed = false
    /// Wakes the thread that waits for hints. It is nil while there is no such thread.
    var waker: (any Waker)?
    /// Counts the backend's hints and the deadlines that have passed. This plus the process's commit count is the "hint
    /// count", whose growth tells that a check is needed.
    var outsideHintCount = 0
    var hasHints = false
    /// The uptime at which the next value expires.
    var nextDeadline: Duration?
  }

  private let follower: MoveFollower
  private let runtime: Runtime
  private let admission: Admission
  private let threads: ObserverThreads
  private let state = Monitor(State())

  init(following follower: MoveFollower, runtime: Runtime, admission: Admission) {
    self.follower = follower
    self.runtime = runtime
    self.admission = admission
    threads = ObserverThreads(environment: runtime.environment)
  }

  /// Registers an observer, and starts the thread that waits for hints if there is none.
  func join() throws -> Membership {
    try state.withLock { state in
      if state.isClosed { throw ArchiveError.closedStore }
      if state.waker == nil {
        let waker = try runtime.environment.makeWaker()
        let hints = HintSubscription(following: follower, admission: admission)
        try threads.submit([{ self.waitForChecks(at: waker, hints: hints) }])
        state.waker = waker
      }
      state.memberCount += 1
    }
    return Membership(self)
  }

  /// Adds a watch and returns its ID. If the store is closed, this ends the watch and returns nil.
  func add(_ watch: Watch, endingAfter limit: Duration?) -> Int? {
    let now = now
    guard let id = change({ $0.isClosed ? nil : $0.list.add(watch, limit: limit.map { now + $0 }, at: now) }) else {
      watch.end(nil)
      return nil
    }
    if watch.lastRun == nil { submit([delivery(to: id)]) }
    return id
  }

  func remove(_ id: Int) { _ = state.withLock { $0.list.remove(id) } }

  func close() {
    change { $0.isClosed = true }
    endAll(with: nil)
  }

  private var now: Duration { runtime.environment.uptime }

  /// Changes the state, and wakes the waiting thread so that it works out anew what is due.
  @discardableResult
  private func change<Result>(_ body: (inout State) -> Result) -> Result {
    let (result, waker) = state.withLock { (body(&$0), $0.waker) }
    waker?.wake()
    return result
  }

  private func submit(_ jobs: [ObserverThreads.Job]) {
    do {
      try threads.submit(jobs)
    } catch {
      endAll(with: error)
    }
  }

  private func endAll(with error: (any Error)?) {
    let watches = state.withLock { state in state.list.watches.keys.sorted().compactMap { state.list.remove($0) } }
    for watch in watches { watch.end(error) }
  }

  /// The loop of the thread that waits for hints. It ends when no observers are left, or after handing itself to
  /// another thread so that this one can run a check.
  private func waitForChecks(at waker: any Waker, hints: HintSubscription) {
    var isHinted = false
    while true {
      let hasNews = hints.renew(isHinted: isHinted, at: now)
      let now = now
      let commitCount = runtime.commitCount
      var checks: [WatchList.Check] = []
      var overdue: [Watch] = []
      let wait: (until: Duration, needsHints: Bool)? = state.withLock { state in
        guard state.memberCount > 0, !state.isClosed else {
          state.waker = nil
          return nil
        }
        let isPastDeadline = state.nextDeadline.map { $0 <= now } ?? false
        if isPastDeadline { state.nextDeadline = nil }
        if hasNews || isPastDeadline { state.outsideHintCount += 1 }
        state.hasHints = hints.descriptor != nil
        let hintCount = commitCount + state.outsideHintCount
        overdue = state.list.removeOverdue(at: now)
        checks = state.list.beginChecks(at: now, hintCount: hintCount)
        let dueTimes = [state.list.dueTime(hintCount: hintCount), state.nextDeadline]
        return (dueTimes.compactMap(\.self).min() ?? now + .seconds(60), state.list.needsHints(beyond: hintCount))
      }
      guard let wait else { return }
      for watch in overdue { watch.end(nil) }
      if let first = checks.first {
        submit([{ self.waitForChecks(at: waker, hints: hints) }] + checks.dropFirst().map(job))
        run(first)
        return
      }
      // If every group already has a check coming, further hints change nothing. Do not listen for them then, so that a
      // busy writer does not keep this thread busy.
      isHinted =
        wait.needsHints
        ? runtime.waitForCommit(after: commitCount, at: waker, orFor: hints.descriptor, upTo: wait.until - now)
        : waker.wait(orFor: nil, upTo: wait.until - now)
    }
  }

  private func job(for check: WatchList.Check) -> ObserverThreads.Job { { self.run(check) } }

  private func run(_ check: WatchList.Check) {
    let clock = follower.first.expiry.now
    do {
      let stale = try naming(nil) { try admitting { try staleWatches(in: check, at: $0) } }
      let now = now
      let due = state.withLock { $0.list.finish(check, stale: stale, at: now, hasHints: $0.hasHints) }
      // The watches that have not changed may be due for another check, so wake the waiting thread.
      state.withLock { $0.list.watches.count > due.count ? $0.waker : nil }?.wake()
      submit(due.dropFirst().map(delivery))
      guard let first = due.first else {
        noteNextDeadline(after: clock)
        return
      }
      deliver(first)
    } catch {
      let isStoreSound = (try? admitting { try $0.ping() }) != nil
      let now = now
      for watch in change({ $0.list.fail(check, with: error, isStoreSound: isStoreSound, at: now) }) {
        watch.end(error)
      }
    }
  }

  /// Runs `work` on the current engine. Observers record digests of values instead of revisions, so their reads can
  /// still be checked at the next store after a move.
  private func admitting<Result>(_ work: (Engine) throws -> Result) throws -> Result {
    try admission.admit { try follower.run(work) }
  }

  private func staleWatches(in check: WatchList.Check, at engine: Engine) throws -> [Int] {
    // Most observers read single keys, so check the keys of all watches together, in a few batched reads.
    let owners = check.watches.flatMap { repeatElement($0.id, count: $0.reads.keys.count) }
    let changed = try engine.withLatest { try ReadSet.changedKeys(among: check.watches.flatMap(\.reads.keys), in: $0) }
    var stale = Set(changed.map { owners[$0] } + check.unstarted)
    let wide = check.watches.filter { $0.reads.hasRanges && !stale.contains($0.id) }
    if !wide.isEmpty {
      stale.formUnion(try engine.reading { state in try wide.filter { try !$0.reads.rangesHold(in: state) }.map(\.id) })
    }
    return stale.sorted()
  }

  private func delivery(to id: Int) -> ObserverThreads.Job { { self.deliver(id) } }

  /// Runs a watch's closure, which resumes its consumer with a new state.
  private func deliver(_ id: Int) {
    guard let watch = state.withLock({ $0.list.watches[id] }) else { return }
    let hintCount = runtime.commitCount + state.withLock { $0.outsideHintCount }
    let clock = follower.first.expiry.now
    let start = now
    do {
      try admission.admitClosure {
        try watch.deliver { Watch.LastRun(reads: $0, hintCount: hintCount, cost: self.now - start) }
      }
      noteNextDeadline(after: clock)
    } catch {
      let now = now
      change { $0.list.fail(id, with: error, at: now) }?.end(error)
    }
  }

  /// Schedules a check for when the next value expires, since expiry changes what observers see without any commit. If
  /// looking up the deadline fails, polling finds the change later.
  private func noteNextDeadline(after clock: Int64) {
    guard let pause = try? admitting({ try $0.timeUntilDeadline(after: clock) }) else { return }
    let time = now + pause
    change { $0.nextDeadline = min($0.nextDeadline ?? time, time) }
  }
}

/// The scheduler's subscription to a backend's change notifications, which it renews after errors and after a move.
///
/// Errors are ignored here, since hints only reduce latency. Without them the store is polled more often, and a lasting
/// fault shows up in those reads.
///
/// `@unchecked Sendable` is safe because only the thread that waits for hints uses this object, and that role passes
/// from thread to thread under a lock.
private final class HintSubscription: @unchecked Sendable {
  private let follower: MoveFollower
  private let admission: Admission
  /// The store that `hints` belongs to.
  private var storage: Storage
  private var hints: (any StoreHints)?
  private var nextAttempt = Duration.zero

  init(following follower: MoveFollower, admission: Admission) {
    self.follower = follower
    storage = follower.engine.storage
    self.admission = admission
  }

  var descriptor: Int32? { hints?.descriptor }

  /// Consumes pending hints, and subscribes again if necessary. Returns whether the store may have changed: there was a
  /// hint, or the subscription is new and may have missed one.
  func renew(isHinted: Bool, at now: Duration) -> Bool {
    if isHinted {
      do { try hints?.acknowledge() } catch { hints = nil }
    }
    if storage !== follower.engine.storage {
      storage = follower.engine.storage
      hints = nil
      nextAttempt = now
    }
    guard hints == nil, storage.capabilities.contains(.hints), nextAttempt <= now else { return isHinted }
    nextAttempt = now + .seconds(1)
    do {
      hints = try admission.admit(storage.store.hints)
    } catch {
      // A server that cannot send hints, such as a standby, rarely gains that ability, so retry only once a minute.
      if (error as? ArchiveError)?.kind == .unsupported { nextAttempt = now + .seconds(60) }
    }
    return isHinted || hints != nil
  }
}
