/// Decides which key has each value of a unique index.
///
/// A write cannot give a key a value that another key has. But two keys can have had the same one since before the index.
/// Then one has the entry and the other waits as a duplicate, and both can still be saved.
struct UniqueValues {
  struct Claim {
    let key: String
    let oldValues: [IndexKey]
    let values: [IndexKey]
  }

  private let index: StoredIndex
  private let draft: Draft
  private let isBuilding: Bool

  init(_ index: StoredIndex, in draft: Draft, isBuilding: Bool) {
    self.index = index
    self.draft = draft
    self.isBuilding = isBuilding
  }

  /// Gives each key the entries of its values, or none of them.
  func settle(_ claims: [Claim]) throws {
    // One read serves all that follows.
    _ = try draft.records(claims.flatMap { ($0.oldValues + $0.values).map(index.stem) })
    for claim in claims { try release(claim) }
    let claimingKeys = Set(claims.map(\.key))
    let duplicates = try isBuilding || claims.allSatisfy(\.values.isEmpty) ? [:] : waitingDuplicates()
    var claimants: [IndexKey: [String]] = [:]
    for claim in claims { for value in claim.values { claimants[value, default: []].append(claim.key) } }
    var entered = Set<IndexKey>()
    var hiddenKeys: [String] = []
    for claim in claims {
      var refusedBy: String?
      var mustWait = false
      for value in claim.values {
        let owner = try owner(of: value).flatMap { claimingKeys.contains($0) ? nil : $0 }
        let stored = try ([owner].compactMap(\.self) + duplicates[value, default: []]).filter {
          // A value that has gone behind our back holds nothing.
          try !claimingKeys.contains($0) && draft.state.contains($0)
        }
        let other = claimants[value]?.first { $0 != claim.key }
        guard !stored.isEmpty || other != nil else { continue }
        // A hidden value gives way, and has to go in the same commit: a clock that steps back would show it again.
        let hidden = try draft.engine.hidden(among: stored + [claim.key], in: draft.state)
        hiddenKeys += stored.filter(hidden.contains)
        let visible = stored.filter { !hidden.contains($0) }
        if isBuilding, hidden.contains(claim.key) { hiddenKeys.append(claim.key) }
        let hadValue = isBuilding || claim.oldValues.contains(value) && !hidden.contains(claim.key)
        if !hadValue { refusedBy = refusedBy ?? visible.first ?? other }
        if entered.contains(value) || visible.contains(where: { $0 == owner }) { mustWait = true }
      }
      if let refusedBy {
        let error = index.duplicateError(key: claim.key, rival: refusedBy)
        draft.refusals.append(.init(key: claim.key, obstacle: refusedBy, error: error))
      } else if mustWait {
        index.mark(claim.key, as: .duplicate, in: draft)
      } else {
        entered.formUnion(claim.values)
        for value in claim.values {
          draft.set(StoredIndex.Entry(value: value, key: claim.key).record, forRecord: index.stem(of: value))
        }
      }
    }
    try draft.remove(hiddenKeys)
  }

  private func release(_ claim: Claim) throws {
    for name in claim.oldValues.map(index.stem) {
      // A damaged entry is taken to be that of the key whose receipt lists it.
      let owner = try draft.record(name).flatMap(StoredIndex.Entry.init)?.key
      if owner == nil || owner == claim.key { draft.set(nil, forRecord: name) }
    }
  }

  private func owner(of value: IndexKey) throws -> String? {
    guard let record = try draft.record(index.stem(of: value)) else { return nil }
    guard let owner = StoredIndex.Entry(record)?.key else { throw index.damagedEntry }
    // An entry is left behind when its key is saved over a damaged receipt.
    let receipt = try draft.record(index.receipts[owner]).flatMap(StoredIndex.Receipt.init)
    return receipt?.values.contains(value) == false ? nil : owner
  }

  /// The keys that have each value without having its entry.
  private func waitingDuplicates() throws -> [IndexKey: [String]] {
    guard !index.isBuilt else { return [:] }
    let keys = try index.waitingKeys(in: draft.state).filter { $0.wait == .duplicate }.map(\.key)
    var holders: [IndexKey: [String]] = [:]
    for (key, receipt) in zip(keys, try index.receipts(of: keys, in: draft.state)) {
      for value in receipt?.values ?? [] { holders[value, default: []].append(key) }
    }
    return holders
  }
}
