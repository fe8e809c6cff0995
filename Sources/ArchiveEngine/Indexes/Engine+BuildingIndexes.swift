/// Why a program wants the store to have its version of an index.
enum IndexPurpose: Equatable {
  /// A query needs the index. Reads must not change the rules for writers, so this neither starts nor replaces a
  /// uniqueness constraint, and does not upgrade the store.
  case query
  /// A save needs the index. For a unique index, this sets `StoredIndex.isBinding`, so that all writers must keep its
  /// values unique.
  case save
  /// The app has called `buildIndex`, which replaces any other version.
  case request(afresh: Bool)
}

extension Engine {
  /// Builds an index on the app's request. A unique index is then enforced on all writers. If it has duplicate values,
  /// this throws instead, and leaves `isBinding` as it is.
  package func buildIndex(_ source: IndexSource, afresh: Bool, progress: (Int) -> Void) throws {
    try checkWritable()
    try checkAllowsIndexes()
    if afresh {
      try mendRecords()
      try mendIndexList(of: source.definition.prefix)
    }
    guard let index = try prepare(source, for: .request(afresh: afresh), progress: progress) else { return }
    let duplicates = try storage.reading(IndexEntries(of: index).duplicates)
    if var error = duplicates.first {
      error.message = duplicates.prefix(10).map(\.message).joined(separator: "; ")
      throw error
    }
    try bind(index)
  }

  /// Adds an index to its collection's `IndexList` if `purpose` allows that, and indexes the keys that the index lacks.
  /// For a save, only a unique index is built. Returns nil if the store keeps another version, or may not be changed
  /// for this purpose.
  @discardableResult
  func prepare(_ source: IndexSource, for purpose: IndexPurpose, progress: (Int) -> Void = { _ in }) throws
    -> StoredIndex?
  {
    guard try purpose != .query || catalog(in: storage.latest).isCurrent else { return nil }
    try upgradeIfNeeded()
    var purpose = purpose
    var doneCount = 0
    let index: StoredIndex? = try Retry(on: storage).run { _ in
      guard let index = try list(source, for: purpose) else { return nil }
      if purpose == .request(afresh: true) { purpose = .request(afresh: false) }
      if purpose == .save { try bind(index) }
      // Only a unique index has to be complete before a save. Others are built by their first query.
      guard purpose != .save || index.definition.isUnique else { return index }
      try IndexBuild(index: index, source: source, engine: self).run { count in
        doneCount += count
        progress(doneCount)
      }
      return index
    }
    try removeDroppedIndexes(of: source.definition.prefix)
    return index
  }

  /// Adds an index to the `IndexList` of a copy's destination, unless that list has the same or a later version.
  func list(copyOf definition: IndexDefinition) throws {
    func isNeeded(in list: IndexList?) throws -> Bool {
      try list?[definition.name].map { [.later, .different].contains(try definition.relation(to: $0.definition)) }
        ?? true
    }
    try checkAllowsIndexes()
    guard try isNeeded(in: indexes.lists.list(of: definition.prefix, in: storage.latest)) else { return }
    try checkWritable()
    try commit { draft in
      guard try isNeeded(in: draft.indexList(of: definition.prefix)) else { return }
      try draft.listIndex(definition) { $0.isBinding = definition.isUnique }
    }
    try removeDroppedIndexes(of: definition.prefix)
  }

  /// Makes `source` the version of its index in the collection's `IndexList`, if `purpose` allows that, and otherwise
  /// returns nil. Throws `StaleRead` if another program replaces the index meanwhile.
  private func list(_ source: IndexSource, for purpose: IndexPurpose) throws -> StoredIndex? {
    let definition = source.definition
    let (stored, role) = try storage.reading { state in
      guard let list = try indexes.lists.list(of: definition.prefix, in: state) else {
        throw IndexList.damage(of: definition.prefix)
      }
      return (list[definition.name], try indexes.roles.role(of: source, in: list[definition.name], of: state))
    }
    if role == .owner, purpose != .request(afresh: true) { return stored }
    if purpose == .query, role == .guest || stored?.isBinding == true { return nil }
    if purpose == .save, role == .guest { return nil }

    let relation = try stored.flatMap { try indexes.roles.knownRelation(of: source, to: $0) }
    let hasSameVersion = relation == .same || relation == .different
    let found = try storage.reading { try IndexSample.undeclaredVersions(of: source, in: stored, of: $0) }
    // If an earlier version of the app replaces the index, it must not inherit the type versions that a later version
    // stored.
    let predecessor = relation == .earlier ? nil : stored?.definition
    let completed = definition.withUndeclaredVersions(found, otherwiseAsIn: predecessor)
    let now = storage.environment.date.timeIntervalSince1970
    var listed: StoredIndex?
    try commit { draft in
      let current = try draft.indexList(of: definition.prefix)[definition.name]
      listed = nil
      guard current?.id == stored?.id, current?.isBinding == stored?.isBinding else { return }
      listed = try draft.listIndex(completed) { index in
        index.isBinding = definition.isUnique && (purpose == .save || current?.isBinding == true)
        if hasSameVersion { index.replacementTime = role == .owner ? current?.replacementTime : now }
      }
    }
    guard let listed else { throw StaleRead() }
    indexes.roles.note(.same, for: source, in: listed)
    return listed
  }

  /// Sets `isBinding` for a unique index, so that the index refuses duplicates from all writers.
  private func bind(_ index: StoredIndex) throws {
    guard index.definition.isUnique, !index.isBinding else { return }
    try commit { try $0.change(index) { $0.isBinding = true } }
  }

  func checkAllowsIndexes() throws {
    try require(.records, for: "an index")
    guard layers.refusesIndexes else { return }
    throw ArchiveError(
      .unsupported, "an index would expose its values, which are not encrypted",
      remedy: "To accept that, add indexes=exposed to the URL.")
  }
}

extension Draft {
  /// Adds an index to its collection's `IndexList` under a new identifier, and drops any other index with its name.
  @discardableResult
  fileprivate func listIndex(_ definition: IndexDefinition, configure: (inout StoredIndex) -> Void) throws
    -> StoredIndex
  {
    // Skip identifiers that still have reserved records. After damage to the catalog, `lastIndexID` can be too low.
    repeat {
      catalog.lastIndexID = min(max(catalog.lastIndexID, 0), .max / 2) + 1
    } while try state.hasKeys(in: StoredIndex.allRecords(of: catalog.lastIndexID))
    var index = StoredIndex(id: catalog.lastIndexID, definition: definition)
    index.isBuilt = try !state.hasKeys(in: KeyScan(prefix: definition.prefix))
    configure(&index)
    var list = try indexList(of: definition.prefix)
    list[definition.name] = index
    try set(list, of: definition.prefix)
    return index
  }
}
