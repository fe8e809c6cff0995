/// Updates one unique index for a commit, and refuses the changes that would create a duplicate.
///
/// If the index `isBinding`, a write cannot give a key a value that another key has. But two keys can already share a
/// value, from before the index existed or from a program with an earlier version of it. Both keys are then indexed,
/// and can still be saved.
final class UniqueValues {
  /// One changed key, with its index values before and after the commit.
  struct Claim {
    let key: String
    let oldValues: IndexKeys
    let values: IndexKeys
    let origin: IndexNote.Origin?
  }

  /// One index value, with the positions in `claims` of the keys that will have it and of those that had it.
  private struct Contest {
    let value: IndexKey
    let name: String
    var claimants: [Int] = []
    var earlierHolders: [Int] = []
  }

  private let claims: [Claim]
  private let entries: IndexEntries
  private let draft: Draft
  private let refusesDuplicates: Bool
  private var contests: [Contest] = []
  private var contestPositions: [IndexKey: Int] = [:]
  private lazy var claimingKeys = Set(claims.map(\.key))
  private var refused: [(position: Int, rival: String)] = []
  /// Expired keys that give up their value to another key. They are removed in the same commit, since a clock that is
  /// set back would otherwise show a duplicate.
  private var hiddenKeys: [String] = []

  init(_ claims: [Claim], in entries: IndexEntries, draft: Draft, refusesDuplicates: Bool) {
    self.claims = claims
    self.entries = entries
    self.draft = draft
    self.refusesDuplicates = refusesDuplicates
  }

  /// Writes the index's reserved records for all claims, and adds any refusals to the draft. It also removes expired
  /// keys whose values are claimed.
  func settle() throws {
    let isSettled = try settleIfUncontested()
    if isSettled { return }
    for (position, claim) in claims.enumerated() {
      for value in claim.values { contests[contestPosition(of: value)].claimants.append(position) }
      for value in claim.oldValues { contests[contestPosition(of: value)].earlierHolders.append(position) }
    }
    let soleHolders = try draft.engine.storage.isRemote ? soleHoldersBySummaries() : [:]
    let unknown = contests.filter { soleHolders[$0.value] == nil }
    for (contest, record) in zip(unknown, try draft.records(unknown.map(\.name))) {
      try settle(contest, heldBy: holders(in: contest, storedAs: record))
    }
    for contest in contests where contest.claimants != contest.earlierHolders {
      if let holder = soleHolders[contest.value] { try settle(contest, heldBy: [holder]) }
    }
    refuse()
    try draft.remove(hiddenKeys)
  }

  /// The fast path for new keys whose values no other key has, as in a bulk save. Returns false, and sets nothing, in
  /// any other case.
  private func settleIfUncontested() throws -> Bool {
    guard claims.allSatisfy({ $0.oldValues.isEmpty }) else { return false }
    var names: [String] = []
    var contents: [Data] = []
    for claim in claims {
      for value in claim.values {
        names.append(entries.uniqueName(of: value))
        contents.append(entries.uniqueContent(of: IndexEntry(value: value, key: claim.key)))
      }
    }
    return try draft.createRecords(names, with: contents)
  }

  /// Returns the values that a changed key held alone, each with that key. This saves a remote store the read of those
  /// values' reserved records.
  ///
  /// A key that shares a value has an ordinary record for it (see `IndexEntries`). That record is nearly always absent,
  /// so `GuessingState` guesses it without a round trip.
  private func soleHoldersBySummaries() throws -> [IndexKey: String] {
    let held = contests.filter { $0.earlierHolders.count == 1 && !draft.hasSeen(record: $0.name) }
      .map { IndexEntry(value: $0.value, key: claims[$0.earlierHolders[0]].key) }
    let unshared = zip(held, try draft.records(held.map(entries.ordinaryName))).filter { $1 == nil }
    return Dictionary(uniqueKeysWithValues: unshared.map { ($0.0.value, $0.0.key) })
  }

  private func contestPosition(of value: IndexKey) -> Int {
    if let position = contestPositions[value] { return position }
    contestPositions[value] = contests.count
    contests.append(Contest(value: value, name: entries.uniqueName(of: value)))
    return contests.count - 1
  }

  private func settle(_ contest: Contest, heldBy stored: [String]) throws {
    let others = stored.filter { !claimingKeys.contains($0) }
    let claimants = contest.claimants.map { claims[$0].key }
    guard !claimants.isEmpty, claimants.count + others.count > 1 else {
      store(holders: others + claimants, replacing: stored, in: contest)
      return
    }
    let hidden = try draft.engine.hidden(among: others + claimants, in: draft.state)
    // Remove the expired keys. That does not affect a key that this commit saves, since `Draft.remove` skips it. A
    // build does not save, so its expired claimants are removed too.
    hiddenKeys += (others + claimants).filter(hidden.contains)
    let standing = try standing(among: others.filter { !hidden.contains($0) }, holding: contest.value)
    let hadValue = Set(stored).subtracting(hidden)
    for position in contest.claimants where refusesDuplicates && !hadValue.contains(claims[position].key) {
      let claim = claims[position]
      let sharers = claim.origin?.sharers[contest.value] ?? []
      let rival = (standing + claimants).first { $0 != claim.key && !sharers.contains($0) }
      if let rival { refused.append((position, rival)) }
    }
    store(holders: standing + claimants, replacing: stored, in: contest)
  }

