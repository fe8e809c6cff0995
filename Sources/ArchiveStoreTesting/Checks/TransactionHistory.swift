import StoreWorkload

/// Runs transactions that are prone to lost updates, write skew and phantoms, and then looks for a serial order that
/// explains what they read.
package enum TransactionHistory {
  /// What one committed transaction of a random workload read and wrote.
  ///
  /// No key ever has the same value twice, so each read identifies the write that it saw. Keys under `r:` are
  /// overwritten, keys under `new` are inserted once, and keys under `old:` exist at the start and are removed once.
  package struct Entry: Codable, Sendable {
    fileprivate var reads: [String: Int?] = [:]
    fileprivate var listings: [String: [String]] = [:]
    fileprivate var writes: [String: Int?] = [:]
  }

  private static let initial = Dictionary(uniqueKeysWithValues: (10..<40).map { ("old:\($0)", 0) })

  package static func prepare(_ archives: Archives) throws {
    try archives.batch { for (key, value) in initial { try $0.save(value, forKey: key) } }
  }

  /// Runs `count` random transactions, and returns what each read and wrote.
  ///
  /// Each client needs a number of its own, from 1. If `validatesRanges` is false, keys are listed outside the
  /// transaction, so the commit does not check the listings. `around` is called to run each transaction, and can time
  /// it.
  package static func run(
    _ count: Int, client: Int, seed: UInt64, on archives: Archives, validatesRanges: Bool = true,
    around: (() throws -> Entry) throws -> Entry = { try $0() }
  )
    throws -> [Entry]
  {
    var random = SeededGenerator(seed: seed &* 1000 &+ UInt64(client))
    return try (0..<count).map { step in
      let id = client * 1_000_000 + step
      let kind = random.below(5)
      let first = "r:\(random.below(4))"
      let second = "r:\(random.below(4))"
      let group = "new\(random.below(2)):"
      func perform(in transaction: ArchiveTransaction) throws -> Entry {
        var entry = Entry()
        func read(_ key: String) throws { entry.reads[key] = .some(try transaction.load(Int.self, forKey: key)) }
        func list(_ prefix: String) throws {
          entry.listings[prefix] =
            try validatesRanges ? transaction.keys(prefix: prefix) : archives.keys(prefix: prefix)
        }
        switch kind {
        case 0, 1:
          for key in [first, second] { try read(key) }
          entry.writes[first] = id
        case 2:
          try list(group)
          entry.writes["\(group)\(id)"] = id
        case 3:
          for prefix in ["old:", group] { try list(prefix) }
          let old = entry.listings["old:"] ?? []
          if !old.isEmpty, case let key = old[id % old.count], try transaction.contains(key: key) {
            entry.writes[key] = .some(nil)
          }
        default:
          for key in [first, second] { try read(key) }
          try list(group)
        }
        // Give other transactions time to commit between these reads and this commit.
        usleep(300)
        for (key, value) in entry.writes {
          try value.map { try transaction.save($0, forKey: key) } ?? transaction.remove(forKey: key)
        }
        return entry
      }
      return try around { try archives.transaction(perform) }
    }
  }

  /// Throws unless replaying the entries one at a time, in some order, gives their reads and the store's last state.
  package static func check(_ entries: [Entry], against archives: Archives) throws {
    var model = initial
    var pending = entries
    func observes(_ entry: Entry, _ state: [String: Int]) -> Bool {
      entry.reads.allSatisfy { state[$0] == $1 }
        && entry.listings.allSatisfy { prefix, keys in state.keys.filter { $0.hasPrefix(prefix) }.sorted() == keys }
    }
    // An overwritten value never comes back. So an entry can be next in the order unless it changes something that a
    // pending entry has read or listed in its current state.
    func spoils(_ entry: Entry, _ other: Entry) -> Bool {
      entry.writes.keys.contains { key in
        other.reads[key] == .some(model[key])
          || other.listings.contains { key.hasPrefix($0) && $1.contains(key) == (model[key] != nil) }
      }
    }
    while !pending.isEmpty {
      let next = pending.indices.first { index in
        observes(pending[index], model)
          && !pending.indices.contains { $0 != index && spoils(pending[index], pending[$0]) }
      }
      guard let next else {
        throw BrokenPromise("no serial order explains \(pending.count) of \(entries.count) transactions")
      }
      for (key, value) in pending.remove(at: next).writes { model[key] = value }
    }
    let stored = try archives.entries(Int.self)
    try require(
      stored.count == model.count && stored.allSatisfy { model[$0.key] == $0.value },
      "the store does not hold what the transactions wrote")
  }
}
