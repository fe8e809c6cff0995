/// Decides which key has each value of a unique index.
///
/// A write cannot give a key a value that another key has. But two keys can have had the same one since before the index.
/// Then one has the entry and the other waits as a duplicate, and both can still be saved.
final class UniqueValues {
  struct Claim {
    let key: String
    let oldValues: [IndexKey]
    let values: [IndexKey]
    /// For a copy, the keys that have each of its values in the source.
    let sharers: [IndexKey: Set<String>]
  }

  private enum Outcome {
    case granted, mustWait
    case refused(by: String)
  }

  private let index: StoredIndex
  private let draft: Draft
  private let claims: [Claim]
  private let isBuilding: Bool
  private let claimingKeys: Set<String>
  /// The positions of the claims to each value.
  private var claimants: [IndexKey: [Int]] = [:]
  private var duplicates: [IndexKey: [String]] = [:]
  private var enteredValues = Set<IndexKey>()
  /// A hidden value gives way, and has to go in the same commit: a clock that steps back would show it again.
  private var hiddenKeys: [String] = []

  init(_ claims: [Claim], to index: StoredIndex, in draft: Draft, isBuilding: Bool) {
    self.claims = claims
    self.index = index
    self.draft = draft
    self.isBuilding = isBuilding
    claimingKeys = Set(claims.map(\.key))
    for (position, claim) in claims.enumerated() {
      for value in claim.values { claimants[value, default: []].append(position) }
    }
  }

  /// Gives each key the entries of all its values, or of none.
  func settle() throws {
    // One read serves all that follows.
    _ = try draft.records(claims.flatMap { ($0.oldValues + $0.values).map(index.stem) })
    if !isBuilding, !claimants.isEmpty { duplicates = try index.waitingDuplicates(in: draft.state) }
    for claim in claims { try release(claim) }
    var refused: [(position: Int, rival: String)] = []
    for (position, claim) in claims.enumerated() {
      var mustWait = false
      var rival: String?
      for value in claim.values where rival == nil {
        switch try judge(claim, to: value) {
        case .granted: break
        case .mustWait: mustWait = true
        case .refused(let key): rival = key
        }
      }
      if let rival {
        refused.append((position, rival))
      } else if mustWait {
        index.mark(claim.key, as: .duplicate, in: draft)
      } else {
        enter(claim)
      }
    }
    refuse(refused)
    try draft.remove(hiddenKeys)
  }

  private func judge(_ claim: Claim, to value: IndexKey) throws -> Outcome {
    let owner = try owner(of: value)
    guard owner != nil || duplicates[value] != nil || claimants[value]?.count != 1 else { return .granted }
    let isHidden = try !draft.engine.hidden(among: [claim.key], in: draft.state).isEmpty
    if isBuilding, isHidden { hiddenKeys.append(claim.key) }
    let hadValue = isBuilding || claim.oldValues.contains(value) && !isHidden
    let standingOwner = try owner.flatMap { try isInTheWay($0) ? $0 : nil }
    if !hadValue {
      func isStranger(_ key: String) -> Bool { key != claim.key && claim.sharers[value]?.contains(key) != true }
      let rival =
        try standingOwner.flatMap { isStranger($0) ? $0 : nil }
        ?? duplicates[value]?.first { try isStranger($0) && isInTheWay($0) }
        ?? claimants[value]?.lazy.map { self.claims[$0].key }.first(where: isStranger)
      if let rival { return .refused(by: rival) }
    }
    return standingOwner != nil || enteredValues.contains(value) ? .mustWait : .granted
  }

  /// Whether a key's stored value will still be there after this commit.
  private func isInTheWay(_ key: String) throws -> Bool {
    // A value can also have gone behind our back.
    guard !claimingKeys.contains(key), try draft.state.contains(key) else { return false }
    guard try !draft.engine.hidden(among: [key], in: draft.state).isEmpty else { return true }
    hiddenKeys.append(key)
    return false
  }

  private func enter(_ claim: Claim) {
    enteredValues.formUnion(claim.values)
    for value in claim.values {
      draft.set(StoredIndex.Entry(value: value, key: claim.key).record, forRecord: index.stem(of: value))
    }
  }

  /// A key that is refused keeps its old values, so whoever was to take one of those over is refused too.
  private func refuse(_ first: [(position: Int, rival: String)]) {
    var pending = first[...]
    var seen = Set(first.map(\.position))
    while let (position, rival) = pending.popFirst() {
      let claim = claims[position]
      let error = index.duplicateError(key: claim.key, rival: rival)
      draft.refusals.append(.init(key: claim.key, mayPass: true, error: error))
      for value in claim.oldValues {
        let heirs = claimants[value, default: []].filter { !claims[$0].oldValues.contains(value) }
        for heir in heirs where seen.insert(heir).inserted { pending.append((heir, claim.key)) }
      }
    }
  }

  private func release(_ claim: Claim) throws {
    for name in claim.oldValues.map(index.stem) {
      // A damaged entry is taken to be that of the key whose receipt lists it.
      let owner = try draft.record(name).flatMap(StoredIndex.Entry.init)?.key
      if owner == nil || owner == claim.key { draft.set(nil, forRecord: name) }
    }
  }

  /// The key outside these claims that has a value's entry.
  private func owner(of value: IndexKey) throws -> String? {
    guard let record = try draft.record(index.stem(of: value)) else { return nil }
    guard let owner = StoredIndex.Entry(record)?.key else { throw index.damagedEntry }
    guard !claimingKeys.contains(owner) else { return nil }
    // An entry is left behind when its key is saved over a damaged receipt.
    let receipt = try draft.record(index.receipts[owner]).flatMap(StoredIndex.Receipt.init)
    return receipt?.values.contains(value) == false ? nil : owner
  }
}

extension StoredIndex {
  /// The keys that have each value without having its entry.
  func waitingDuplicates(in state: any StoreSnapshot) throws -> [IndexKey: [String]] {
    guard definition.isUnique, !isBuilt else { return [:] }
    let keys = try waitingKeys(in: state).filter { $0.wait == .duplicate }.map(\.key)
    var holders: [IndexKey: [String]] = [:]
    for (key, receipt) in zip(keys, try receipts(of: keys, in: state)) {
      for value in receipt?.values ?? [] { holders[value, default: []].append(key) }
    }
    return holders
  }

  /// For each value that some waiting key has, all keys that have it. That with the entry comes first.
  func sharers(in state: any StoreSnapshot) throws -> [IndexKey: [String]] {
    var sharers = try waitingDuplicates(in: state)
    let values = sharers.keys.sorted { $0.precedes($1) }
    for (value, record) in zip(values, try state.readEach(values.map(stem))) {
      if let owner = record.soundValue.flatMap({ Entry($0.data) })?.key { sharers[value]?.insert(owner, at: 0) }
    }
    return sharers
  }

  /// An error for each key that has a unique value which an earlier key has too.
  func duplicates(in state: any StoreSnapshot) throws -> [ArchiveError] {
    let pairs = try sharers(in: state).values.flatMap { keys in keys.dropFirst().map { (key: $0, rival: keys[0]) } }
    return pairs.sorted(by: <).map(duplicateError)
  }
}
