import StoreWorkload

/// The checks in which a helper program uses the same store.
enum ProcessChecks {
  /// Returns the batches of a random history. The suite and the helper each generate the same ones from the seed.
  static func history(for capabilities: StoreCapabilities, seed: UInt64) -> [StoreBatch] {
    HistoryChecks.randomSteps(40, for: capabilities, seed: seed).compactMap {
      guard case .write(let write) = $0 else { return nil }
      return StoreBatch(changes: write.changes)
    }
  }

  static func sharing(_ trial: Trial) throws {
    try trial.needHelper()
    let handles = try trial.openNew()
    var expected = ExpectedContents()
    trial.note("write and read a store, and keep it open")
    try handles.first.set("a", Data([1]))
    expected.apply([.init(key: "a", data: Data([1]))])
    try expected.compare(with: handles.first)
    let batches = history(for: handles.first.capabilities, seed: trial.seed)
    trial.note("another process applies \(batches.count) batches, and ends without closing the store")
    try Helper(.playHistory, at: handles.site, in: trial).waitUntilDone()
    for batch in batches { expected.apply(batch.changes) }
    try expected.compare(with: handles.first)
    try expected.compare(with: trial.reopen(handles))
  }

  static func exclusion(_ trial: Trial) throws {
    try trial.needHelper()
    try checkCounter(in: trial)
    try checkReadersSeeWholeBatches(in: trial)
    let capabilities = try trial.capabilities()
    if capabilities.contains(.exclusiveWrites) { try checkExclusiveWrite(in: trial) }
    if capabilities.contains([.snapshots, .exclusiveWrites]) { try checkTransactions(in: trial) }
  }

  static func hints(_ trial: Trial) throws {
    try trial.needHelper()
    let handles = try trial.openNew(needing: .hints)
    trial.note("subscribe to hints on a store that was never written")
    let listener = try HintListener(handles.first, in: trial)
    let rounds = NumberedBatches(width: 40, for: handles.first.capabilities)
    for round in 1...2 {
      try listener.waitForQuiet()
      trial.note("another process applies a batch")
      let helper = try Helper(.write(rounds, first: round, last: round), at: handles.site, in: trial)
      try listener.follow(
        { try helper.waitUntilDone() },
        untilVisible: { try handles.first.read(rounds.lastKey)?.data == rounds.value(round) })
    }
  }

  static func kills(_ trial: Trial) throws {
    try trial.needHelper()
    let capabilities = try trial.capabilities()
    var random = SeededGenerator(seed: trial.seed)
    // Several kills hit one store, so that one recovery builds on another.
    for killCount in stride(from: trial.killCount, to: 0, by: -6).map({ min($0, 6) }) {
      let site = try trial.newSite()
      var kept: [(rounds: NumberedBatches, round: Int)] = []
      for number in 0..<killCount {
        let rounds = NumberedBatches(width: 3, valueSize: 9000, prefix: "kill\(number)-", for: capabilities)
        let delay = UInt32(random.below(15_000))
        let round = try killWriter(
          of: rounds, at: site, after: delay, besideOpenStore: number.isMultiple(of: 2), in: trial)
        kept.append((rounds, round))
      }
      trial.note("open the store again")
      let store = try trial.open(site)
      for (rounds, round) in kept {
        try require(rounds.round(in: store) >= round, "a later recovery has undone batch \(round)")
      }
      try store.close()
    }
    guard capabilities.contains(.exclusiveWrites) else { return }
    let handles = try trial.openNew()
    try handles.first.set("key", Data([1]))
    trial.history = ["kill another process inside applyExclusively", "write"]
    let holder = try Helper(.holdExclusiveWrite, at: handles.site, in: trial)
    _ = try holder.next()
    try holder.kill()
    try require(
      handles.first.accepts(StoreBatch(["key": nil], if: [handles.first.unchanged("key")])), "the write was refused")
  }

  /// Kills a helper while it writes, checks that the store recovers, and returns the round that the store is left with.
  private static func killWriter(
    of rounds: NumberedBatches, at site: Site, after microseconds: UInt32, besideOpenStore: Bool, in trial: Trial
  ) throws -> Int {
    trial.history = ["another process applies \(rounds.summary)"]
    let helper = try Helper(.write(rounds, first: 1, last: 10_000_000), at: site, in: trial)
    _ = try helper.next()
    let survivor = besideOpenStore ? try trial.open(site) : nil
    _ = try survivor?.read(rounds.lastKey)
    usleep(microseconds)
    let acknowledged = try helper.kill() ?? 1
    trial.note("kill it, after batch \(acknowledged) has returned")
    // Read before writing, since a write may complete the killed writer's work and hide what readers would have seen.
    trial.note(besideOpenStore ? "read through a handle that was open" : "open the store with readonly=true, and read")
    let reader = try survivor ?? trial.open(site, options: ["readonly": "true"])
    let seen = try settledRound(of: rounds, in: reader)
    try require(seen >= acknowledged, "the store holds batch \(seen)")
    if survivor == nil { try reader.close() }
    trial.note(besideOpenStore ? "write and read through that handle" : "open the store, write and read")
    let store = try survivor ?? trial.open(site)
    // A server may still be applying the killed client's last batch. A write to one of that batch's keys waits for it,
    // and may then be refused, so try twice.
    var isWritten = false
    for _ in 0..<2 where !isWritten {
      let found = try store.read(rounds.lastKey)
      let changes = [rounds.lastKey, rounds.prefix + "after"].map { StoreBatch.Change(key: $0, data: found?.data) }
      isWritten = try store.accepts(
        StoreBatch(changes: changes, conditions: [.init(key: rounds.lastKey, revision: found?.revision)]))
    }
    try require(isWritten, "the store refuses a write")
    let round = try settledRound(of: rounds, in: store)
    try require(round >= seen && round <= acknowledged + 1, "the store holds batch \(round)")
    try store.close()
    let reopened = try trial.open(site)
    trial.note("open it again")
    try require(rounds.round(in: reopened) >= round && reopened.contains(rounds.prefix + "after"), "a write is lost")
    try reopened.close()
    return round
  }

