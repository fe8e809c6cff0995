/// The watches of one store and their groups. It decides what to check and when, and ``ObserverScheduler`` does the
/// work.
struct WatchList {
  /// One comparison of a group with the store.
  struct Check: Sendable {
    let group: Int
    let id: Int
    let watches: [(id: Int, reads: ReadSet)]
    /// The watches whose first run had to wait for a suspended store. They have read nothing, and so are always stale.
    let unstarted: [Int]
  }

  /// The ID of the group that all quick watches share. Every other group has the ID of its only watch.
  private static var sharedGroup: Int { 0 }
  /// How long a store may keep failing before its observers end with the error.
  private static var maxFailureDuration: Duration { .seconds(300) }

  private(set) var watches: [Int: Watch] = [:]
  /// The groups by ID. A watch whose closure is running is in no group.
  private var groups: [Int: WatchGroup] = [:]
  /// For each watch with a time limit, the uptime at which it ends even if nothing has changed.
  private var limits: [Int: Duration] = [:]
  private var lastID = 0

  mutating func add(_ watch: Watch, limit: Duration?, at now: Duration) -> Int {
    lastID += 1
    watches[lastID] = watch
    limits[lastID] = limit
    if let run = watch.lastRun { place(lastID, alone: watch.isSlow(at: run.cost), checkedAt: run.hintCount, at: now) }
    return lastID
  }

  @discardableResult
  mutating func remove(_ id: Int) -> Watch? {
    leaveGroup(id)
    limits[id] = nil
    return watches.removeValue(forKey: id)
  }

  /// Returns whether one more hint could make a check due, which is so if some group has caught up with `hintCount`.
  func needsHints(beyond hintCount: Int) -> Bool {
    groups.values.contains { !$0.members.isEmpty && $0.checkedHintCount >= hintCount }
  }

  /// Returns when the next check is due or a watch's time limit is reached, or nil if nothing is scheduled.
  func dueTime(hintCount: Int) -> Duration? {
    let waiting = groups.filter { !$1.members.isEmpty && ($0 == Self.sharedGroup || $1.check == nil) }
    return (waiting.values.map { $0.dueTime(hintCount: hintCount) } + limits.values).min()
  }

  mutating func removeOverdue(at now: Duration) -> [Watch] {
    limits.filter { $0.value <= now }.keys.sorted().compactMap { remove($0) }
  }

  mutating func beginChecks(at now: Duration, hintCount: Int) -> [Check] {
    // If the shared check is overdue, it is stuck reading some key. Check each watch separately, so that only the
    // watches of that key stay blocked.
    if let shared = groups[Self.sharedGroup], shared.check != nil, shared.dueTime(hintCount: hintCount) <= now {
      splitSharedGroup(at: now)
    }
    let due = groups.filter { !$1.members.isEmpty && $1.check == nil && $1.dueTime(hintCount: hintCount) <= now }
    return due.keys.sorted().map { group in
      lastID += 1
      groups[group]?.check = (now, lastID)
      groups[group]?.checkedHintCount = hintCount
      let members = groups[group]?.members.sorted() ?? []
      let started = members.compactMap { id in watches[id]?.lastRun.map { (id, $0.reads) } }
      let unstarted = members.filter { watches[$0]?.lastRun == nil }
      return Check(group: group, id: lastID, watches: started, unstarted: unstarted)
    }
  }

  /// Records that a check has finished, and returns the stale watches whose closures should run now. A watch that was
  /// checked alone and has proved quick rejoins the shared group.
  mutating func finish(_ check: Check, stale: [Int], at now: Duration, hasHints: Bool) -> [Int] {
    guard let group = groups[check.group], let running = group.check, running.id == check.id else { return [] }
    groups[check.group]?.finishCheck(at: now, hasHints: hasHints)
    let members = check.watches.map(\.id).filter(group.members.contains)
    let staleMembers = stale.filter(group.members.contains)
    for id in staleMembers { leaveGroup(id) }
    for id in Set(members).subtracting(staleMembers) where watches[id]?.failingSince != nil {
      watches[id]?.failingSince = nil
    }
    if check.group != Self.sharedGroup, staleMembers.isEmpty,
      watches[check.group]?.isSlow(at: now - running.start) == false
    {
      place(check.group, alone: false, checkedAt: group.checkedHintCount, at: now)
    }
    return staleMembers
  }

  /// Records that a check has failed, and returns the watches that have to end with the error.
  ///
  /// `isStoreSound` means that the store still answers, so the error concerns particular keys. The shared group is then
  /// split, to find the watches that are affected.
  mutating func fail(_ check: Check, with error: any Error, isStoreSound: Bool, at now: Duration) -> [Watch] {
    guard groups[check.group]?.check?.id == check.id else { return [] }
    guard check.group != Self.sharedGroup || !isStoreSound else {
      splitSharedGroup(at: now)
      return []
    }
    groups[check.group]?.backOff(at: now)
    let members = check.watches.map(\.id) + check.unstarted
    return members.compactMap { mustEnd($0, with: error, at: now) ? remove($0) : nil }
  }

  /// Records that a watch's closure could not read the store. Returns the watch if it has to end with the error, or
  /// else schedules a retry and returns nil.
  mutating func fail(_ id: Int, with error: any Error, at now: Duration) -> Watch? {
    guard let watch = watches[id] else { return nil }
    let mayWait = watch.lastRun != nil || error.isSuspension
    guard mayWait, !mustEnd(id, with: error, at: now) else { return remove(id) }
    place(id, alone: true, checkedAt: -1, at: now)
    groups[id]?.backOff(at: now)
    return nil
  }

  /// Records when a watch began failing, and returns whether it has to end. Only `storage` errors are retried, for up
  /// to `maxFailureDuration`. `ESTALE` is not, since a replaced or removed file does not come back.
  private mutating func mustEnd(_ id: Int, with error: any Error, at now: Duration) -> Bool {
    if error.isSuspension {
      // A store can be suspended for days, and that time must not count as a failure's.
      watches[id]?.failingSince = nil
      return false
    }
    let since = watches[id]?.failingSince ?? now
    watches[id]?.failingSince = since
    let isTransient = (error as? ArchiveError).map { $0.kind == .storage && !$0.isErrno(ESTALE) } ?? false
    return !isTransient || since + Self.maxFailureDuration <= now
  }

  private mutating func splitSharedGroup(at now: Duration) {
    for id in groups.removeValue(forKey: Self.sharedGroup)?.members ?? [] {
      place(id, alone: true, checkedAt: -1, at: now)
    }
  }

  private mutating func place(_ id: Int, alone: Bool, checkedAt hintCount: Int, at now: Duration) {
    leaveGroup(id)
    var group = groups.removeValue(forKey: alone ? id : Self.sharedGroup) ?? WatchGroup(at: now)
    group.members.insert(id)
    group.checkedHintCount = min(group.checkedHintCount, hintCount)
    groups[alone ? id : Self.sharedGroup] = group
  }

  private mutating func leaveGroup(_ id: Int) {
    groups[id] = nil
    groups[Self.sharedGroup]?.members.remove(id)
  }
}
