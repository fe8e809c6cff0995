import StoreSupport

/// The `Maintainer` that updates the entries of all stored indexes when values change.
///
/// An index is added to its collection's `IndexList` before it is built. From then on, every writer either indexes the
/// keys that it saves or, if it cannot, *marks* them for a program that can (see `StoredIndex.marks`). So a build only
/// has to index the values that have not changed since it read them.
final class IndexMaintainer: Maintainer {
  let lists = IndexListCache()
  let roles: IndexRoles
  /// The identifiers of the unique indexes whose undecodable values this handle has already tried to decode again.
  private let retried = Monitor(Set<Int>())

  init(environment: any Environment) { roles = IndexRoles(environment: environment) }

  func update(for changes: [Change], in draft: Draft) throws {
    let hasNotes = changes.contains { $0.indexNote != nil }
    guard draft.catalog.lastIndexID > 0 || hasNotes else { return }
    if hasNotes { try draft.engine.checkAllowsIndexes() }
    let collections = CollectionChanges.all(among: changes)
    // Read all the lists in one call. The draft keeps them for the lookups below.
    _ = try draft.records(collections.map { IndexList.family[$0.prefix] })
    var owners = Set<ObjectIdentifier>()
    var scans: [UniquenessScan] = []
    for collection in collections {
      // An app may create its collection again for each save. Each save then has its own but equal `IndexSource`, so
      // decide once for all equal sources.
      var decisions: [(identity: IndexSource.Identity, isOwner: Bool)] = []
      for source in collection.sources {
        if let known = decisions.first(where: { $0.identity == source.identity }) {
          if known.isOwner { owners.insert(ObjectIdentifier(source)) }
          continue
        }
        let index = try ownIndex(of: source, saving: collection.keys, among: changes, in: draft)
        decisions.append((source.identity, index != nil))
        if index != nil { owners.insert(ObjectIdentifier(source)) }
        if source.definition.isUnique, index?.hasMarks != false {
          scans.append(UniquenessScan(source: source, index: index))
        }
      }
    }
    guard !draft.isPutOff else { return }
    for collection in collections { try follow(collection, in: draft, owners: owners) }
    for scan in scans { try scan.enforce(on: changes, in: draft) }
  }

  /// Returns the stored index if it matches `source` (see `IndexRoles.Role.owner`), and otherwise nil. If the index has
  /// to be created, built or checked first, this postpones the commit and returns nil.
  private func ownIndex(of source: IndexSource, saving keys: [String], among changes: [Change], in draft: Draft) throws
    -> StoredIndex?
  {
    let index = try draft.indexList(of: source.definition.prefix)[source.definition.name]
    let role = try roles.knownRole(of: source, in: index)
    guard role != .guest else { return nil }
    var isReady = false
    if role == .owner, let index { isReady = try canJudgeSaves(of: keys, by: index, in: draft) }
    if isReady, draft.mayBePutOff, let index { isReady = roles.useTrial(of: source, in: index) }
    guard isReady, let index else {
      let unsaved = IndexSample.items(among: changes, of: source.definition)
      draft.putOff { try $0.prepare(source.includingTypes(in: unsaved), for: .save) }
      return nil
    }
    if index.definition.valueType == nil { try draft.change(index) { $0.definition = source.definition } }
    return index
  }

  /// Whether the index is complete enough to check these saves. A unique index has to be built first, while any other
  /// can be finished by its first query.
  private func canJudgeSaves(of keys: [String], by index: StoredIndex, in draft: Draft) throws -> Bool {
    guard index.definition.isUnique else { return true }
    guard index.isBinding, index.isBuilt else { return false }
    // Writers can add keys to `StoredIndex.marks` faster than a build indexes them. So postpone the save for one build,
    // and after that examine the marked values with a `UniquenessScan`, unless a saved key is itself marked.
    if index.hasMarks,
      try draft.mayBePutOff || draft.state.readEach(keys.map { index.marks[$0] }).contains(where: \.isPresent)
    {
      return false
    }
    // This program may be able to decode values that another could not, so ask for one build on each handle.
    guard index.hasUndecodable, draft.mayBePutOff else { return true }
    let isFirstTry = retried.withLock { $0.insert(index.id).inserted }
    return !isFirstTry
  }

  /// Updates each key's `Summary` and all of the collection's indexes for one collection's changes. Throws if the
  /// `IndexList` is damaged, unless all changes are removals.
  private func follow(_ changes: CollectionChanges, in draft: Draft, owners: Set<ObjectIdentifier>) throws {
    guard let list = try draft.soundIndexList(of: changes.prefix) else {
      guard changes.fingerprints.allSatisfy({ $0 == nil }) else { throw IndexList.damage(of: changes.prefix) }
      // Allow removals despite the damaged list, so that expiry and eviction go on. Repairing the list removes the
      // index entries that these removals leave behind.
      for summary in try draft.summaries(of: changes.keys) { summary.contents.listings = [] }
      return
    }
    guard !list.isEmpty else { return }
    let identifiers = list.indexes.map(\.id)
    let summaries = try draft.summaries(of: changes.keys)
    for (summary, fingerprint) in zip(summaries, changes.fingerprints) {
      summary.contents.keepListings(of: identifiers)
      summary.contents.fingerprint = fingerprint ?? 0
    }
    for index in list.indexes {
      let statuses = try changes.runs.flatMap { try self.statuses(of: $0, among: changes, in: index, owners: owners) }
      if index.isBinding { refuseUnawareWriters(among: changes, to: index, in: draft) }
      try IndexWriter(index, in: draft).write(statuses, to: summaries, isBuilding: false)
    }
  }

  private func statuses(
    of run: CollectionChanges.Run, among changes: CollectionChanges, in index: StoredIndex,
    owners: Set<ObjectIdentifier>
  ) throws -> [IndexWriter.Status] {
    let fittingPart = try run.note?.parts.firstIndex { part in
      guard part.origin.definition.name == index.definition.name else { return false }
      return try part.origin.source.map { owners.contains(ObjectIdentifier($0)) }
        ?? (part.origin.definition.relation(to: index.definition) == .same)
    }
    return run.positions.map { position in
      guard changes.fingerprints[position] != nil else { return .absent }
      guard let fittingPart, let part = changes.notes[position]?.parts[fittingPart], let values = part.values else {
        return .marked
      }
      return .entered(values, origin: part.origin)
    }
  }

  /// Refuses the saves of a writer that does not know this unique index, since those saves could add a duplicate
  /// unnoticed.
  private func refuseUnawareWriters(among changes: CollectionChanges, to index: StoredIndex, in draft: Draft) {
    for run in changes.runs
    where run.note?.parts.contains(where: { $0.origin.definition.name == index.definition.name }) != true {
      for position in run.positions where changes.fingerprints[position] != nil {
        let error = ArchiveError(
          .unsupported, "this write could break \(index.definition.title), which is unique",
          remedy: "Save through a collection that is indexed(by:) it, or drop the index.", key: changes.keys[position])
        draft.refusals.append(.init(key: changes.keys[position], mayPass: false, error: error))
      }
    }
  }
}
