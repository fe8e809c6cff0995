import StoreSupport

/// Races one writer of ``NumberedBatches`` against rivals: threads that read, compact or open the store.
///
/// A backend's race window either grows with the length of a batch, or opens briefly once per batch. So some races use
/// long batches, and some use very many short ones. Each goes on until every rival has overlapped enough writes.
enum ReaderRaces {
  /// One iteration of a rival thread. `latest` is the newest round that the rival has seen or whose write has returned.
  /// The closure returns the newest round that it sees.
  private typealias Rival = @Sendable (_ handles: Trial.Handles, _ rounds: NumberedBatches, _ latest: Int) throws -> Int

  private struct Progress {
    var isWriting = false
    var acknowledged = 0
    /// For each rival, the rounds that its work has overlapped.
    var overlappedRounds: [Set<Int>]
    var isOver = false
  }

  /// The size of a race's batches, and how long the race lasts.
  private struct Pace {
    let width: Int
    var valueSize = 8
    /// How many writes each rival has to overlap before the race may end.
    let overlaps: Int
    /// The race's least duration, so that a fast store is tested with more writes than `overlaps` requires.
    var extraTime = Duration.zero
    /// How long a rival sleeps between iterations, in microseconds. A thread that has slept is scheduled sooner, and
    /// meanwhile the writer can take the store's lock.
    var pause: UInt32 = 30

    static let sprint = Pace(width: 2, overlaps: 10, extraTime: .milliseconds(80), pause: 0)
  }

  static func atomicBatches(_ trial: Trial) throws {
    let quickly: Rival = { try readKeyByKey(in: $0.first, for: $1, after: $2) }
    let quicklyBeside: Rival = { try readKeyByKey(in: $0.second, for: $1, after: $2) }
    let thoroughly: Rival = { try look(at: $0.first, for: $1, after: $2) }
    let thoroughlyBeside: Rival = { try look(at: $0.second, for: $1, after: $2) }
    let activity = "two threads read, one through each handle"
    try race(Pace(width: 48, overlaps: 6), against: [quickly, thoroughlyBeside], who: activity, in: trial)
    try race(Pace(width: 48, overlaps: 6), against: [quicklyBeside, thoroughly], who: activity, in: trial)
    // A backend might split a batch of this length into several writes, which readers must not notice.
    let long = Pace(width: 1100, valueSize: 2000, overlaps: 3, extraTime: .milliseconds(200), pause: 0)
    try race(long, against: [quicklyBeside], who: "a thread reads through a second handle", in: trial)
    let listing: Rival = { try list($0.second, for: $1, after: $2) }
    try race(long, against: [listing], who: "a thread lists keys through a second handle", in: trial)
    try race(.sprint, against: [quickly], who: "another thread reads", in: trial)
    try race(.sprint, against: [thoroughlyBeside], who: "a thread reads through a second handle", in: trial)
    try RapidCalls.readOwnWrites(in: trial)
    guard try trial.capabilities().contains(.snapshots) else { return }
    let inSnapshots: Rival = { try readSnapshot(of: $0.first, for: $1, after: $2) }
    try race(.sprint, against: [inSnapshots], who: "another thread takes snapshots", in: trial)
  }

  static func openingBesideWriters(_ trial: Trial) throws {
    try trial.needPersistence()
    let opening: Rival = { handles, rounds, latest in
      let store = try trial.open(handles.site)
      let round = try readKeyByKey(in: store, for: rounds, after: latest)
      try store.close()
      return round
    }
    let activity = "another thread opens the store, reads it and closes it"
    // Long values keep a write half done for longer.
    try race(Pace(width: 2, valueSize: 200_000, overlaps: 8, pause: 0), against: [opening], who: activity, in: trial)
    for _ in 0..<8 {
      try race(Pace(width: 2, valueSize: 200_000, overlaps: 1, pause: 0), against: [opening], who: activity, in: trial)
    }
  }

  static func compactionBesideWriters(_ trial: Trial) throws {
    _ = try trial.openNew(needing: .compaction)
    let compacting: Rival = { handles, _, latest in
      _ = try tolerating(.conflict, in: handles.second.compact)
      return latest
    }
    let reading: Rival = { try readKeyByKey(in: $0.first, for: $1, after: $2) }
    let pace = Pace(width: 8, valueSize: 9000, overlaps: 12, extraTime: .milliseconds(100))
    try race(
      pace, against: [compacting, reading], who: "one thread compacts through a second handle, and one reads", in: trial
    )
  }

  /// Reads a store in each way that must show only whole batches. Returns the last round that it saw.
  static func look(at store: WatchedStore, for rounds: NumberedBatches, after earlier: Int) throws -> Int {
    let latest = try readKeyByKey(in: store, for: rounds, after: list(store, for: rounds, after: earlier))
    guard store.capabilities.contains(.snapshots) else { return latest }
    let keys = sample(of: rounds)
    if let values = try tolerating(.conflict, in: { try store.read(keys) }) {
      let found = Set(try zip(values, keys).map(rounds.round)).sorted()
      try require(found.count == 1, "one read gave values of the batches \(found)", methods: "read of several keys")
    }
    return try readSnapshot(of: store, for: rounds, after: latest)
  }

