/// Puts the records of one index into a draft.
struct IndexWriter {
  /// What the index is to say about a key.
  enum Status {
    case absent
    case entered(StoredIndex.Receipt)
    case waiting(StoredIndex.Wait)

    var values: [IndexKey] { if case .entered(let receipt) = self { receipt.values } else { [] } }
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
    let updates = try changes.map { (key: $0.key, status: try status(after: $0)) }
    try write(updates, isBuilding: false)
    guard index.definition.isUnique, index.isBuilt,
      updates.contains(where: { if case .waiting = $0.status { true } else { false } })
    else { return }
    draft.catalog.setIsBuilt(false, of: index)
    draft.set(index.endCursor, forRecord: index.cursorKey)
  }

  /// Enters values that are stored already. One whose unique value is taken waits as a duplicate.
  func build(_ updates: [Update]) throws { try write(updates, isBuilding: true) }

  private func status(after change: Change) throws -> Status {
    guard let data = change.data else { return .absent }
    let note = change.indexValues(in: index.definition)
    if let values = note?.values { return .entered(StoredIndex.Receipt(for: data, values: values)) }
    guard note != nil || !index.definition.isUnique else {
      throw ArchiveError(
        .unsupported, "this write could break \(index.definition.title), which is unique",
        remedy: "Save through a collection that is indexed(by:) its current version, or drop the index.",
        key: change.key)
    }
    return .waiting(.unexamined)
  }

  private func write(_ updates: [Update], isBuilding: Bool) throws {
    var oldEntries: [StoredIndex.Entry] = []
    let records = try draft.records(updates.map { index.receipts[$0.key] })
    if isBuilding { _ = try draft.records(updates.map { index.waiting[$0.key] }) }
    for ((key, status), record) in zip(updates, records) {
      let oldValues = record.flatMap(StoredIndex.Receipt.init)?.values
      let mayHaveWaited = oldValues == nil ? record != nil : index.definition.isUnique && !index.isBuilt
      if mayHaveWaited || isBuilding { draft.set(nil, forRecord: index.waiting[key]) }
      switch status {
      case .absent: draft.set(nil, forRecord: index.receipts[key])
      case .entered(let receipt): draft.set(try receipt.record(), forRecord: index.receipts[key])
      case .waiting(let wait):
        draft.set(Data(), forRecord: index.receipts[key])
        draft.set(wait.record, forRecord: index.waiting[key])
      }
      guard !index.definition.isUnique else {
        oldEntries += (oldValues ?? []).map { StoredIndex.Entry(value: $0, key: key) }
        continue
      }
      replaceEntries(of: key, from: Set(oldValues ?? []), to: Set(status.values))
    }
    if index.definition.isUnique { try claim(updates, releasing: oldEntries, isBuilding: isBuilding) }
  }

  private func replaceEntries(of key: String, from old: Set<IndexKey>, to new: Set<IndexKey>) {
    for value in old.symmetricDifference(new) {
      let entry = StoredIndex.Entry(value: value, key: key)
      draft.set(new.contains(value) ? entry.record : nil, forRecord: index.recordKey(of: entry))
    }
  }

  /// Gives each key its values in a unique index, or none of them if another key holds one.
  private func claim(_ updates: [Update], releasing oldEntries: [StoredIndex.Entry], isBuilding: Bool) throws {
    let oldNames = oldEntries.map(index.recordKey)
    let newNames = updates.map { $0.status.values.map(index.stem) }
    let records = try draft.records(oldNames + newNames.joined())
    for (entry, (name, record)) in zip(oldEntries, zip(oldNames, records)) where record == entry.record {
      draft.set(nil, forRecord: name)
    }
    let updatedKeys = Set(updates.map(\.key))
    let isClaiming = newNames.contains { !$0.isEmpty }
    let duplicates = isClaiming && !isBuilding && !index.isBuilt ? try waitingDuplicates() : [:]
    var claims: [String: String] = [:]
    var hiddenKeys: [String] = []
    for ((key, status), names) in zip(updates, newNames) {
      let owners = try draft.records(names).compactMap { $0.flatMap(StoredIndex.Entry.init)?.key }
      // A value that has gone behind our back holds nothing.
      let stored = try (owners + status.values.flatMap { duplicates[$0] ?? [] }).filter {
        try !updatedKeys.contains($0) && draft.state.contains($0)
      }
      let rivals = names.compactMap { claims[$0] } + stored
      // A hidden value gives way, and has to go in the same commit: a clock that steps back would show it again.
      let judged = isBuilding ? rivals + [key] : stored
      let hidden = rivals.isEmpty ? [] : try draft.engine.hidden(among: judged, in: draft.state)
      if let rival = rivals.first(where: { !hidden.contains($0) }) {
        refuse(key, becauseOf: rival, isBuilding: isBuilding)
        if hidden.contains(key) { hiddenKeys.append(key) }
        continue
      }
      hiddenKeys += rivals
      for (name, value) in zip(names, status.values) {
        claims[name] = key
        draft.set(StoredIndex.Entry(value: value, key: key).record, forRecord: name)
      }
    }
    try draft.remove(hiddenKeys)
  }

  private func refuse(_ key: String, becauseOf rival: String, isBuilding: Bool) {
    guard !isBuilding else { return draft.set(StoredIndex.Wait.duplicate.record, forRecord: index.waiting[key]) }
    draft.refusals.append(.init(key: key, obstacle: rival, error: index.duplicateError(key: key, rival: rival)))
  }

  /// The keys that hold each value without having its entry.
  private func waitingDuplicates() throws -> [IndexKey: [String]] {
    let keys = try index.waitingKeys(in: draft.state).filter { $0.wait == .duplicate }.map(\.key)
    var holders: [IndexKey: [String]] = [:]
    for (key, receipt) in zip(keys, try index.receipts(of: keys, in: draft.state)) {
      for value in receipt?.values ?? [] { holders[value, default: []].append(key) }
    }
    return holders
  }
}
