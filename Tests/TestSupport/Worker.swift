/// Starts `StoreWorker`, and checks what it left in a store.
package enum Worker {
  package static func start(_ job: String, _ url: String, _ number: Int = 0, environment: [String: String] = [:]) throws
    -> Child
  {
    try Child([Child.product("StoreWorker"), job, url, "\(number)"], environment: environment)
  }

  package static let byRemainder = ArchiveIndex<Int, Int>("remainder") { $0 % 7 }

  /// Moves an amount between two of five indexed accounts, which sum to zero, and notes the round.
  package static func transfer(_ round: Int, in archives: Archives) throws {
    let accounts = archives.collection("numbers", of: Int.self).indexed(by: byRemainder)
    try archives.transaction { transaction in
      try transaction.update(forKey: "\(round % 5)", in: accounts) { ($0 ?? 0) - round }
      try transaction.update(forKey: "\(round % 3)", in: accounts) { ($0 ?? 0) + round }
      try transaction.save(round, forKey: "round", expiresIn: .seconds(3600))
    }
  }

  /// Throws unless a store holds one state of such transfers, with its index and its deadline.
  package static func checkRestored(_ archives: Archives) throws {
    let statistics = try archives.statistics { _ in }
    let sum = try archives.entries(Int.self, prefix: "numbers:").reduce(0) { $0 + $1.value }
    guard sum == 0, statistics.deadlines == 1, statistics.indexes.map(\.entries) == [statistics.keys - 1],
      try archives.verify().damaged.isEmpty
    else { throw Child.Failure(description: "not one whole state: \(statistics)") }
  }

  /// Kills writers of transactions. Throws if one is torn or lost, or if the index is not whole.
  package static func killTransactions(_ count: Int, url: String, afterKill: () throws -> Void = {}) throws {
    var random = SeededGenerator(seed: 4)
    var next = 1
    for _ in 0..<count {
      let writer = try start("transfer-forever", url, next)
      try writer.waitForOutput()
      usleep(UInt32(random.below(20_000)))
      let outcome = try writer.kill()
      try afterKill()
      let archives = try Archives(url: url)
      let (round, sum) = try archives.snapshot {
        try (
          $0.load(Int.self, forKey: "round") ?? 0, $0.entries(Int.self, prefix: "numbers:").reduce(0) { $0 + $1.value }
        )
      }
      guard sum == 0, round >= outcome.lines.last.flatMap({ Int($0) }) ?? .max, try archives.verify().damaged.isEmpty
      else {
        throw Child.Failure(description: "a transaction was torn or lost: \(outcome)")
      }
      next = round + 1
    }
  }

  /// The counter after 4 processes have added 500 each.
  package static func countInFourProcesses(_ url: String) throws -> Int? {
    for worker in try (0..<4).map({ _ in try start("count", url, 500) }) { try worker.succeed() }
    return try Archives(url: url).load(Int.self, forKey: "counter")
  }

  /// The round of a value. Throws if it is torn.
  package static func round(of key: String, in archives: Archives) throws -> Int? {
    guard let value = try archives.load([String].self, forKey: key) else { return nil }
    guard let round = Int(value[0]), value[1] == String(repeating: "\(round % 10)", count: 9000) else {
      throw Child.Failure(description: "\(key) is torn")
    }
    return round
  }

  /// The round of the last batch. Throws if only part of it is there.
  package static func batchRound(in archives: Archives) throws -> Int? {
    let rounds = try ["a", "b/hashed", "c"].map { try round(of: $0, in: archives) }
    let markers = try archives.keys(prefix: "only-")
    guard Set(rounds).count == 1, markers == rounds[0].map({ ["only-\($0)"] }) ?? [] else {
      throw Child.Failure(description: "half a batch: \(rounds) \(markers)")
    }
    return rounds[0]
  }
}
