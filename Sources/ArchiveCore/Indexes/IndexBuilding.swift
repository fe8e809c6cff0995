// An index is listed in the catalog first. From then on every writer either enters its keys or marks them as waiting,
// so a build only has to enter the values that have not changed since it read them.
extension RecordKeeper {
  /// A unique index has to be complete before it can judge a write. Any other can be finished by its first query.
  func prepareForWrites(to index: AnyIndex) throws {
    guard try !catalog(in: LatestState(store: store)).catalog.isReadyForWrites(to: index.definition) else { return }
    try index.definition.isUnique ? build(index) : define(index.definition)
  }

  /// Lists an index in place of its earlier versions.
  func define(_ definition: IndexDefinition) throws {
    try require(.records, for: "an index")
    try checkAllowsIndexes()
    try write { draft in
      guard try draft.catalog.index(definition) == nil else { return }
      draft.catalog.dropIndex(like: definition)
      draft.catalog.lastIndexID &+= 1
      let isEmpty = try draft.stored.keys(in: KeyScan(prefix: definition.prefix, limit: 1)).isEmpty
      draft.catalog.indexes.append(StoredIndex(id: draft.catalog.lastIndexID, definition: definition, isBuilt: isEmpty))
    }
    try removeDroppedIndexes()
  }

  func drop(_ definition: IndexDefinition) throws {
    try checkWritable()
    let indexes = try catalog(in: LatestState(store: store)).catalog.indexes
    if indexes.contains(where: { $0.definition.isNamed(like: definition) }) {
      try write { $0.catalog.dropIndex(like: definition) }
    }
    try removeDroppedIndexes()
  }

  /// Enters all keys that the index lacks, in short commits. Several processes can share the work.
  func build(_ index: AnyIndex, progress: (Int) -> Void = { _ in }) throws {
    var (done, lastWaiting): (Int, String?) = (0, nil)
    while true {
      guard let stored = try catalog(in: LatestState(store: store)).catalog.index(index.definition) else {
        try define(index.definition)
        continue
      }
      let (entries, last) = try withState { try stored.unentered(in: $0, afterWaiting: lastWaiting) }
      // One pass over the waiting keys is enough, and ends however fast they come.
      if stored.isBuilt { lastWaiting = last }
      guard last != nil || !stored.isBuilt else { return try removeDroppedIndexes() }
      let receipts = try entries.map {
        StoredIndex.Receipt(for: $0.value.data, values: try index.keys($0.value.data, $0.key))
      }
      do {
        try write { try $0.enter(entries, receipts: receipts, upTo: last, in: stored) }
      } catch let error as ArchiveError where error.kind == .conflict {
        // Half a unique index would refuse the very writes that can mend the duplicates.
        try drop(index.definition)
        throw error
      }
      done += entries.count
      if !entries.isEmpty { progress(done) }
    }
  }

  private func removeDroppedIndexes() throws {
    while let id = try catalog(in: LatestState(store: store)).catalog.droppedIndexes.first {
      try write { draft in
        let records = try draft.stored.keys(in: StoredIndex.allRecords(of: id).limited(to: 5000))
        for record in records { draft.set(nil, forRecord: record) }
        if records.count < 5000 { draft.catalog.droppedIndexes.removeAll { $0 == id } }
      }
    }
  }
}

extension StoredIndex {
  /// The keys that the build has not reached.
  func unreached(in state: any StoreSnapshot) throws -> KeyScan {
    KeyScan(
      prefix: definition.prefix, after: try state.read(cursorKey).map { String(decoding: $0.data, as: UTF8.self) })
  }

  /// The next values to enter, and the last key that was looked at.
  fileprivate func unentered(in state: any StoreSnapshot, afterWaiting: String?) throws -> ([StoredEntry], String?) {
    guard isBuilt else {
      let entries = try state.chunk(of: unreached(in: state))
      return (entries, entries.last?.key)
    }
    let scan = KeyScan(prefix: waiting.prefix, after: afterWaiting.map { waiting[$0] }, limit: 100)
    let keys = try state.keys(in: scan).map(waiting.key)
    return (try zip(keys, state.read(keys)).compactMap { key, value in value.map { (key, $0) } }, keys.last)
  }
}

extension Draft {
  fileprivate mutating func enter(
    _ entries: [StoredEntry], receipts: [StoredIndex.Receipt], upTo last: String?, in index: StoredIndex
  ) throws {
    guard let position = catalog.indexes.firstIndex(of: index) else { return }
    let current = try live.read(entries.map(\.key))
    let unchanged = entries.indices.filter { current[$0]?.revision == entries[$0].value.revision }
    try enter(unchanged.map { (entries[$0].key, true, receipts[$0]) }, in: index)
    guard !index.isBuilt else { return }
    catalog.indexes[position].isBuilt = last == nil
    if try last.map(index.unreached(in: stored).contains) != false {
      set(last.map { Data($0.utf8) }, forRecord: index.cursorKey)
    }
  }
}
