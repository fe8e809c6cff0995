/// The checks that start several writes at the same moment, repeatedly, until enough of them have overlapped.
enum WriterRaces {
  private enum Contest: String, CaseIterable {
    case create = "each on the condition that one key is absent"
    case replace = "each on the condition that one key has the revision that all have read"
    case skew = "each on the condition that the keys which the others write stay as they are"
    case phantom = "each on the condition that the range into which all write is empty"
    case apart = "without conditions, and to keys of their own"
    case together = "without conditions, and to the same keys in different orders"

    /// Whether exactly one batch must be accepted. Otherwise all must.
    var hasOneWinner: Bool { self != .apart && self != .together }
  }

  private static var writerCount: Int { 3 }

  /// Conditions that always hold. Appended to the condition under test, they take time to check, which widens any race
  /// window between a writer's check and its write.
  static let padding = (0..<60).map { StoreBatch.Condition(key: "absent\($0)", revision: nil) }

  static func all(_ trial: Trial) throws {
    // The very first writes also race to create the store.
    for contest in [Contest.create, .apart, .create, .apart] { try race(contest, overlaps: 1, in: trial) }
    let isRemote = try trial.openNew().first.isRemote
    for contest in Contest.allCases where contest != .phantom || isRemote { try race(contest, overlaps: 10, in: trial) }
    try count(in: trial)
    try RapidCalls.claimKeys(in: trial)
  }

  private static func race(_ contest: Contest, overlaps: Int, in trial: Trial) throws {
    let handles = try trial.openNew()
    let stores = [handles.first, handles.second, handles.first]
    trial.history = ["three threads apply batches at once, one of them through a second handle, " + contest.rawValue]
    var expected = ExpectedContents()
    var overlapCount = 0
    for round in 0..<200 where overlapCount < overlaps {
      let batches = try stores.indices.map { try batch(for: contest, round: round, writer: $0, store: stores[$0]) }
      let lockstep = Lockstep(threadCount: writerCount)
      let writes = try stores.indices.map { writer in
        try Background {
          lockstep.arrive(at: 1)
          return try lockstep.run { try stores[writer].accepts(batches[writer]) }
        }
      }
      let outcomes = try writes.values()
      let winners = stores.indices.filter { outcomes[$0].value }
      if outcomes.contains(where: \.hadOverlap) { overlapCount += 1 }
      let wanted = contest.hasOneWinner ? 1 : writerCount
      try require(winners.count == wanted, "\(winners.count) of the batches were accepted, instead of \(wanted)")
      expected.expectAbsent(unlessWritten: batches.flatMap(\.changes).map(\.key))
      // If all batches wrote the same keys, "key0" tells which came last, and the store must hold all of that batch.
      let shared = try handles.first.read("key0")?.data
      let last = winners.filter { batches[$0].changes[0].data == shared }
      for writer in winners + last { expected.apply(batches[writer].changes) }
      for key in Set(batches.flatMap(\.changes).map(\.key)) { try expected.read(key, in: handles.second) }
    }
    if overlapCount < overlaps { trial.omit("the writers seldom ran at the same time") }
    try expected.compare(with: handles.first)
    try expected.compare(with: trial.reopen(handles))
  }

  private static func batch(for contest: Contest, round: Int, writer: Int, store: WatchedStore) throws -> StoreBatch {
    let shared = (0..<6).map { "key\($0)" }
    let keys: [String]
    var conditions: [StoreBatch.Condition] = []
    var ranges: [StoreBatch.RangeCondition] = []
    switch contest {
    case .create:
      keys = ["new\(round)"]
      conditions = [.init(key: keys[0], revision: nil)]
    case .replace:
      keys = Array(shared.prefix(2))
      conditions = [try store.unchanged(keys[0])]
    case .skew:
      keys = ["own\(writer)"]
      conditions = try (0..<writerCount).filter { $0 != writer }.map { try store.unchanged("own\($0)") }
    case .phantom:
      keys = ["range:\(round):\(writer)"]
      ranges = [.init(KeyScan(prefix: "range:\(round):"), count: 0)]
    case .apart: keys = ["own\(writer)"]
    case .together: keys = writer == 1 ? shared.reversed() : shared
    }
    let value = Data(text: "round \(round), writer \(writer)")
    var batch = StoreBatch(
      changes: keys.map { .init(key: $0, data: value) }, conditions: conditions.isEmpty ? [] : conditions + padding)
    batch.ranges = ranges
    return batch
  }

  /// Has four threads increment one counter. Writers that never pause interleave at other points than writers that
  /// start together.
  private static func count(in trial: Trial) throws {
    let handles = try trial.openNew()
    trial.history = ["four threads count up: each reads a key, and adds 1 on the condition that it is unchanged"]
    let end = ContinuousClock.now + .milliseconds(200)
    let counters = try [handles.first, handles.second, handles.first, handles.second].map { store in
      try Background { try (0..<1000).count { try ($0 < 10 || .now < end) && store.increment("counter") } }
    }
    let sum = try counters.values().reduce(0, +)
    let total = try trial.reopen(handles).number(forKey: "counter").number
    try require(total == sum, "\(sum) additions were accepted, and the sum is \(total)")
  }
}

extension ArchiveStore {
  /// Reads a counter that is stored as decimal text. An absent key counts as 0.
  func number(forKey key: String) throws -> (number: Int, revision: Revision?) {
    guard let found = try read(key) else { return (0, nil) }
    guard let number = Int32(String(decoding: found.data, as: UTF8.self)) else {
      throw BrokenPromise("\(key.quoted) holds \(Optional(found.data).summary), which nobody has written")
    }
    return (Int(number), found.revision)
  }

  /// Tries once to add 1 to a counter. Returns false if another writer changed it between the read and the write.
  func increment(_ key: String, padding: [StoreBatch.Condition] = []) throws -> Bool {
    let (number, revision) = try number(forKey: key)
    return try accepts(
      StoreBatch([key: Data(text: "\(number + 1)")], if: [.init(key: key, revision: revision)] + padding))
  }
}
