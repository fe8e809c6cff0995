extension Inspection {
  /// Returns the store's indexes, in format 1 or 2.
  func indexes() throws -> [StoredIndex] { try remembering { try engine.allIndexes(in: state) } }

  /// Returns the index values that are stored for each entry. An element is nil if its key is not indexed, or was
  /// indexed for other bytes.
  func enteredValues(of entries: [StoredEntry], in index: StoredIndex) throws -> [IndexKeys?] {
    let summaries = try state.readEach(entries.map { Summary.family[$0.key] })
    let values = zip(entries, summaries).map { entry, record in
      Summary(in: record)?.values(inIndex: index.id, for: entry.value.data)
    }
    guard let earlier = earlierForm(of: index) else { return values }
    return zip(values, try earlier.values(for: entries.map(Cursor.Item.init), in: state)).map { $0 ?? $1 }
  }

  func entryCount(of index: StoredIndex) throws -> Int {
    if let earlier = earlierForm(of: index) { return try state.count(in: earlier.entries.all) }
    let entries = IndexEntries(of: index)
    guard index.definition.isUnique else { return try state.count(in: entries.all) }
    var count = 0
    var cursor = Cursor(entries.all)
    while let records = try cursor.nextScanned(in: state) {
      count += records.count { if case .shared = entries.reading(of: $0) { false } else { true } }
    }
    return count
  }

  /// Returns the index's description in format 1, or nil once the store has been upgraded.
  func earlierForm(of index: StoredIndex) -> Format1.Index? { catalog.indexes?.first { $0.id == index.id } }
}
