// What can be done without the app's code: check that an index's records agree with each other and with the values, and
// carry them over to a copy.
extension IndexMaintainer {
  func verify(in inspection: Inspection) throws {
    for index in inspection.catalog.indexes {
      let waiting = try index.waitingKeys(in: inspection.state)
      try verifyValues(in: index, except: Set(waiting.map(\.key)), inspection: inspection)
      try verifyEntries(of: index, inspection: inspection)
      inspection.damaged += try index.duplicates(in: inspection.state)
      let undecodable = waiting.filter { $0.wait == .undecodable && !inspection.hasRejected($0.key) }.map(\.key)
      let hidden = try inspection.engine.hidden(among: undecodable, in: inspection.state)
      for key in undecodable where !hidden.contains(key) {
        let problem = "\(index.definition.title) leaves out this value, which the app could not decode"
        inspection.damaged.append(ArchiveError(.corrupt, problem, remedy: "Save or remove the key.", key: key))
      }
    }
  }

  func beginCopy(from source: Inspection, to destination: Engine?) throws {
    for index in source.catalog.indexes where !index.definition.isStandIn { try destination?.define(index.definition) }
  }

  func annotate(_ copies: inout [Change], of entries: [StoredEntry], from source: Inspection) throws {
    for index in source.catalog.indexes {
      let positions = entries.indices.filter { index.definition.covers(entries[$0].key) }
      let receipts = try index.receipts(of: positions.map { entries[$0].key }, in: source.state)
      // Duplicates that the source has from before its index may be copied, and no new ones may arise.
      let sharers = try positions.isEmpty ? [:] : index.sharers(in: source.state).mapValues(Set.init)
      for (position, receipt) in zip(positions, receipts) {
        let values = receipt?.isFor(entries[position].value.data) == true ? receipt?.values : nil
        copies[position].notes.append(IndexValues(copying: values, sharers: sharers, in: index.definition))
      }
    }
  }

  /// Finds values that the index does not know, or for which it lacks entries.
  private func verifyValues(in index: StoredIndex, except waiting: Set<String>, inspection: Inspection) throws {
    let unreached = try index.unreached(in: inspection.state)
    var cursor = Cursor(KeyScan(prefix: index.definition.prefix))
    while let items = try inspection.nextVisible(at: &cursor) {
      let entries = try items.filter {
        $0.isReadable && !waiting.contains($0.key) && unreached?.contains($0.key) != true
          && !inspection.hasRejected($0.key)
      }.entries()
      var expected: [StoredIndex.Entry] = []
      for ((key, value), receipt) in zip(entries, try index.receipts(of: entries.map(\.key), in: inspection.state)) {
        if let receipt, receipt.isFor(value.data) {
          expected += receipt.values.map { StoredIndex.Entry(value: $0, key: key) }
        } else {
          inspection.report("does not know this value, which another program has written", in: index, key: key)
        }
      }
      for (entry, record) in zip(expected, try inspection.state.readEach(expected.map(index.recordKey)))
      where record.soundValue?.data != entry.record {
        inspection.report("lacks an entry", in: index, key: entry.key)
      }
    }
  }

  /// Finds entries that no receipt accounts for.
  private func verifyEntries(of index: StoredIndex, inspection: Inspection) throws {
    var cursor = Cursor(index.entries.all)
    while let records = try cursor.next(in: inspection.state) {
      let entries: [StoredIndex.Entry] = try records.compactMap { record in
        guard let data = try inspection.value(of: record)?.data else { return nil }
        if let entry = StoredIndex.Entry(data), index.recordKey(of: entry) == record.key { return entry }
        inspection.report("has a damaged entry", in: index)
        return nil
      }
      for (entry, receipt) in zip(entries, try index.receipts(of: entries.map(\.key), in: inspection.state))
      where receipt?.values.contains(entry.value) != true {
        inspection.report("has an entry too many", in: index, key: entry.key)
      }
    }
  }
}

extension Inspection {
  fileprivate func report(_ problem: String, in index: StoredIndex, key: String? = nil) {
    damaged.append(
      ArchiveError(.corrupt, "\(index.definition.title) \(problem)", remedy: "Build the index afresh.", key: key))
  }
}
