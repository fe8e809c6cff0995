import StoreSupport

/// Serves the observers of one store. While there are any, one of its threads waits for hints.
///
/// When a check is due, that thread passes the waiting on to another and makes the check, so no observer can hold the
/// waiting up. An observer is only looked after while its consumer
/// waits for the next state, so a slow consumer holds nothing.
final class ObserverScheduler: Sendable {
  /// Keeps the subscription to hints alive between two waits.
  final class Membership: Sendable {
    fileprivate let scheduler: ObserverScheduler

    fileprivate init(_ scheduler: ObserverScheduler) { self.scheduler = scheduler }

    deinit { scheduler.change { $0.memberCount -= 1 } }
  }

  private struct State {
    var list = WatchList()
    var memberCount = 0
    var isClosed = false
    /// Set while a thread waits for hints.
    var waker: (any Waker)?
    /// Counts the backend's hints and the deadlines that have passed. With the process's commits, that is the hint count.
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

  /// Returns the watch's number.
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
        return run(first)
      }
      // While every group is due anyway, hints are left to gather, so that a busy writer does not keep this thread busy.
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
      // The watches that are left may be due again.
      state.withLock { $0.list.watches.count > due.count ? $0.waker : nil }?.wake()
      submit(due.dropFirst().map(delivery))
      guard let first = due.first else { return noteNextDeadline(after: clock) }
      deliver(first)
    } catch {
      let isStoreSound = (try? admitting { try $0.ping() }) != nil
      let now = now
      for watch in change({ $0.list.fail(check, with: error, isStoreSound: isStoreSound, at: now) }) {
        watch.end(error)
      }
    }
  }

  /// What an observer has read is known by its contents, so the same holds at the next store after a move.
  private func admitting<Result>(_ work: (Engine) throws -> Result) throws -> Result {
    try admission.admit { try follower.run(work) }
  }

  private func staleWatches(in check: WatchList.Check, at engine: Engine) throws -> [Int] {
    // Most observers read single keys, and one read serves many of them.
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

  /// Expiry changes what observers see, and gives no hint. If this look fails, polling finds the change.
  private func noteNextDeadline(after clock: Int64) {
    guard let pause = try? admitting({ try $0.timeUntilDeadline(after: clock) }) else { return }
    let time = now + pause
    change { $0.nextDeadline = min($0.nextDeadline ?? time, time) }
  }
}

/// A backend's hints. They only save time: without them the store is polled more often, and a lasting fault shows there.
///
/// `@unchecked Sendable` is safe because only the thread whose job is to wait uses it, and it hands that job on under a lock.
private final class HintSubscription: @unchecked Sendable {
  private let follower: MoveFollower
  private let admission: Admission
  /// The store that the hints are of.
  private var storage: Storage
  private var hints: (any StoreHints)?
  private var nextAttempt = Duration.zero

  init(following follower: MoveFollower, admission: Admission) {
    self.follower = follower
    storage = follower.engine.storage
    self.admission = admission
  }

  var descriptor: Int32? { hints?.descriptor }

  /// Takes the hints away, and subscribes where it has to. Returns whether the store may have changed.
  func renew(isHinted: Bool, at now: Duration) -> Bool {
    if isHinted, (try? hints?.acknowledge()) == nil { hints = nil }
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
      // A server that cannot give hints, such as a standby, seldom becomes one that can.
      if (error as? ArchiveError)?.kind == .unsupported { nextAttempt = now + .seconds(60) }
    }
    return isHinted || hints != nil
  }
}
