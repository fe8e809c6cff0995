/// Why an index is built.
enum BuildPurpose {
  /// The build must change no rule, and so may make a stand-in.
  case query
  case write
}

extension Engine {
  /// Builds an index on request. If it is unique and two values are the same, that throws and binds no new writers.
  package func buildIndex(_ source: IndexSource, afresh: Bool, progress: (Int) -> Void) throws {
    try checkWritable()
    let definition = source.definition
    let before = try catalog(in: storage.latest)
    if let later = before.index(namedLike: definition), before.supersedes(definition) {
      throw ArchiveError(
        .tooNew, "the store has version \(later.definition.version) of \(definition.title)", remedy: "Update the app.")
    }
    try define(definition, afresh: afresh)
    try build(source, for: .write, progress: progress)
    let duplicates = try storage.reading { state in
      try catalog(in: state).index(definition).map { try $0.duplicates(in: state) } ?? []
    }
    guard var error = duplicates.first else { return }
    if before.index(namedLike: definition)?.definition.isUnique != true { try dropIndex(namedLike: definition) }
    error.message = duplicates.prefix(10).map(\.message).joined(separator: "; ")
    throw error
  }

  package func dropIndex(namedLike definition: IndexDefinition) throws {
    try checkWritable()
    try commit { $0.catalog.dropIndex(namedLike: definition) }
    try removeDroppedIndexes()
  }

  /// Lists an index, unless the store has it or a later version.
  func define(_ definition: IndexDefinition, for purpose: BuildPurpose = .write, afresh: Bool = false) throws {
    func unlistedTarget(in catalog: Catalog) throws -> IndexDefinition? {
      guard let target = try catalog.target(definition, for: purpose) else { return nil }
      return try afresh || catalog.index(target) == nil ? target : nil
    }
    try checkAllowsIndexes()
    guard try unlistedTarget(in: catalog(in: storage.latest)) != nil else { return }
    try checkWritable()
    try commit { draft in
      guard let target = try unlistedTarget(in: draft.catalog) else { return }
      draft.catalog.define(target, isBuilt: try !draft.state.hasKeys(in: KeyScan(prefix: target.prefix)))
    }
    try removeDroppedIndexes()
  }

  /// Enters all keys that the index lacks, in short commits. Several processes can share the work.
  ///
  /// It enters hidden values too, and starts again if another program replaces the index meanwhile.
  func build(_ source: IndexSource, for purpose: BuildPurpose, progress: (Int) -> Void = { _ in }) throws {
    var doneCount = 0
    try Retry(on: storage).run { _ in
      let catalog = try catalog(in: storage.latest)
      guard let target = try catalog.target(source.definition, for: purpose) else { return }
      guard let index = try catalog.index(target) else {
        try define(source.definition, for: purpose)
        throw StaleRead()
      }
      try IndexBuild(index: index, source: source, engine: self).run { count in
        doneCount += count
        progress(doneCount)
      }
    }
    try removeDroppedIndexes()
  }

  private func removeDroppedIndexes() throws {
    for id in try catalog(in: storage.latest).droppedIndexes {
      var cursor = Cursor(StoredIndex.allRecords(of: id))
      while let records = try cursor.nextKeys(in: storage.latest, atMost: 5000) {
        try commit { draft in for record in records { draft.set(nil, forRecord: record) } }
      }
      try commit { $0.catalog.droppedIndexes.removeAll { $0 == id } }
    }
  }
}

extension Catalog {
  fileprivate func target(_ definition: IndexDefinition, for purpose: BuildPurpose) throws -> IndexDefinition? {
    guard purpose == .write else { return try definitionForQueries(definition) }
    return supersedes(definition) ? nil : definition
  }
}

/// One pass over the keys that a listed index lacks. It throws a stale read if the index is no longer listed.
private struct IndexBuild {
  let index: StoredIndex
  let source: IndexSource
  let engine: Engine

  /// `progress` gets the number of values in each commit.
  func run(progress: (Int) -> Void) throws {
    let latest = engine.storage.latest
    if let unreached = try index.unreached(in: latest) {
      var cursor = Cursor(unreached)
      while let items = try cursor.next(in: latest), let last = items.last {
        let position = try enter(items, movingCursorTo: last.key)
        progress(items.count)
        guard let position else { break }
        cursor.advance(past: position)
      }
      try finish(hasReachedAll: true)
    }
    // One pass over the waiting keys is enough, and ends however fast they come.
    var cursor = Cursor(index.waiting.all)
    while try cursor.hasMore(in: latest) {
      let keys = cursor.upcomingKeys.prefix(100).map(index.waiting.key)
      try enter(latest.readEach(keys), movingCursorTo: nil)
      progress(keys.count)
      cursor.advance(by: keys.count)
    }
    if !index.isBuilt { try finish(hasReachedAll: false) }
  }

  /// Returns how far any build has come. Nil if one has reached all keys.
  @discardableResult
  private func enter(_ items: [Cursor.Item], movingCursorTo key: String?) throws -> String? {
    let statuses: [IndexWriter.Status] = try zip(items, source.evaluations(of: items)).map { item, result in
      switch (result, item.soundValue) {
      case (.success(let evaluation), let value?): .entered(.init(for: value.data, values: evaluation.values))
      case (.failure, _): .waiting(.undecodable)
      default: .absent
      }
    }
    var position: String?
    try committing { index, draft in
      // Whoever has changed a value since has entered it, or marked it.
      let current = try draft.state.readEach(items.map(\.key))
      let unchanged = items.indices.filter { current[$0].holdsSame(as: items[$0]) }
      try IndexWriter(index, in: draft).build(unchanged.map { (items[$0].key, statuses[$0]) })
      let cursorRecord = try draft.record(index.cursorKey)
      position = nil
      guard let key, let unreached = index.unreached(after: cursorRecord) else { return }
      position = unreached.contains(key) ? key : cursorRecord.map { String(decoding: $0, as: UTF8.self) }
      draft.set(position.map { Data($0.utf8) }, forRecord: index.cursorKey)
    }
    return position
  }

  private func finish(hasReachedAll: Bool) throws {
    try committing { index, draft in
      guard !index.isBuilt else { return }
      guard try hasReachedAll || index.unreached(after: draft.record(index.cursorKey)) == nil else { return }
      let isBuilt = try !index.definition.isUnique || !draft.state.hasKeys(in: index.waiting.all)
      draft.catalog.setIsBuilt(isBuilt, of: index)
      draft.set(isBuilt ? nil : index.endCursor, forRecord: index.cursorKey)
    }
  }

  /// `plan` gets the index as it is listed now.
  private func committing(_ plan: (StoredIndex, Draft) throws -> Void) throws {
    var isListed = false
    try engine.commit(locksAtOnce: true) { draft in
      let current = draft.catalog.indexes.first { $0.id == index.id }
      isListed = current != nil
      if let current { try plan(current, draft) }
    }
    guard isListed else { throw StaleRead() }
  }
}

extension Cursor.Item {
  /// The bytes decide, since a revision also changes when a value is only encrypted anew.
  fileprivate func holdsSame(as other: Cursor.Item) -> Bool {
    soundValue?.data == other.soundValue?.data && isReadable == other.isReadable
  }
}