  /// Returns the store's round, with one retry: the killed client's last batch can arrive between two reads, but only
  /// once.
  private static func settledRound(of rounds: NumberedBatches, in store: WatchedStore) throws -> Int {
    do {
      return try rounds.round(in: store)
    } catch is BrokenPromise {
      return try rounds.round(in: store)
    }
  }

  /// Stops a busy helper at random moments, which are mostly inside its calls, and starts `work` during each stop.
  ///
  /// Returns the sum of the results of `work`.
  private static func interrupt(
    _ helper: Helper, times: Int, in trial: Trial, with work: @escaping @Sendable () throws -> Int
  )
    throws -> Int
  {
    var random = SeededGenerator(seed: trial.seed)
    var sum = 0
    for _ in 0..<times {
      usleep(UInt32(random.below(3000)))
      helper.pause()
      let rival = try Background(work)
      _ = rival.ends(within: .milliseconds(15))
      helper.resume()
      sum += try rival.value()
    }
    return sum
  }

  private static func checkCounter(in trial: Trial) throws {
    let handles = try trial.openNew()
    trial.history = [
      "another process counts up: it reads a key, and adds 1 on the condition that it is unchanged",
      "stop it at random moments, and meanwhile do the same",
    ]
    let helper = try Helper(.count, at: handles.site, in: trial)
    _ = try helper.next()
    let own = try interrupt(helper, times: 24, in: trial) { try handles.first.increment("counter") ? 1 : 0 }
    helper.release()
    guard case .acknowledged(let others) = try helper.next() else { throw BrokenPromise("the helper has not counted") }
    let total = try trial.reopen(handles).number(forKey: "counter").number
    try require(total == own + others, "\(own + others) additions were accepted, and the sum is \(total)")
  }

  private static func checkReadersSeeWholeBatches(in trial: Trial) throws {
    let handles = try trial.openNew()
    let rounds = NumberedBatches(width: 48, for: handles.first.capabilities)
    trial.history = ["another process applies \(rounds.summary)", "stop it at random moments, and meanwhile read"]
    let helper = try Helper(.write(rounds, first: 1, last: 10_000_000), at: handles.site, in: trial)
    _ = try helper.next()
    _ = try interrupt(helper, times: 10, in: trial) { try ReaderRaces.look(at: handles.first, for: rounds, after: 1) }
    try helper.kill()
  }

  private static func checkExclusiveWrite(in trial: Trial) throws {
    let handles = try trial.openNew()
    try handles.first.set("key", Data([1]))
    let unchanged = try handles.first.unchanged("key")
    trial.history = [
      "another process calls applyExclusively, with a closure that waits and then sets \"key\"",
      "meanwhile, apply on the condition that \"key\" stays as it was",
    ]
    let holder = try Helper(.holdExclusiveWrite, at: handles.site, in: trial)
    _ = try holder.next()
    let rival = try Background { try handles.first.accepts(StoreBatch(["other": Data()], if: [unchanged])) }
    try require(!rival.ends(within: SnapshotChecks.grace), "the write ended while the closure was still running")
    holder.release()
    // A store may run the closure again, and let the rival in between the two runs.
    var hasStartedOver = false
    while case .ready = try holder.next() { hasStartedOver = true }
    try require(!rival.value() || hasStartedOver, "the write waited, but then went by the earlier state")
    try require(handles.first.read("key")?.data == Data(text: "helper"), "the exclusive write was lost")
  }

  private static func checkTransactions(in trial: Trial) throws {
    let handles = try trial.openNew()
    trial.history = ["two other processes run random transactions that read, list and write"]
    try TransactionHistory.prepare(handles.first.archives())
    let helpers = try (1...2).map { try Helper(.runTransactions(client: $0), at: handles.site, in: trial) }
    for helper in helpers { _ = try helper.next() }
    for helper in helpers { helper.release() }
    let entries = try helpers.flatMap { helper -> [TransactionHistory.Entry] in
      guard case .transactions(let entries) = try helper.next() else { return [] }
      return entries
    }
    try TransactionHistory.check(entries, against: trial.reopen(handles).archives())
  }
}
