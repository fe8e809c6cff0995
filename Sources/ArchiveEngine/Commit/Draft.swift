/// A commit in the making: changes to values, and those to reserved records that follow from them.
final class Draft {
  private struct Record {
    var data: Data?
    /// What the store has. The outer nil means that this is not known.
    var stored: Data??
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
  private var prerequisites: [@Sendable (Engine) throws -> Void] = []
  /// The keys of the first `changes`. Few commits ask for them, so they are gathered late.
  private var changedKeys = Set<String>()
  private var completions: [(_ isCommitted: Bool) -> Void] = []
  private var hasMaintainers = false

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

  /// Some reserved records, with this draft's changes. A damaged one reads as empty, so that it can be replaced.
  func records(_ keys: [String]) throws -> [Data?] {
    for item in try state.readEach(keys.filter { records[$0] == nil }) {
      if let error = item.error, error.kind == .unknownKey { throw error }
      let data = item.soundValue?.data
      records[item.key] = item.isReadable ? Record(data: data, stored: .some(data)) : Record(data: Data())
    }
    return keys.map { records[$0]?.data }
  }

  func record(_ key: String) throws -> Data? { try records([key])[0] }

  func set(_ data: Data?, forRecord key: String) { records[key, default: Record()].data = data }

  func finish() throws -> StoreBatch {
    guard !isPutOff else {
      throw Prerequisite { [prerequisites, engine] in for work in prerequisites { try work(engine) } }
    }
    if let first = refusals.first { throw Refusals(first: first, all: refusals) }
    if catalog != storedCatalog ?? Catalog() { set(try catalog.encoded(), forRecord: Catalog.key) }
    guard !records.isEmpty else { return StoreBatch(changes: changes, conditions: assumptions) }
    let changed = records.compactMap { $1.stored == .some($1.data) ? nil : StoreBatch.Change(key: $0, data: $1.data) }
    return StoreBatch(changes: changes + changed.sorted { $0.key < $1.key }, conditions: assumptions)
  }
}
