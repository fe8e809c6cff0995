// What can be checked without the app's code: that the reserved records agree with each other and with the values.
extension Survey {
  mutating func checkRecords(of values: [StoredEntry]) throws {
    if catalog.hasDeadlines { try tolerate { try $0.checkDeadlines(of: values.map(\.key)) } }
    for index in catalog.indexes {
      let own = values.filter { $0.key.utf8.starts(with: index.definition.prefix.utf8) }
      if !own.isEmpty { try tolerate { try $0.checkReceipts(of: own, in: index) } }
    }
  }

  /// A value whose deadline damage has moved into the past is in no listing, so only its records can show that.
  mutating func checkPassedDeadlines() throws {
    guard catalog.hasDeadlines else { return }
    let now = records.now
    let prefixLength = Deadline.byKey.prefix.utf8.count
    try forEachGroup(in: Deadline.byKey.all) { survey, deadlines in
      let passed = deadlines.filter { $0.value.data.number() ?? .max <= now }
      try survey.tolerate { try $0.checkDeadlines(of: passed.map { $0.key.droppingBytes(prefixLength) }) }
    }
  }

  /// Finds entries that no receipt accounts for.
  mutating func checkEntries(of index: StoredIndex) throws {
    try forEachGroup(in: index.entries.all) { survey, records in
      let entries = records.compactMap { record in
        StoredIndex.Entry(record.value.data).flatMap { index.recordKey(of: $0) == record.key ? $0 : nil }
      }
      if entries.count < records.count { survey.report("has a damaged entry", in: index) }
      try survey.tolerate { survey in
        for (entry, receipt) in zip(entries, try survey.receipts(of: entries.map(\.key), in: index))
        where receipt?.values.contains(entry.value) != true {
          survey.report("has an entry too many", in: index, key: entry.key)
        }
      }
    }
  }

  func receipts(of keys: [String], in index: StoredIndex) throws -> [StoredIndex.Receipt?] {
    try state.read(keys.map { index.receipts[$0] }).map { $0.flatMap { StoredIndex.Receipt($0.data) } }
  }

  private mutating func checkDeadlines(of keys: [String]) throws {
    let timed = try zip(keys, state.deadlines(of: keys)).compactMap { key, time in
      time.map { (key, Deadline.byTime[$0, key]) }
    }
    for ((key, _), record) in zip(timed, try state.read(timed.map(\.1))) where record == nil {
      damaged.append(
        ArchiveError(.corrupt, "the value's deadline is not scheduled", remedy: "Save the key again.", key: key))
    }
  }

  private mutating func checkReceipts(of values: [StoredEntry], in index: StoredIndex) throws {
    let unreached = index.isBuilt ? nil : try index.unreached(in: state)
    let waiting = try state.read(values.map { index.waiting[$0.key] })
    var expected: [StoredIndex.Entry] = []
    for ((key, value), (receipt, waits)) in zip(values, zip(try receipts(of: values.map(\.key), in: index), waiting))
    where waits == nil && unreached?.contains(key) != true {
      if let receipt, receipt.fingerprint == StoredIndex.Receipt.fingerprint(of: value.data) {
        expected += receipt.values.map { .init(value: $0, key: key) }
      } else {
        report("does not know this value, which another program has written", in: index, key: key)
      }
    }
    for (entry, record) in zip(expected, try state.read(expected.map(index.recordKey)))
    where record?.data != entry.record {
      report("lacks an entry", in: index, key: entry.key)
    }
  }

  private mutating func tolerate(_ check: (inout Survey) throws -> Void) throws {
    do {
      try check(&self)
    } catch let error as ArchiveError where error.isAboutValue {
      damaged.append(error)
    }
  }

  private mutating func report(_ problem: String, in index: StoredIndex, key: String? = nil) {
    damaged.append(
      ArchiveError(.corrupt, "\(index.definition.title) \(problem)", remedy: "Build the index afresh.", key: key))
  }
}

extension StoreSnapshot {
  func deadlines(of keys: [String]) throws -> [Int64?] {
    try zip(keys, read(keys.map { Deadline.byKey[$0] })).map { try Deadline.time(in: $1, forKey: $0) }
  }
}
