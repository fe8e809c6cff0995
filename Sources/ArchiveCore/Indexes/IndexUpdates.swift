extension Draft {
  /// What to enter for a key. Without a receipt, a key that is present waits to be indexed.
  typealias Indexing = (key: String, isPresent: Bool, receipt: StoredIndex.Receipt?)

  mutating func updateIndexes(for changes: [StoreBatch.Change], extras: [String: Commit.Extras]) throws {
    for (position, index) in catalog.indexes.enumerated() {
      let definition = index.definition
      var updates: [Indexing] = []
      for change in changes where change.key.utf8.starts(with: definition.prefix.utf8) {
        let values = extras[change.key]?.indexValues[definition]
        let receipt = change.data.flatMap { data in values?.map { StoredIndex.Receipt(for: data, values: $0) } }
        updates.append((change.key, change.data != nil, receipt))
        guard definition.isUnique, change.data != nil, receipt == nil else { continue }
        guard values != nil else {
          throw ArchiveError(
            .unsupported, "this write could break \(definition.title), which is unique",
            remedy: "Save through a collection that is indexed(by:) its current version, or drop the index.",
            key: change.key)
        }
        catalog.indexes[position].isBuilt = false
        set(nil, forRecord: index.cursorKey)
      }
      try enter(updates, in: index)
    }
  }

  /// Replaces the entries of some keys.
  mutating func enter(_ updates: [Indexing], in index: StoredIndex) throws {
    var (old, new): ([StoredIndex.Entry], [StoredIndex.Entry]) = ([], [])
    for (update, record) in zip(updates, try records(updates.map { index.receipts[$0.key] })) {
      let receipt = record.flatMap(StoredIndex.Receipt.init)
      let (before, after) = (receipt?.values ?? [], update.receipt?.values ?? [])
      let kept = index.definition.isUnique ? [] : Set(before).intersection(after)
      old += before.filter { !kept.contains($0) }.map { .init(value: $0, key: update.key) }
      new += after.filter { !kept.contains($0) }.map { .init(value: $0, key: update.key) }
      let waits = update.isPresent && update.receipt == nil
      if waits || record != nil && receipt == nil { set(waits ? Data() : nil, forRecord: index.waiting[update.key]) }
      if update.isPresent || record != nil {
        set(try update.receipt?.record() ?? (waits ? Data() : nil), forRecord: index.receipts[update.key])
      }
    }
    guard !index.definition.isUnique else { return try claim(new, releasing: old, in: index, by: updates) }
    for entry in old { set(nil, forRecord: index.recordKey(of: entry)) }
    for entry in new { set(entry.record, forRecord: index.recordKey(of: entry)) }
  }

  /// A value is free if its owner gives it up in the same write, has expired or has gone behind our back.
  private mutating func claim(
    _ new: [StoredIndex.Entry], releasing old: [StoredIndex.Entry], in index: StoredIndex, by updates: [Indexing]
  ) throws {
    let names = (old + new).map(index.recordKey)
    let owners = try records(names).map { $0.flatMap(StoredIndex.Entry.init)?.key }
    let updated = Set(updates.map(\.key))
    var claims: [String: String] = [:]
    var duplicates: [(String, String)] = []
    for (entry, position) in zip(new, old.count...) {
      let (name, owner) = (names[position], owners[position])
      let holder = try owner.flatMap { try !updated.contains($0) && live.contains($0) ? $0 : nil }
      if let rival = claims.updateValue(entry.key, forKey: name) ?? holder { duplicates.append((entry.key, rival)) }
      if owner != entry.key { set(entry.record, forRecord: name) }
    }
    for (entry, position) in zip(old, 0...) where owners[position] == entry.key && claims[names[position]] == nil {
      set(nil, forRecord: names[position])
    }
    guard let first = duplicates.first else { return }
    let pairs = duplicates.prefix(10).map { "\"\($1)\" and \"\($0)\"" }.joined(separator: ", ")
    throw ArchiveError(
      .conflict, "\(pairs) have the same value in \(index.definition.title), which is unique",
      remedy: "Change or remove one of them.", key: first.0)
  }
}
