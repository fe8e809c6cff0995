/// Puts the records of one index into a draft.
struct IndexWriter {
  /// What the index is to say about a key.
  enum Status {
    case absent
    case entered(StoredIndex.Receipt, sharers: [IndexKey: Set<String>] = [:])
    case waiting(StoredIndex.Wait)

    var values: [IndexKey] { if case .entered(let receipt, _) = self { receipt.values } else { [] } }
    var sharers: [IndexKey: Set<String>] { if case .entered(_, let sharers) = self { sharers } else { [:] } }
  }

  typealias Update = (key: String, status: Status)

  private let index: StoredIndex
  private let draft: Draft

  init(_ index: StoredIndex, in draft: Draft) {
    self.index = index
    self.draft = draft
  }

  /// Follows a write. A change that would give a unique value to a second key is refused.
  func follow(_ changes: [Change]) throws {
    try write(changes.map { ($0.key, status(after: $0)) }, isBuilding: false)
  }

  /// Enters values that are stored already.
  func build(_ updates: [Update]) throws { try write(updates, isBuilding: true) }

  private func status(after change: Change) -> Status {
    guard let data = change.data else { return .absent }
    let note = change.indexValues(in: index.definition)
    if let note, let values = note.values { return .entered(.init(for: data, values: values), sharers: note.sharers) }
    if note == nil, index.definition.isUnique {
      let error = ArchiveError(
        .unsupported, "this write could break \(index.definition.title), which is unique",
        remedy: "Save through a collection that is indexed(by:) its current version, or drop the index.",
        key: change.key)
      draft.refusals.append(.init(key: change.key, mayPass: false, error: error))
    }
    return .waiting(.unexamined)
  }

  private func write(_ updates: [Update], isBuilding: Bool) throws {
    var claims: [UniqueValues.Claim] = []
    let records = try draft.records(updates.map { index.receipts[$0.key] })
    // Known records are written only if they change, so a build that finds nothing new commits nothing.
    if isBuilding { _ = try draft.records(updates.map { index.waiting[$0.key] }) }
    for ((key, status), record) in zip(updates, records) {
      let oldValues = record.flatMap(StoredIndex.Receipt.init)?.values
      let mayHaveWaited = oldValues == nil ? record != nil : index.definition.isUnique && !index.isBuilt
      if mayHaveWaited || isBuilding { draft.set(nil, forRecord: index.waiting[key]) }
      switch status {
      case .absent: draft.set(nil, forRecord: index.receipts[key])
      case .entered(let receipt, _): draft.set(try receipt.record(), forRecord: index.receipts[key])
      case .waiting(let wait):
        draft.set(Data(), forRecord: index.receipts[key])
        index.mark(key, as: wait, in: draft)
      }
      if index.definition.isUnique {
        claims.append(
          UniqueValues.Claim(key: key, oldValues: oldValues ?? [], values: status.values, sharers: status.sharers))
      } else {
        replaceEntries(of: key, from: Set(oldValues ?? []), to: Set(status.values))
      }
    }
    if index.definition.isUnique { try UniqueValues(claims, to: index, in: draft, isBuilding: isBuilding).settle() }
  }

  private func replaceEntries(of key: String, from old: Set<IndexKey>, to new: Set<IndexKey>) {
    for value in old.symmetricDifference(new) {
      let entry = StoredIndex.Entry(value: value, key: key)
      draft.set(new.contains(value) ? entry.record : nil, forRecord: index.recordKey(of: entry))
    }
  }
}

extension StoredIndex {
  func mark(_ key: String, as wait: Wait, in draft: Draft) {
    draft.set(wait.record, forRecord: waiting[key])
    // Writers and queries look for a unique index's waiting keys only while it does not count as built.
    guard definition.isUnique, isBuilt else { return }
    draft.catalog.setIsBuilt(false, of: self)
    draft.set(endCursor, forRecord: cursorKey)
  }
}
