import StoreSupport

/// Keeps the entries of all indexes that the store lists.
///
/// An index is listed before anything else. From then on every writer either enters its keys or marks them, so a build
/// only has to enter the values that have not changed since it read them.
final class IndexMaintainer: Maintainer {
  let lists = IndexListCache()
  let roles: IndexRoles
  /// The unique indexes whose undecodable values this handle has tried.
  private let retried = Monitor(Set<Int>())

  init(environment: any Environment) { roles = IndexRoles(environment: environment) }

  func update(for changes: [Change], in draft: Draft) throws {
    let hasNotes = changes.contains { $0.indexNote != nil }
    guard draft.catalog.lastIndexID > 0 || hasNotes else { return }
    if hasNotes { try draft.engine.checkAllowsIndexes() }
    let collections = CollectionChanges.all(among: changes)
    // One read serves all that follows.
    _ = try draft.records(collections.map { IndexList.family[$0.prefix] })
    var owners = Set<ObjectIdentifier>()
    var scans: [UniquenessScan] = []
    for collection in collections {
      // An app may make its collection anew for each save. The sources are then equal, and one decision serves all.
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

  /// Nil unless the source owns the stored index. If some work is needed first, this puts the draft off.
  private func ownIndex(of source: IndexSource, saving keys: [String], among changes: [Change], in draft: Draft) throws
    -> StoredIndex?
  {
    let index = try draft.indexList(of: source.definition.prefix)[source.definition.name]
    let role = try roles.knownRole(of: source, in: index)
    guard role != .guest else { return nil }
    guard role == .owner, let index, try canJudgeSaves(of: keys, by: index, in: draft),
      !draft.mayBePutOff || roles.useTrial(of: source, in: index)
    else {
      let unsaved = IndexSample.items(among: changes, of: source.definition)
      draft.putOff { try $0.prepare(source.includingTypes(in: unsaved), for: .save) }
      return nil
    }
    if index.definition.valueType == nil { try draft.change(index) { $0.definition = source.definition } }
    return index
  }

  /// A unique index has to be complete before it can judge a save. Any other can be finished by its first query.
  private func canJudgeSaves(of keys: [String], by index: StoredIndex, in draft: Draft) throws -> Bool {
    guard index.definition.isUnique else { return true }
    guard index.isBinding, index.isBuilt else { return false }
    // Marks can come faster than they are entered. So after one round, the save examines the marked values instead.
    if index.hasMarks,
      try draft.mayBePutOff || draft.state.readEach(keys.map { index.marks[$0] }).contains(where: \.isPresent)
    {
      return false
    }
    // This program may be able to decode what another could not.
    return !(index.hasUndecodable && draft.mayBePutOff && retried.withLock { $0.insert(index.id).inserted })
  }

  private func follow(_ changes: CollectionChanges, in draft: Draft, owners: Set<ObjectIdentifier>) throws {
    guard let list = try draft.soundIndexList(of: changes.prefix) else {
      guard changes.fingerprints.allSatisfy({ $0 == nil }) else { throw IndexList.damage(of: changes.prefix) }
      // Removals, and so sweeps and evictions, go on. The entries that they leave go when the list is mended.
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
      if index.isBinding { refuseStrangers(among: changes, to: index, in: draft) }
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

  /// A writer that does not know a unique index cannot tell whether it would break it.
  private func refuseStrangers(among changes: CollectionChanges, to index: StoredIndex, in draft: Draft) {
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
