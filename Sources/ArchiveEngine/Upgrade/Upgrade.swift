/// Converts a store from format 1 to format 2, in short commits and without the app's code.
///
/// Each commit removes the reserved records that it has converted, so the remaining ones show how far the upgrade has
/// come. Any writer that finds the upgrade unfinished joins in, and makes its own write only after the end.
private struct Upgrade {
  let engine: Engine

  private static var stepSize: Int { 1000 }

  func run() throws {
    // From this commit on, release 1.1 refuses to write.
    try step { $0.catalog.format = Catalog.latestFormat }
    try convert(Format1.deadlines, using: convertDeadlines)
    try convert(Format1.accounts, using: convertAccounts)
    for index in try engine.catalog(in: engine.storage.latest).indexes ?? [] { try convert(index) }
    for scan in Format1.scans {
      var cursor = Cursor(scan)
      while let records = try cursor.nextKeys(in: engine.storage.latest, atMost: 5 * Self.stepSize) {
        try step { draft in for record in records { draft.set(nil, forRecord: record) } }
      }
    }
    try step { $0.catalog.indexes = nil }
  }

  private func convertDeadlines(of keys: [String], in draft: Draft) throws {
    for (summary, time) in zip(try draft.summaries(of: keys), try Format1.deadlines(of: keys, in: draft.state)) {
      Expiry.setDeadline(time, in: summary, of: draft)
    }
  }

  private func convertAccounts(of keys: [String], in draft: Draft) throws {
    for (summary, account) in zip(try draft.summaries(of: keys), try Format1.accounts(of: keys, in: draft.state)) {
      // A damaged size is dropped. `counting` makes the cache's next save measure the values whose sizes are unknown.
      if account == nil { draft.catalog.sizes = .counting }
      try Cache.setAccount(account, in: summary, of: draft)
    }
  }

  private func convert(_ earlier: Format1.Index) throws {
    let prefix = earlier.definition.prefix
    try step { draft in
      var list = try draft.indexList(of: prefix)
      guard list[earlier.definition.name] == nil else { return }
      list[earlier.definition.name] = StoredIndex(earlier)
      try draft.set(list, of: prefix)
    }
    for family in [earlier.receipts, earlier.waiting] {
      try convert(family) { keys, draft in
        let items = try draft.state.readEach(keys.filter(earlier.definition.covers))
        let updates = zip(items, try earlier.values(for: items, in: draft.state)).map { item, values in
          (item: item, status: IndexWriter.Status(of: item, values: values))
        }
        try IndexWriter.build(earlier.id, of: prefix, from: updates, in: draft)
      }
    }
    try step { try $0.change(StoredIndex(earlier)) { $0.isBuilt = earlier.isBuilt } }
  }

  /// Calls `convert` with the keys of a family's reserved records, a batch at a time, and removes those records in the
  /// same commit.
  private func convert(_ family: RecordFamily, using convert: ([String], Draft) throws -> Void) throws {
    var cursor = Cursor(family.all)
    var stepSize = 8
    while try cursor.hasMore(in: engine.storage.latest) {
      let listed = cursor.upcomingKeys.prefix(stepSize)
      try step { draft in
        // Another writer may have converted some since they were listed.
        let records = try draft.state.readEach(Array(listed)).filter(\.isPresent)
        for record in records { try record.checkEncryptionKeyIsKnown() }
        try convert(records.map { family.key(of: $0.key) }.filter { Key.problem(with: $0) == nil }, draft)
        for record in records { draft.set(nil, forRecord: record.key) }
      }
      cursor.advance(by: listed.count)
      stepSize = min(stepSize * 2, Self.stepSize)
    }
  }

  private func step(_ plan: (Draft) throws -> Void) throws {
    try engine.commit(locksAtOnce: true, upgradesFirst: false) { draft in
      if !draft.catalog.isCurrent { try plan(draft) }
    }
  }
}

extension Engine {
  func upgradeIfNeeded() throws {
    guard storage.keepsRecords else { return }
    let catalog = try catalogCache.catalog(in: storage.latest)
    if catalog?.isCurrent == false { try Upgrade(engine: self).run() }
    // Release 1.1 stored a layer's reserved records without a catalog. Add a catalog, since nothing else stops that
    // release from writing more values that need those records.
    if catalog == nil, try !layers.obsoleteRecords(in: storage.latest).isEmpty {
      try commit(upgradesFirst: false) { try $0.set($0.catalog.encoded(), forRecord: Catalog.key) }
    }
    hasCheckedFormat.store(true, ordering: .relaxed)
  }

  /// Whether a write has to call `upgradeIfNeeded()` first.
  func mayNeedUpgrade(_ catalog: Catalog) -> Bool {
    guard catalog.isCurrent else { return true }
    return layers.layerRecordStore != nil && storage.keepsRecords && !hasCheckedFormat.load(ordering: .relaxed)
  }
}
