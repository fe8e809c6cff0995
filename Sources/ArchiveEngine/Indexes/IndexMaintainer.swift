import StoreSupport

/// Keeps the entries of all indexes that the store lists.
///
/// An index is listed before anything else. From then on every writer either enters its keys or marks them, so a build
/// only has to enter the values that have not changed since it read them.
final class IndexMaintainer: Maintainer {
  /// A change to a key of one collection.
  private typealias Member = (change: Change, note: IndexNote?)

  let lists = IndexListCache()
  let roles: IndexRoles
  /// The unique indexes whose undecodable values this handle has tried.
  private let retried = Monitor(Set<Int>())

  init(environment: any Environment) { roles = IndexRoles(environment: environment) }

  func update(for changes: [Change], in draft: Draft) throws {
    let members = changes.map { (change: $0, note: $0.indexNote) }
    guard draft.catalog.lastIndexID > 0 || members.contains(where: { $0.note != nil }) else { return }
    if members.contains(where: { $0.note != nil }) { try draft.engine.checkAllowsIndexes() }
    let collections = Self.byCollection(members)
    // One read serves all that follows.
    _ = try draft.records(collections.map { IndexList.family[$0.prefix] })
    var owners: [ObjectIdentifier: Bool] = [:]
    for (prefix, members) in collections {
      let list = try draft.indexList(of: prefix)
      for source in Self.sources(of: members) {
        owners[ObjectIdentifier(source)] = try prepare(source, for: list[source.definition.name], in: draft)
      }
    }
    guard !draft.isPutOff else { return }
    for (prefix, members) in collections {
      try follow(members, of: prefix, in: draft) { owners[ObjectIdentifier($0)] == true }
      for source in Self.sources(of: members)
      where source.definition.isUnique && owners[ObjectIdentifier(source)] == false {
        try UniquenessScan(source: source).enforce(on: members.map(\.change), in: draft)
      }
    }
  }

  /// Whether the source is the index's owner. If some work is needed first, this puts the draft off.
  private func prepare(_ source: IndexSource, for index: StoredIndex?, in draft: Draft) throws -> Bool {
    let role = try roles.knownRole(of: source.definition, in: index)
    guard role != .guest else { return false }
    guard role == .owner, let index, canJudgeSaves(index, in: draft) else {
      draft.putOff { try $0.prepare(source, for: .save) }
      return false
    }
    if index.definition.valueType == nil { try draft.change(index) { $0.definition = source.definition } }
    return true
  }

  /// A unique index has to be complete before it can judge a save. Any other can be finished by its first query.
  private func canJudgeSaves(_ index: StoredIndex, in draft: Draft) -> Bool {
    guard index.definition.isUnique else { return true }
    guard index.isBinding, index.isBuilt, !index.hasMarks else { return false }
    // This program may be able to decode what another could not.
    return !(index.hasUndecodable && draft.mayBePutOff && retried.withLock { $0.insert(index.id).inserted })
  }

  private func follow(_ members: [Member], of prefix: String, in draft: Draft, isOwner: (IndexSource) -> Bool) throws {
    let list = try draft.indexList(of: prefix)
    guard !list.isEmpty else { return }
    let summaries = try draft.summaries(of: members.map(\.change.key))
    for (member, summary) in zip(members, summaries) {
      summary.contents.listings.removeAll { list[id: $0.indexID] == nil }
      summary.contents.listings.reserveCapacity(list.indexes.count)
      summary.contents.fingerprint = member.change.data.map(Summary.fingerprint) ?? 0
    }
    for index in list.indexes {
      let statuses = try members.map { try status(of: $0, in: index, draft: draft, isOwner: isOwner) }
      try IndexWriter(index, in: draft).write(statuses, to: summaries, isBuilding: false)
    }
  }

  private func status(of member: Member, in index: StoredIndex, draft: Draft, isOwner: (IndexSource) -> Bool) throws
    -> IndexWriter.Status
  {
    guard member.change.data != nil else { return .absent }
    guard let part = member.note?.part(named: index.definition.name) else {
      if index.isBinding {
        let error = ArchiveError(
          .unsupported, "this write could break \(index.definition.title), which is unique",
          remedy: "Save through a collection that is indexed(by:) it, or drop the index.", key: member.change.key)
        draft.refusals.append(.init(key: member.change.key, mayPass: false, error: error))
      }
      return .marked
    }
    let fits = try part.source.map(isOwner) ?? (part.definition.relation(to: index.definition) == .same)
    guard fits, let values = part.values else { return .marked }
    return .entered(values, sharers: part.sharers)
  }

  private static func byCollection(_ members: [Member]) -> [(prefix: String, members: [Member])] {
    var collections: [(prefix: String, members: [Member])] = []
    var positions: [String: Int] = [:]
    var position = 0
    for member in members {
      // Most keys are in the same collection as the one before.
      if collections.isEmpty || !member.change.key.utf8.starts(with: collections[position].prefix.utf8) {
        guard let prefix = IndexDefinition.prefix(ofKey: member.change.key) else { continue }
        position = positions[prefix] ?? collections.count
        positions[prefix] = position
        if position == collections.count { collections.append((prefix, [])) }
      }
      collections[position].members.append(member)
    }
    return collections
  }

  /// The indexes that the writer of some changes knows.
  private static func sources(of members: [Member]) -> [IndexSource] {
    var seen = Set<ObjectIdentifier>()
    var sources: [IndexSource] = []
    for case let note? in members.lazy.map(\.note) {
      for case let source? in note.parts.lazy.map(\.source) where seen.insert(ObjectIdentifier(source)).inserted {
        sources.append(source)
      }
    }
    return sources
  }
}
