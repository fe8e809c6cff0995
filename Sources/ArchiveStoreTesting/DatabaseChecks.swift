import StoreSupport

extension StoreConformance {
  static func checkHistories(_ stores: [any ArchiveStore], seed: UInt64) throws {
    let entries = Monitor<[HistoryEntry]>([])
    try History.prepare(Archives(store: stores[0]))
    try inThreads(4) { thread in
      let own = try History.run(15, client: thread + 1, seed: seed, on: Archives(store: stores[thread % stores.count]))
      entries.withLock { $0 += own }
    }
    try History.check(entries.withLock { $0 }, against: Archives(store: stores[0]))
  }

  /// Writes with and without the index and deadlines, and compares each answer with a model and with a full scan.
  static func checkIndexesAndDeadlines(_ store: any ArchiveStore, seed: UInt64) throws {
    var random = SeededGenerator(seed: seed)
    let (archives, time) = (Archives(store: store), Monitor(0))
    archives.setClock { Date(timeIntervalSince1970: 1e9 + Double(time.withLock { $0 })) }
    let index = ArchiveIndex<[Int], Int>("members", values: \.self)
    let plain = archives.collection("sets", of: [Int].self)
    let indexed = plain.indexed(by: index)
    var model: [String: (value: [Int], deadline: Int)] = [:]
    for step in 0..<50 {
      time.withLock { $0 = step }
      let (key, value, lifetime) = (
        "\(random.below(9))", (0..<random.below(3)).map { _ in random.below(9) - 4 }, random.pick([nil, 2, 9])
      )
      let writer = step < 8 || random.below(4) == 0 ? plain : indexed
      model[key] = random.below(6) == 0 ? nil : (value, lifetime.map { step + $0 } ?? .max)
      try model[key] == nil
        ? writer.remove(forKey: key) : writer.save(value, forKey: key, expiresIn: lifetime.map { .seconds($0) })
      guard step >= 8 else { continue }
      let living = model.filter { $0.value.deadline > step }.mapValues(\.value).sorted { $0.key < $1.key }
      let (range, place) = (random.below(5) - 4..<random.below(5), "at step \(step) with seed \(seed)")
      // A record appears once, at the first of its values that is in the range.
      let expected = range.flatMap { number in
        living.filter { $0.value.filter(range.contains).min() == number }.map(\.key)
      }
      try require(
        plain.entries().elementsEqual(living) { $0.key == $1.key && $0.value == $1.value }, "a scan is wrong \(place)")
      try require(indexed.entries(where: index, in: range).map(\.key) == expected, "an index answer is wrong \(place)")
    }
    try require(archives.verify().damaged.isEmpty, "the index does not pass verify")
  }
}