  /// Returns the keys that have the contested value before this commit, given the reserved record under that value's
  /// `uniqueName`.
  private func holders(in contest: Contest, storedAs record: Data?) throws -> [String] {
    guard let record else { return [] }
    switch entries.reading(of: contest.name, content: record) {
    case .entry(let entry): return [entry.key]
    case .shared:
      let sharers = try draft.recordNames(in: entries.ordinaryRecords(of: contest.value)).map(entries.key)
      if !sharers.isEmpty { return sharers }
    case .damaged: break
    }
    // The reserved record is damaged, so go by the changed keys whose `Summary` lists the value.
    guard !contest.earlierHolders.isEmpty else { throw entries.index.damage("has a damaged entry") }
    return contest.earlierHolders.map { claims[$0].key }
  }

  /// Returns the keys that really still have `value`. An entry can be stale if another program deleted the key's value,
  /// or if the key was saved while its `Summary` was damaged. For a deleted key, this also removes `value` from the
  /// key's summary.
  private func standing(among keys: [String], holding value: IndexKey) throws -> [String] {
    try draft.summaries(of: keys).filter { summary in
      let listed = summary.contents[indexID: entries.index.id]
      guard listed?.contains(value) != false else { return false }
      if try draft.state.contains(summary.key) { return true }
      // This key has been deleted and its entry passes to another key, so remove the index value from its `Summary`.
      _ = summary.contents.replaceValues(
        inIndex: entries.index.id, with: listed.map { IndexKeys($0.filter { $0 != value }) })
      return false
    }.map(\.key)
  }

  private func store(holders: [String], replacing earlier: [String], in contest: Contest) {
    let sole = holders.count == 1 ? IndexEntry(value: contest.value, key: holders[0]) : nil
    let content = sole.map(entries.uniqueContent) ?? IndexEntries.sharedContent
    draft.set(holders.isEmpty ? nil : content, forRecord: contest.name)
    guard holders.count > 1 || earlier.count > 1 else { return }
    let sharers = Set(holders.count > 1 ? holders : [])
    for key in sharers.symmetricDifference(earlier.count > 1 ? earlier : []) {
      let entry = IndexEntry(value: contest.value, key: key)
      let content = sharers.contains(key) ? entries.ordinaryContent(of: entry) : nil
      draft.set(content, forRecord: entries.ordinaryName(of: entry))
    }
  }

  /// Adds the refusals to the draft. A refused key keeps its old values, so any key that was to take one of them over
  /// is refused too.
  private func refuse() {
    var seen = Set<Int>()
    var pending = refused.sorted { $0.position < $1.position }.filter { seen.insert($0.position).inserted }[...]
    while let (position, rival) = pending.popFirst() {
      let claim = claims[position]
      let error = entries.index.definition.duplicateError(key: claim.key, rival: rival)
      draft.refusals.append(.init(key: claim.key, mayPass: true, error: error))
      for value in claim.oldValues {
        let heirs = contests[contestPosition(of: value)].claimants.filter { !claims[$0].oldValues.contains(value) }
        for heir in heirs where seen.insert(heir).inserted { pending.append((heir, claim.key)) }
      }
    }
  }
}

extension IndexEntries {
  /// Returns an error for each key that shares a unique value with an earlier key.
  func duplicates(in state: any StoreSnapshot) throws -> [ArchiveError] {
    guard index.definition.isUnique else { return [] }
    var duplicates: [ArchiveError] = []
    var first: (stem: [UInt8], key: String)?
    var cursor = Cursor(all)
    while let names = try cursor.nextKeys(in: state) {
      for name in names where name.utf8.contains(UInt8(ascii: " ")) {
        let stem = Array(name.utf8.prefix { $0 != UInt8(ascii: " ") })
        if let first, first.stem == stem {
          duplicates.append(index.definition.duplicateError(key: key(inOrdinaryName: name), rival: first.key))
        } else {
          first = (stem, key(inOrdinaryName: name))
        }
      }
    }
    return duplicates
  }

  /// Returns each of `values` that several keys share, with those keys.
  func sharers(of values: [IndexKey], in state: any StoreSnapshot) throws -> [IndexKey: Set<String>] {
    guard index.definition.isUnique else { return [:] }
    var sharers: [IndexKey: Set<String>] = [:]
    for (value, record) in zip(values, try state.readEach(values.map(uniqueName)))
    where record.soundValue?.data == Self.sharedContent && sharers[value] == nil {
      sharers[value] = Set(try state.keys(in: ordinaryRecords(of: value)).map(key))
    }
    return sharers
  }
}
