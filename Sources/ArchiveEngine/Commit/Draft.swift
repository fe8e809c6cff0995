/// A commit in the making: changes to values, and those to reserved records that follow from them.
final class Draft {
  /// One key's summary, which maintainers change in place.
  final class KeySummary {
    let key: String
    var contents = Summary()
    fileprivate let record: String
    /// What the store has, unless that is damaged.
    fileprivate var stored: Data?
    fileprivate var isDamaged = false

    fileprivate init(key: String, record: String) {
      self.key = key
      self.record = record
    }

    fileprivate func load(_ item: Cursor.Item) throws {
      let summary = try Summary.stored(in: item)
      contents = summary ?? Summary()
      stored = item.soundValue?.data
      isDamaged = summary == nil
    }
  }

  let engine: Engine
  /// Whether the caller has listed keys before this commit.
  let dependsOnRanges: Bool
  var catalog: Catalog
  var refusals: [Refusals.Refusal] = []
  private let attempt: CommitAttempt
  /// Nil if the store has none.
  private let storedCatalog: Catalog?
  private var assumptions: [StoreBatch.Condition] = []
  private var changes: [StoreBatch.Change] = []
  private var records = DraftRecords()
  private var summaries: [KeySummary] = []
  /// Has as many of the first `summaries` as its count says, since no key is there twice. An import asks for its keys
  /// once and in order, so the rest are added only when a key has to be looked up.
  private var summariesByKey: [String: KeySummary] = [:]
  private var prerequisites: [@Sendable (Engine) throws -> Void] = []
  /// Likewise, the keys of the first `changes`. Few commits ask for them.
  private var changedKeys = Set<String>()
  private var completions: [(_ isCommitted: Bool) -> Void] = []
  private var hasMaintainers = false

  init(_ attempt: CommitAttempt, engine: Engine, dependsOnRanges: Bool) throws {
    self.dependsOnRanges = dependsOnRanges
    self.attempt = attempt
    self.engine = engine
    if attempt.mayAssume, engine.storage.keepsRecords, let known = engine.catalogCache.lastSeen {
      storedCatalog = known.catalog
      assumptions = known.condition
    } else {
      storedCatalog = try engine.storage.keepsRecords ? engine.catalogCache.catalog(in: attempt.state) : nil
    }
    catalog = storedCatalog ?? Catalog()
  }

  /// The store before this commit, with hidden values and reserved records.
  var state: any StoreSnapshot { attempt.state }

  /// Whether ``putOff(until:)`` may be used for work that is due, but not needed.
  var mayBePutOff: Bool { attempt.mayBePutOff }

  var isPutOff: Bool { !prerequisites.isEmpty }

  /// Gives this draft up. The commit is tried again after `work`, which makes commits of its own.
  func putOff(until work: @escaping @Sendable (Engine) throws -> Void) { prerequisites.append(work) }

  /// Lets a maintainer bring what it keeps in memory into line with the outcome. An unknown one counts as a failure.
  func whenEnded(_ completion: @escaping (_ isCommitted: Bool) -> Void) { completions.append(completion) }

  func end(isCommitted: Bool) { for completion in completions { completion(isCommitted) } }

  /// Throws a user's conflict unless some conditions hold for what readers see.
  func check(_ conditions: [StoreBatch.Condition]) throws {
    guard !conditions.isEmpty else { return }
    // A key that is not stored is absent for readers too, while one that is stored may be hidden.
    let storeCanCheck = !engine.mayHideValues(catalog) || conditions.allSatisfy { $0.revision == nil }
    if attempt.mayAssume, storeCanCheck { return assumptions += conditions }
    let values = try engine.visible(state).read(conditions.map(\.key))
    for (condition, value) in zip(conditions, values) where value?.revision != condition.revision {
      throw condition.conflict
    }
  }

