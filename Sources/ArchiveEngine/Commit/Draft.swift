/// A commit that is being put together: changes to values, and the changes to reserved records that follow from them.
///
/// Each attempt of `Engine.commit` has a new draft. The commit's plan closure adds changes, each `Maintainer` adds its
/// reserved records, and `finish()` turns the result into a batch.
final class Draft {
  /// One key's `Summary`, which each `Maintainer` changes in place.
  final class KeySummary {
    let key: String
    var contents = Summary()
    fileprivate let record: String
    /// The stored bytes of the `Summary`. Nil if the key has none, or if they could not be read.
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
  /// Whether the commit depends on ranges of keys that the caller has listed.
  let dependsOnRanges: Bool
  var catalog: Catalog
  /// The changes that break the rule of a `Maintainer`, such as a unique index. If there are any, `finish()` throws
  /// them.
  var refusals: [Refusals.Refusal] = []
  private let attempt: CommitAttempt
  /// The catalog as it is before this commit. Nil if the store has none.
  private let storedCatalog: Catalog?
  /// What the draft has taken to be true without reading it. These become the batch's conditions.
  private var assumptions: [StoreBatch.Condition] = []
  private var changes: [StoreBatch.Change] = []
  private var records = DraftRecords()
  private var summaries: [KeySummary] = []
  /// A lookup table for the first `summariesByKey.count` elements of `summaries`, in which no key occurs twice.
  ///
  /// It is filled lazily. A bulk save asks for its keys once and in ascending order, and so never needs it.
  private var summariesByKey: [String: KeySummary] = [:]
  private var prerequisites: [@Sendable (Engine) throws -> Void] = []
  /// The keys of the first `changedKeys.count` elements of `changes`. It is filled lazily, since few commits need it.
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

  /// The store as it is before this commit, including expired values and reserved records.
  var state: any StoreSnapshot { attempt.state }

  /// Whether `putOff(until:)` may be used for optional work, such as removing expired values. Required work may always
  /// use it.
  var mayBePutOff: Bool { attempt.mayBePutOff }

  var isPutOff: Bool { !prerequisites.isEmpty }

  /// Abandons this draft. `work` runs first and makes commits of its own, and then the commit's plan closure runs again
  /// on a new draft.
  func putOff(until work: @escaping @Sendable (Engine) throws -> Void) { prerequisites.append(work) }

  /// Registers a closure to call when this attempt ends, so that a `Maintainer` can update what it keeps in memory. An
  /// unknown outcome is reported as not committed.
  func whenEnded(_ completion: @escaping (_ isCommitted: Bool) -> Void) { completions.append(completion) }

  func end(isCommitted: Bool) { for completion in completions { completion(isCommitted) } }

  /// Throws `conflict` unless the user's conditions hold for what readers see, or leaves that check to the backend.
  func check(_ conditions: [StoreBatch.Condition]) throws {
    guard !conditions.isEmpty else { return }
    // The backend knows nothing of expiry, and would accept the revision of an expired value. It can check for absence,
    // though, since a key that is not stored is absent for readers too.
    let storeCanCheck = !engine.mayHideValues(catalog) || conditions.allSatisfy { $0.revision == nil }
    if attempt.mayAssume, storeCanCheck {
      assumptions += conditions
      return
    }
    let values = try engine.visible(state).read(conditions.map(\.key))
    for (condition, value) in zip(conditions, values) where value?.revision != condition.revision {
      throw condition.conflict
    }
  }

  /// Adds changes, and lets each `Maintainer` update its reserved records to match. The draft must not change these
  /// keys already.
  func add(_ newChanges: [Change]) throws {
    guard !newChanges.isEmpty else { return }
    if changes.isEmpty { changes.reserveCapacity(newChanges.count) }
    for position in newChanges.indices { changes.append(newChanges[position].stored) }
    // A store without a catalog has no reserved records to maintain, until it is used as a cache or a change has
    // `notes`, such as a deadline.
    hasMaintainers = hasMaintainers || storedCatalog != nil || engine.asksForRecords(newChanges)
    guard hasMaintainers else { return }
    for maintainer in engine.maintainers { try maintainer.update(for: newChanges, in: self) }
  }

  /// Adds a removal for each of `keys` that this draft does not change already.
  func remove(_ keys: [String]) throws {
    var seen = Set<String>()
    try add(keys.filter { !isChanging($0) && seen.insert($0).inserted }.map { Change(key: $0, data: nil) })
  }

  func isChanging(_ key: String) -> Bool {
    changedKeys.formUnion(changes[changedKeys.count...].map(\.key))
    return changedKeys.contains(key)
  }

  /// Reads reserved records, including this draft's changes to them.
  ///
  /// An unreadable record is returned as bytes that fail their checksum, so that callers treat it as damaged and can
  /// replace it.
  func records(_ keys: [String]) throws -> [Data?] { try records.read(keys, from: state) }

  func record(_ key: String) throws -> Data? { try records([key])[0] }

  /// Whether this draft has read or set a reserved record.
  func hasSeen(record key: String) -> Bool { records.contains(key) }

  func set(_ data: Data?, forRecord key: String) { records.set(data, forKey: key) }

  /// Creates the reserved records and returns true. If one already exists, is named twice or has been seen by this
  /// draft before, this sets none and returns false.
  func createRecords(_ keys: [String], with contents: [Data]) throws -> Bool {
    try records.create(keys, with: contents, in: state)
  }

  /// Sets a reserved record without tracking it, which is faster. Nothing else in this commit may read or set that
  /// record.
  func setOnce(_ data: Data, forRecord key: String) { records.setOnce(data, forKey: key) }

  /// Lists the reserved records in `scan`, including this draft's changes. The scan must have no limit.
  func recordNames(in scan: KeyScan) throws -> [String] { try records.names(in: scan, over: state) }

  /// Returns the `Summary` of each of `keys`, including this draft's changes. A damaged summary is rebuilt, which can
  /// add changes to this draft.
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

  /// Returns the batch to apply. Throws `Prerequisite` if the draft was put off, and `Refusals` if a change broke a
  /// rule.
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
