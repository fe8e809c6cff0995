import StoreSupport

/// Has readers look for part of a batch. Long batches give them time, and the race goes on until they have met several.
enum ReaderRaces {
  /// Which batch is being applied, and during which of them each reader has read.
  private struct Progress {
    var runningRound: Int?
    var acknowledged = 0
    var metRounds: [Set<Int>] = [[], []]
    var isOver = false
  }

  static func all(_ trial: Trial) throws {
    try race(width: 48, meetings: 6, swapsHandles: false, in: trial)
    try race(width: 48, meetings: 6, swapsHandles: true, in: trial)
    // A backend may cut a long batch into pieces. Here too, a short gap between two of its steps gets long enough to hit.
    try race(width: 1100, meetings: 2, swapsHandles: false, in: trial)
  }

  /// Looks at a store in each way that must show one state. Returns the round that was seen last.
  static func look(at store: WatchedStore, for rounds: Rounds, after earlier: Int) throws -> Int {
    let listed = try rounds.round(listedBy: { try store.keys(in: KeyRange(prefix: $0)) })
    try require(listed >= earlier, "a listing is from batch \(listed), after batch \(earlier) was seen")
    let latest = try readKeyByKey(in: store, for: rounds, after: listed)
    guard store.capabilities.contains(.snapshots) else { return latest }
    let keys = sample(of: rounds)
    func checkIsOneRound(_ values: [StoredValue?], from method: String) throws {
      let found = Set(try zip(values, keys).map(rounds.round)).sorted()
      try require(found.count == 1, "\(method) gave values of the batches \(found)", methods: method)
    }
    _ = try unlessConflict {
      try checkIsOneRound(store.read(keys), from: "read of several keys")
      try store.withSnapshot { try checkIsOneRound(keys.map($0.read), from: "withSnapshot") }
    }
    return latest
  }

  /// The batches only count up, so a key that is read later can never be behind.
  private static func readKeyByKey(in store: WatchedStore, for rounds: Rounds, after earlier: Int) throws -> Int {
    var latest = earlier
    for key in sample(of: rounds) {
      let round = try rounds.round(of: store.read(key), forKey: key)
      try require(round >= latest, "\(key.quoted) is from batch \(round), after batch \(latest) was seen")
      latest = round
    }
    return latest
  }

  private static func sample(of rounds: Rounds) -> [String] {
    [0, 1, 2, rounds.keys.count / 2, rounds.keys.count - 1].map { rounds.keys[$0] }
  }

  private static func race(width: Int, meetings: Int, swapsHandles: Bool, in trial: Trial) throws {
    let handles = try trial.openNew()
    let rounds = Rounds(width: width, for: handles.first.capabilities)
    trial.history = ["one thread applies \(rounds.summary)", "meanwhile two threads read, one through each handle"]
    let progress = Monitor(Progress())
    let stores = swapsHandles ? [handles.second, handles.first] : [handles.first, handles.second]
    let readers = try stores.indices.map { number in
      try Background { try read(stores[number], for: rounds, asReader: number, progress: progress) }
    }
    let writing = Result {
      try write(rounds, to: handles.first, progress: progress) {
        readers.contains(where: \.hasEnded) || $0.metRounds.allSatisfy { $0.count >= meetings }
      }
    }
    progress.withLock { $0.isOver = true }
    _ = try readers.values()
    if try !writing.get() { trial.omit("the readers seldom ran while a batch was applied") }
    let last = try rounds.round(in: trial.reopen(handles))
    try require(last == progress.withLock { $0.acknowledged }, "the store is left at batch \(last)")
  }

  /// False if it has given up.
  private static func write(
    _ rounds: Rounds, to store: WatchedStore, progress: Monitor<Progress>, until isDone: (Progress) -> Bool
  ) throws -> Bool {
    for round in 1...500 {
      let batch = rounds.batch(round)
      progress.withLock { $0.runningRound = round }
      try store.apply(batch, exclusively: round.isMultiple(of: 2))
      let current = progress.withLock { progress in
        progress.runningRound = nil
        progress.acknowledged = round
        return progress
      }
      if isDone(current) { return true }
    }
    return false
  }

  /// The first reader makes only the quickest reads, so that it hits the shortest gaps.
  private static func read(_ store: WatchedStore, for rounds: Rounds, asReader number: Int, progress: Monitor<Progress>)
    throws
  {
    var latest = 0
    while case let before = progress.withLock({ $0 }), !before.isOver {
      latest = max(latest, before.acknowledged)
      latest =
        try number == 0
        ? readKeyByKey(in: store, for: rounds, after: latest) : look(at: store, for: rounds, after: latest)
      if let round = before.runningRound { progress.withLock { _ = $0.metRounds[number].insert(round) } }
      // A thread that has slept gets a core sooner, and the writer gets the store's lock meanwhile.
      usleep(30)
    }
  }
}
