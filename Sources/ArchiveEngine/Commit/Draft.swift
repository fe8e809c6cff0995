/// A commit in the making: changes to values, and those to reserved records that follow from them.
final class Draft {
  private struct Record {
    var data: Data?
    /// What the store has. The outer nil means that this is not known.
    var stored: Data??
  }

  /// One key's summary, which maintainers change in place.
  final class KeySummary {
    let key: String
    var contents: Summary
    fileprivate let record: String
    /// What the store has. The outer nil means that this is damaged.
    fileprivate let stored: Data??

    fileprivate init(key: String, item: Cursor.Item) throws {
      let summary = try Summary.stored(in: item)
      self.key = key
      contents = summary ?? Summary()
      record = item.key
      stored = summary.map { _ in item.soundValue?.data }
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
  private var records: [String: Record] = [:]
  private var summaries: [String: KeySummary] = [:]
  private var prerequisites: [@Sendable (Engine) throws -> Void] = []
  /// The keys of the first `changes`. Few commits ask for them, so they are gathered late.
  private var changedKeys = Set<String>()
  private var completions: [(_ isCommitted: Bool) -> Void] = []
  private var hasMaintainers = false

  private static var damagedRecord: Data { Data([0]) }

  init(_ attempt: CommitAttempt, engine: Engine, dependsOnRanges: Bool) throws {
    self.dependsOnRanges = dependsOnRanges
    self.attempt = attempt
    self.engine = engine
    if attempt.mayAssume, engine.storage.keepsRecords {
      let known = engine.catalogCache.lastSeen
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
    guard !attempt.mayAssume || engine.mayHideValues(catalog) else { return assumptions += conditions }
    let values = try engine.visible(state).read(conditions.map(\.key))
    for (condition, value) in zip(conditions, values) where value?.revision != condition.revision {
      throw condition.conflict
    }
  }

  /// Adds changes to keys that have none yet, and lets each maintainer follow them.
  func add(_ newChanges: [Change]) throws {
    guard !newChanges.isEmpty else { return }
    if changes.isEmpty { changes.reserveCapacity(newChanges.count) }
    for change in newChanges { changes.append(change.stored) }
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
  func records(_ keys: [String]) throws -> [Data?] {
    for item in try state.readEach(keys.filter { records[$0] == nil }) {
      if let error = item.error, error.kind == .unknownKey { throw error }
      let data = item.soundValue?.data
      records[item.key] = item.isReadable ? Record(data: data, stored: .some(data)) : Record(data: Self.damagedRecord)
    }
    return keys.map { records[$0]?.data }
  }

  func record(_ key: String) throws -> Data? { try records([key])[0] }

  func set(_ data: Data?, forRecord key: String) { records[key, default: Record()].data = data }

  /// The names of the records in a scan that has no limit, with this draft's changes.
  func recordNames(in scan: KeyScan) throws -> [String] {
    let unchanged = try state.keys(in: scan).filter { records[$0] == nil }
    return (unchanged + records.filter { $0.value.data != nil && scan.contains($0.key) }.keys).sorted()
  }

  /// Some keys' summaries, with this draft's changes. The maintainers recover one that is damaged.
  func summaries(of keys: [String]) throws -> [KeySummary] {
    let unread = summaries.isEmpty ? keys : keys.filter { summaries[$0] == nil }
    var damaged: [KeySummary] = []
    summaries.reserveCapacity(summaries.count + unread.count)
    for (key, item) in zip(unread, try state.readEach(unread.map { Summary.family[$0] })) {
      guard summaries[key] == nil else { continue }
      let summary = try KeySummary(key: key, item: item)
      summaries[key] = summary
      if summary.stored == nil { damaged.append(summary) }
    }
    for maintainer in engine.maintainers where !damaged.isEmpty { try maintainer.recover(damaged, in: self) }
    return keys.compactMap { summaries[$0] }
  }

  func finish() throws -> StoreBatch {
    guard !isPutOff else {
      throw Prerequisite { [prerequisites, engine] in for work in prerequisites { try work(engine) } }
    }
    if let first = refusals.first { throw Refusals(first: first, all: refusals) }
    if catalog != storedCatalog ?? Catalog() { set(try catalog.encoded(), forRecord: Catalog.key) }
    guard !records.isEmpty || !summaries.isEmpty else { return StoreBatch(changes: changes, conditions: assumptions) }
    var changed = records.compactMap { $1.stored == .some($1.data) ? nil : StoreBatch.Change(key: $0, data: $1.data) }
    for summary in summaries.values {
      let data = summary.contents.record
      if summary.stored != .some(data) { changed.append(StoreBatch.Change(key: summary.record, data: data)) }
    }
    changed.sort { $0.key < $1.key }
    return StoreBatch(changes: changes + changed, conditions: assumptions)
  }
}