  /// Adds changes to keys that have none yet, and lets each maintainer follow them.
  func add(_ newChanges: [Change]) throws {
    guard !newChanges.isEmpty else { return }
    if changes.isEmpty { changes.reserveCapacity(newChanges.count) }
    for position in newChanges.indices { changes.append(newChanges[position].stored) }
    // Without a catalog there are no records to keep, until a note or a cache asks for some.
    hasMaintainers = hasMaintainers || storedCatalog != nil || engine.asksForRecords(newChanges)
    guard hasMaintainers else { return }
    for maintainer in engine.maintainers { try maintainer.update(for: newChanges, in: self) }
  }

  /// Removes those of some keys that this commit does not change already.
  func remove(_ keys: [String]) throws {
    var seen = Set<String>()
    try add(keys.filter { !isChanging($0) && seen.insert($0).inserted }.map { Change(key: $0, data: nil) })
  }

  func isChanging(_ key: String) -> Bool {
    changedKeys.formUnion(changes[changedKeys.count...].map(\.key))
    return changedKeys.contains(key)
  }

  /// Some reserved records, with this draft's changes. One that cannot be read fails its checksum, and can be replaced.
  func records(_ keys: [String]) throws -> [Data?] { try records.read(keys, from: state) }

  func record(_ key: String) throws -> Data? { try records([key])[0] }

  /// Whether this draft has read or set a record.
  func hasSeen(record key: String) -> Bool { records.contains(key) }

  func set(_ data: Data?, forRecord key: String) { records.set(data, forKey: key) }

  /// Sets some records if none of them exists or is named twice, and else changes nothing.
  func createRecords(_ keys: [String], with contents: [Data]) throws -> Bool {
    try records.create(keys, with: contents, in: state)
  }

  /// Sets a record that nothing else in this commit reads or sets, which takes no bookkeeping.
  func setOnce(_ data: Data, forRecord key: String) { records.setOnce(data, forKey: key) }

  /// The names of the records in a scan that has no limit, with this draft's changes.
  func recordNames(in scan: KeyScan) throws -> [String] { try records.names(in: scan, over: state) }

  /// Some keys' summaries, with this draft's changes. The maintainers recover one that is damaged.
  func summaries(of keys: [String]) throws -> [KeySummary] {
    let firstNew = summaries.count
    let areAllNew = firstNew == 0 && keys.indices.dropFirst().allSatisfy { keys[$0 - 1] < keys[$0] }
    for summary in summaries[summariesByKey.count...] { summariesByKey[summary.key] = summary }
    let found = keys.map { key in
      if !areAllNew, let known = summariesByKey[key] { return known }
      let summary = KeySummary(key: key, record: Summary.family[key])
      if !areAllNew { summariesByKey[key] = summary }
      summaries.append(summary)
      return summary
    }
    let unread = Array(summaries[firstNew...])
    let items = try state.readEach(unread.map(\.record))
    for position in items.indices where items[position].isPresent {
      try unread[position].load(items[position])
    }
    let damaged = unread.filter(\.isDamaged)
    for maintainer in engine.maintainers where !damaged.isEmpty { try maintainer.recover(damaged, in: self) }
    return found
  }

  func finish() throws -> StoreBatch {
    guard !isPutOff else {
      throw Prerequisite { [prerequisites, engine] in for work in prerequisites { try work(engine) } }
    }
    if let first = refusals.first { throw Refusals(first: first, all: refusals) }
    if catalog != storedCatalog ?? Catalog() {
      set(try catalog.encoded(), forRecord: Catalog.key)
      whenEnded { [engine] _ in engine.catalogCache.forget() }
    }
    var changes = exchange(&changes, with: [])
    changes.reserveCapacity(changes.count + records.changeCount + summaries.count)
    records.appendChanges(to: &changes)
    for summary in summaries {
      let data = summary.contents.record
      if summary.isDamaged || summary.stored != data { changes.append(.init(key: summary.record, data: data)) }
    }
    if storedCatalog != nil {
      for maintainer in engine.maintainers { maintainer.complete(&changes, in: self) }
    }
    return StoreBatch(changes: changes, conditions: assumptions)
  }
}