  private static func list(_ store: WatchedStore, for rounds: NumberedBatches, after earlier: Int) throws -> Int {
    let listed = try rounds.round(listedBy: { try store.keys(in: KeyRange(prefix: $0)) })
    try require(listed >= earlier, "a listing is from batch \(listed), after batch \(earlier) was seen")
    return listed
  }

  private static func readSnapshot(of store: WatchedStore, for rounds: NumberedBatches, after earlier: Int) throws
    -> Int
  {
    let found = try tolerating(.conflict) {
      try store.withSnapshot { snapshot in
        let listed = try rounds.round(listedBy: { try snapshot.keys(in: KeyScan(prefix: $0)) })
        return Set([listed] + (try sample(of: rounds).map { try rounds.round(of: snapshot.read($0), forKey: $0) }))
          .sorted()
      }
    }
    guard let found else { return earlier }
    let methods = "withSnapshot, and how apply makes a batch visible"
    try require(found.count == 1, "one snapshot has parts of the batches \(found)", methods: methods)
    try require(
      found[0] >= earlier, "a snapshot has batch \(found[0]), after batch \(earlier) was seen", methods: methods)
    return found[0]
  }

  /// Reads sample keys one at a time. Rounds only increase, so no key may be from an earlier round than the key before.
  private static func readKeyByKey(in store: WatchedStore, for rounds: NumberedBatches, after earlier: Int) throws
    -> Int
  {
    var latest = earlier
    for key in sample(of: rounds) {
      let round = try rounds.round(of: store.read(key), forKey: key)
      try require(round >= latest, "\(key.quoted) is from batch \(round), after batch \(latest) was seen")
      latest = round
    }
    return latest
  }

  /// Returns a few of the batch's keys. The first three are always included, to cover both kinds of reserved record.
  private static func sample(of rounds: NumberedBatches) -> [String] {
    let positions = Set([0, 1, 2, rounds.keys.count / 2, rounds.keys.count - 1])
    return positions.filter(rounds.keys.indices.contains).sorted().map { rounds.keys[$0] }
  }

  private static func race(_ pace: Pace, against rivals: [Rival], who activity: String, in trial: Trial) throws {
    let handles = try trial.openNew()
    let rounds = NumberedBatches(width: pace.width, valueSize: pace.valueSize, for: handles.first.capabilities)
    trial.history = ["one thread applies \(rounds.summary)", "meanwhile " + activity]
    let progress = Monitor(Progress(overlappedRounds: rivals.map { _ in [] }))
    let threads = try rivals.enumerated().map { number, rival in
      try Background {
        var latest = 0
        while let (acknowledged, wasWriting) = progress.withLock({ $0.isOver ? nil : ($0.acknowledged, $0.isWriting) })
        {
          latest = try rival(handles, rounds, max(latest, acknowledged))
          progress.withLock { progress in
            guard wasWriting || progress.acknowledged > acknowledged else { return }
            progress.overlappedRounds[number].insert(acknowledged + 1)
          }
          _ = pace.pause > 0 ? usleep(pace.pause) : sched_yield()
        }
      }
    }
    let writing = Result { try write(rounds, to: handles.first, at: pace, progress: progress, beside: threads) }
    progress.withLock { $0.isOver = true }
    _ = try threads.values()
    let hadEnoughOverlaps = try writing.get()
    if !hadEnoughOverlaps { trial.omit("the other threads seldom ran while a batch was applied") }
    let reopened = try trial.reopen(handles)
    let last = try rounds.round(in: reopened)
    try require(last == progress.withLock { $0.acknowledged }, "the store is left at batch \(last)")
    try reopened.close()
  }

  /// Applies rounds until the race is over. Returns false if it gave up because the rivals overlapped too few writes.
  private static func write(
    _ rounds: NumberedBatches, to store: WatchedStore, at pace: Pace, progress: Monitor<Progress>,
    beside rivals: [Background<Void>]
  ) throws -> Bool {
    let start = ContinuousClock.now
    var round = 0
    while true {
      round += 1
      let batch = rounds.batch(round)
      progress.withLock { $0.isWriting = true }
      try store.apply(batch, exclusively: round.isMultiple(of: 2))
      let overlaps = progress.withLock { progress in
        progress.isWriting = false
        progress.acknowledged = round
        return progress.overlappedRounds.map(\.count).min() ?? 0
      }
      let elapsed = ContinuousClock.now - start
      if overlaps >= pace.overlaps && elapsed >= pace.extraTime || rivals.contains(where: \.hasEnded) { return true }
      if round >= pace.overlaps * 20, elapsed > .seconds(1) { return false }
    }
  }
}
