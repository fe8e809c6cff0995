/// Adds one index's changes to a draft: its entries, its `StoredIndex.marks`, and the index values in each key's
/// `Summary`.
struct IndexWriter {
  /// What the index should record for a key.
  enum Status {
    /// The key has no value.
    case absent
    /// The key is indexed under these values. `origin` is nil during a build.
    case entered(IndexKeys, origin: IndexNote.Origin? = nil)
    /// The key's index values are unknown, so it waits for a program that can compute them.
    case marked
    /// A build could not decode the key's value.
    case undecodable

    /// Creates the status of a stored item. `otherwise` is used if it has a value, but its index values are unknown.
    init(of item: Cursor.Item, values: IndexKeys?, otherwise: Status = .marked) {
      self = item.isPresent ? values.map { .entered($0) } ?? otherwise : .absent
    }
  }

  private let index: StoredIndex
  private let entries: IndexEntries
  private let draft: Draft

  init(_ index: StoredIndex, in draft: Draft) {
    self.index = index
    self.draft = draft
    entries = IndexEntries(of: index)
  }

  /// Indexes values that are already stored, for a build or an upgrade.
  static func build(_ id: Int, of prefix: String, from updates: [(item: Cursor.Item, status: Status)], in draft: Draft)
    throws
  {
    let summaries = try draft.summaries(of: updates.map(\.item.key))
    var replaced: [Draft.KeySummary] = []
    for (update, summary) in zip(updates, summaries) {
      guard let fingerprint = update.item.soundValue.map({ Summary.fingerprint(of: $0.data) }) else { continue }
      if summary.contents.fingerprint != fingerprint, !summary.contents.listings.isEmpty { replaced.append(summary) }
      summary.contents.fingerprint = fingerprint
    }
    // A program has changed these values without updating the indexes, so the other indexes' entries are stale too.
    try mark(replaced, of: prefix, in: draft)
    guard let index = try draft.indexList(of: prefix)[id: id] else { return }
    try IndexWriter(index, in: draft).write(updates.map(\.status), to: summaries, isBuilding: true)
  }

  /// Adds some keys to the `marks` of all indexes of their collection, so that the keys are indexed again.
  static func mark(_ summaries: [Draft.KeySummary], of prefix: String, in draft: Draft) throws {
    guard !summaries.isEmpty else { return }
    for index in try draft.soundIndexList(of: prefix)?.indexes ?? [] {
      try IndexWriter(index, in: draft).write(summaries.map { _ in .marked }, to: summaries, isBuilding: true)
    }
  }

  /// Records each key's status. If the index `isBinding` and `isBuilding` is false, a change that would give a unique
  /// value to a second key is added to the draft's `refusals`.
  func write(_ statuses: [Status], to summaries: [Draft.KeySummary], isBuilding: Bool) throws {
    try updateWaitingKeys(to: statuses, of: summaries, isBuilding: isBuilding)
    var claims: [UniqueValues.Claim] = []
    for position in statuses.indices {
      let summary = summaries[position]
      var new: IndexKeys?
      var origin: IndexNote.Origin?
      if case .entered(let values, let known) = statuses[position] {
        new = values
        origin = known
      }
      let old = summary.contents.replaceValues(inIndex: index.id, with: new) ?? []
      if index.definition.isUnique {
        claims.append(UniqueValues.Claim(key: summary.key, oldValues: old, values: new ?? [], origin: origin))
      } else {
        replaceEntries(of: summary.key, from: old, to: new ?? [], isBuilding: isBuilding)
      }
    }
    guard index.definition.isUnique else { return }
    try UniqueValues(claims, in: entries, draft: draft, refusesDuplicates: index.isBinding && !isBuilding).settle()
  }

  private func updateWaitingKeys(to statuses: [Status], of summaries: [Draft.KeySummary], isBuilding: Bool) throws {
    let isMarked = statuses.map { if case .marked = $0 { true } else { false } }
    let isUndecodable = statuses.map { if case .undecodable = $0 { true } else { false } }
    let hasMarks = index.hasMarks || isMarked.contains(true)
    let hasUndecodable = index.hasUndecodable || isUndecodable.contains(true)
    guard hasMarks || hasUndecodable else { return }
    let families =
      (hasMarks ? [(index.marks, isMarked)] : []) + (hasUndecodable ? [(index.undecodable, isUndecodable)] : [])
    for (family, isMember) in families {
      let names = summaries.map { family[$0.key] }
      // Read the reserved records first. A draft skips writing those that it knows to be unchanged, so a build that
      // finds nothing new commits nothing.
      if isBuilding { _ = try draft.records(names) }
      for (name, isMember) in zip(names, isMember) { draft.set(isMember ? Data() : nil, forRecord: name) }
    }
    try draft.change(index) { index in
      index.hasMarks = index.hasMarks || hasMarks
      index.hasUndecodable = index.hasUndecodable || hasUndecodable
    }
  }

  private func replaceEntries(of key: String, from old: IndexKeys, to new: IndexKeys, isBuilding: Bool) {
    guard old.isEmpty || old != new else { return }
    let kept = old.isEmpty ? nil : Set(old).intersection(new)
    for value in old where kept?.contains(value) != true {
      draft.set(nil, forRecord: entries.ordinaryName(of: IndexEntry(value: value, key: key)))
    }
    for value in new where kept?.contains(value) != true {
      let entry = IndexEntry(value: value, key: key)
      let name = entries.ordinaryName(of: entry)
      let content = entries.ordinaryContent(of: entry)
      // A save sets each entry once, so it can use the faster `setOnce`. A build may mark a key and then index it
      // again.
      if isBuilding { draft.set(content, forRecord: name) } else { draft.setOnce(content, forRecord: name) }
    }
  }
}
