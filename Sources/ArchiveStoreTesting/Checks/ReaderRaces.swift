import StoreSupport

/// Races one writer of ``NumberedBatches`` against threads that read, compact or open the store.
///
/// A gap between two steps of a backend either grows with the batch, or comes once for each. So there are races with long
/// batches, and races with very many short ones. Each goes on until every rival has run during enough writes.
enum ReaderRaces {
  /// Does its work once. It gets the last round that it has seen or that has returned, and gives the last that it sees.
  private typealias Rival = @Sendable (_ handles: Trial.Handles, _ rounds: NumberedBatches, _ latest: Int) throws -> Int

  private struct Progress {
    var isWriting = false
    var acknowledged = 0
    /// For each rival, the rounds that its work has overlapped.
    var metRounds: [Set<Int>]
    var isOver = false
  }

  private struct Pace {
    let width: Int
    var valueSize = 8
    /// How many writes each rival has to meet in any case.
    let meetings: Int
    /// How long a store that is quick enough goes on after that.
    var extraTime = Duration.zero
    /// In microseconds. A rival that has slept gets a core sooner, and the writer gets the store's lock meanwhile.
    var pause: UInt32 = 30

    static let sprint = Pace(width: 2, meetings: 10, extraTime: .milliseconds(80), pause: 0)
  }

  static func atomicBatches(_ trial: Trial) throws {
    let quickly: Rival = { try readKeyByKey(in: $0.first, for: $1, after: $2) }
    let quicklyBeside: Rival = { try readKeyByKey(in: $0.second, for: $1, after: $2) }
    let thoroughly: Rival = { try look(at: $0.first, for: $1, after: $2) }
    let thoroughlyBeside: Rival = { try look(at: $0.second, for: $1, after: $2) }
    let activity = "two threads read, one through each handle"
    try race(Pace(width: 48, meetings: 6), against: [quickly, thoroughlyBeside], who: activity, in: trial)
    try race(Pace(width: 48, meetings: 6), against: [quicklyBeside, thoroughly], who: activity, in: trial)
    // A backend may cut a batch of this length into pieces.
    let long = Pace(width: 1100, valueSize: 2000, meetings: 3, extraTime: .milliseconds(200), pause: 0)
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
    try race(Pace(width: 2, valueSize: 200_000, meetings: 8, pause: 0), against: [opening], who: activity, in: trial)
    for _ in 0..<8 {
      try race(Pace(width: 2, valueSize: 200_000, meetings: 1, pause: 0), against: [opening], who: activity, in: trial)
    }
  }

  static func compactionBesideWriters(_ trial: Trial) throws {
    _ = try trial.openNew(needing: .compaction)
    let compacting: Rival = { handles, _, latest in
      _ = try tolerating(.conflict, in: handles.second.compact)
      return latest
    }
    let reading: Rival = { try readKeyByKey(in: $0.first, for: $1, after: $2) }
    let pace = Pace(width: 8, valueSize: 9000, meetings: 12, extraTime: .milliseconds(100))
    try race(
      pace, against: [compacting, reading], who: "one thread compacts through a second handle, and one reads", in: trial
    )
  }

  /// Looks at a store in each way that must show one state. Returns the round that was seen last.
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

  /// The batches only count up, so a key that is read later can never be behind.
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

  /// The first three include both kinds of reserved record.
  private static func sample(of rounds: NumberedBatches) -> [String] {
    let positions = Set([0, 1, 2, rounds.keys.count / 2, rounds.keys.count - 1])
    return positions.filter(rounds.keys.indices.contains).sorted().map { rounds.keys[$0] }
  }

  private static func race(_ pace: Pace, against rivals: [Rival], who activity: String, in trial: Trial) throws {
    let handles = try trial.openNew()
    let rounds = NumberedBatches(width: pace.width, valueSize: pace.valueSize, for: handles.first.capabilities)
    trial.history = ["one thread applies \(rounds.summary)", "meanwhile " + activity]
    let progress = Monitor(Progress(metRounds: rivals.map { _ in [] }))
    let threads = try rivals.enumerated().map { number, rival in
      try Background {
        var latest = 0
        while let (acknowledged, wasWriting) = progress.withLock({ $0.isOver ? nil : ($0.acknowledged, $0.isWriting) })
        {
          latest = try rival(handles, rounds, max(latest, acknowledged))
          progress.withLock { progress in
            guard wasWriting || progress.acknowledged > acknowledged else { return }
            progress.metRounds[number].insert(acknowledged + 1)
          }
          _ = pace.pause > 0 ? usleep(pace.pause) : sched_yield()
        }
      }
    }
    let writing = Result { try write(rounds, to: handles.first, at: pace, progress: progress, beside: threads) }
    progress.withLock { $0.isOver = true }
    _ = try threads.values()
    if try !writing.get() { trial.omit("the other threads seldom ran while a batch was applied") }
    let reopened = try trial.reopen(handles)
    let last = try rounds.round(in: reopened)
    try require(last == progress.withLock { $0.acknowledged }, "the store is left at batch \(last)")
    try reopened.close()
  }

  /// False if it has given up waiting for the rivals.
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
      let meetings = progress.withLock { progress in
        progress.isWriting = false
        progress.acknowledged = round
        return progress.metRounds.map(\.count).min() ?? 0
      }
      let elapsed = ContinuousClock.now - start
      if meetings >= pace.meetings && elapsed >= pace.extraTime || rivals.contains(where: \.hasEnded) { return true }
      if round >= pace.meetings * 20, elapsed > .seconds(1) { return false }
    }
  }
}
