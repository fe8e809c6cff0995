/// Decides which keys have each value of a unique index.
///
/// A write cannot give a key a value that another key has. But two keys can share one from before the index, or from a
/// program with an earlier version of it. Both are entered then, and both can still be saved.
final class UniqueValues {
  struct Claim {
    let key: String
    let oldValues: IndexKeys
    let values: IndexKeys
    let origin: IndexNote.Origin?
  }

  /// The positions of the claims that concern one value.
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
  /// A hidden value gives way, and has to go in the same commit: a clock that steps back would show it again.
  private var hiddenKeys: [String] = []

  init(_ claims: [Claim], in entries: IndexEntries, draft: Draft, refusesDuplicates: Bool) {
    self.claims = claims
    self.entries = entries
    self.draft = draft
    self.refusesDuplicates = refusesDuplicates
  }

  func settle() throws {
    if try settleIfUncontested() { return }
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

  /// An import brings only new keys, with values that no other key has. That needs no contests.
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

  /// The keys that had a value before and shared it with no other, which spares a remote store the read of its entry.
  ///
  /// A key that shares a value has an ordinary entry for it. That is nearly always absent, so it can be guessed.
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
      return store(holders: others + claimants, replacing: stored, in: contest)
    }
    let hidden = try draft.engine.hidden(among: others + claimants, in: draft.state)
    // A save replaces a hidden value, and a build leaves it hidden.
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

  private func holders(in contest: Contest, storedAs record: Data?) throws -> [String] {
    guard let record else { return [] }
    switch entries.reading(of: contest.name, content: record) {
    case .entry(let entry): return [entry.key]
    case .shared:
      let sharers = try draft.recordNames(in: entries.ordinaryRecords(of: contest.value)).map(entries.key)
      if !sharers.isEmpty { return sharers }
    case .damaged: break
    }
    // A damaged entry is taken to be that of the key whose summary lists it.
    guard !contest.earlierHolders.isEmpty else { throw entries.index.damage("has a damaged entry") }
    return contest.earlierHolders.map { claims[$0].key }
  }

  /// Leaves out the keys whose entries are stale: a value can go behind our back, or be saved over a damaged summary.
  private func standing(among keys: [String], holding value: IndexKey) throws -> [String] {
    try draft.summaries(of: keys).filter { summary in
      let listed = summary.contents[indexID: entries.index.id]
      guard listed?.contains(value) != false else { return false }
      if try draft.state.contains(summary.key) { return true }
      // The entry passes to another key, so this one's summary must not go on claiming it.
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

  /// A key that is refused keeps its old values, so whoever was to take one of those over is refused too.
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
  /// An error for each key that has a unique value which an earlier key has too.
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

  /// For those of some values that several keys share, these keys.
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
