import StoreSupport

/// The work of the observers' thread: wait for a hint, find the read sets that no longer hold, and run their closures.
struct Rounds {
  private typealias Watch = Observers.Watch

  /// How long a store may fail before its observers end with the error.
  private static var patience: Duration { .seconds(300) }
  /// Comparing takes at most one part in this many of the time, so that writers keep their pace.
  private static var share: Int { 15 }

  private let observers: Observers
  private let doorbell: Doorbell
  private var hints: (any StoreHints)?
  private var nextSubscription = ContinuousClock.now
  private var nextPoll = ContinuousClock.now
  /// The time up to which the comparisons so far have used their share.
  private var paidUntil = ContinuousClock.now
  private var failingSince: ContinuousClock.Instant?
  private var isHinted = false

  init(_ observers: Observers, doorbell: Doorbell) { (self.observers, self.doorbell) = (observers, doorbell) }

  mutating func runNext() {
    // A quiet store saves up for a burst.
    let isResting = paidUntil > .now + .milliseconds(30)
    let wait = isResting ? paidUntil - .now - .milliseconds(30) : isHinted ? .zero : nextPoll - .now
    isHinted = doorbell.wait(orFor: isResting ? nil : hints?.descriptor, upTo: wait) || isHinted
    let isDue = !isResting && (observers.takeNews() || isHinted || nextPoll <= .now)
    if isDue { renewHints() }
    let watches = observers.takeWatches(all: isDue)
    do {
      try observers.admission.admitClosure { try serve(watches, isComplete: isDue) }
      if isDue { failingSince = nil }
    } catch {
      let since = failingSince ?? .now
      let mayPass = (error as? ArchiveError).map { $0.kind == .storage && !$0.isErrno(ESTALE) } == true
      let isPassing = mayPass && since + Self.patience > .now
      (failingSince, nextPoll) = (isPassing ? since : nil, .now + .milliseconds(250))
      for watch in watches where !isPassing || watch.reads == nil { end(watch, with: error) }
    }
  }

  /// Hints only save time. Without them the store is polled more often, and a lasting fault shows in those reads.
  private mutating func renewHints() {
    if exchange(&isHinted, with: false), (try? hints?.acknowledge()) == nil { hints = nil }
    guard hints == nil, observers.records.capabilities.contains(.hints), nextSubscription <= .now else { return }
    hints = try? observers.admission.admit(observers.records.store.hints)
    nextSubscription = .now + .seconds(1)
  }

  private mutating func serve(_ watches: [Watch], isComplete: Bool) throws {
    let start = ContinuousClock.now
    let stale = try naming(nil) { try staleWatches(among: watches) }
    if isComplete {
      let cost = .now - start
      paidUntil = max(paidUntil, start) + cost * Self.share
      // Polling finds what gave no hint, such as the commit of a writer that was killed just after it.
      nextPoll = .now + (hints == nil ? max(.milliseconds(200), cost * 150) : max(.seconds(1), cost * 250))
    }
    for watch in stale {
      try watch.deliver()
      observers.remove(watch)
    }
    for watch in watches {
      guard let limit = watch.limit else { continue }
      if limit <= .now { end(watch, with: nil) } else { nextPoll = min(nextPoll, limit) }
    }
    let state = observers.records.latest
    if !watches.isEmpty, let deadline = try state.nextDeadline(since: start) {
      nextPoll = min(nextPoll, .now + .microseconds(deadline - state.now))
    }
  }

  private func staleWatches(among watches: [Watch]) throws -> [Watch] {
    let records = observers.records
    // Most observers read single keys, and one read serves them all.
    var known: [String: Revision?] = [:]
    var keys = watches.flatMap { $0.reads.map { $0.hasRanges ? [] : Array($0.revisions.keys) } ?? [] }[...]
    while !keys.isEmpty {
      let group = Array(keys.prefix(200))
      keys = keys.dropFirst(group.count)
      do {
        for (key, value) in zip(group, try records.latest.read(group)) { known[key] = .some(value?.revision) }
      } catch let error as ArchiveError where error.isAboutValue {}
    }
    var (stale, undecided): ([Watch], [Watch]) = ([], [])
    for watch in watches {
      switch watch.reads.map({ $0.holds(given: known) }) ?? false {
      case nil: undecided.append(watch)
      case false?: stale.append(watch)
      case true?: break
      }
    }
    func changed(in state: any StoreSnapshot) throws -> [Watch] {
      try undecided.filter { try $0.reads?.holds(in: state) != true }
    }
    guard !undecided.isEmpty else { return stale }
    return try stale
      + (records.capabilities.contains(.snapshots) ? records.withState(changed) : changed(in: records.latest))
  }

  private func end(_ watch: Watch, with error: (any Error)?) {
    observers.remove(watch)
    watch.end(error)
  }
}
