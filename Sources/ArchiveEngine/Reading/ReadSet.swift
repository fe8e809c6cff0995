import StoreSupport

/// The keys and ranges that some work has read, with the result of each read, including absences.
///
/// A `Recorder` collects the set. A commit checks before writing that the results are unchanged, and an observer checks
/// the same after each hint that the store has changed.
package struct ReadSet: Sendable {
  /// What a read found under one key.
  package enum Seen: Equatable, Sendable {
    /// The value's revision, or nil for an absent key. A backend can check this itself, as a condition of a batch.
    case revision(Revision?)
    /// A hash of the value's bytes. Unlike a revision, it is always small, and changes only when the value does.
    case digest(Int)
    case damaged

    var isRevision: Bool { if case .revision = self { true } else { false } }

    package func matches(_ item: Cursor.Item) -> Bool {
      switch self {
      case .revision(let revision): item.isReadable && revision == item.soundValue?.revision
      case .digest(let digest): digest == item.soundValue.map { Digest(of: $0).value }
      case .damaged: !item.isReadable
      }
    }
  }

  /// One listing, count or scan of a range of keys.
  struct RangeRead {
    enum Kind { case keys, count, values, hiddenKeys }

    let kind: Kind
    let scan: KeyScan
    /// A hash of the result or, for a count, the count itself.
    let digest: Int
    /// The result as conditions that a remote store can check itself: which keys the range had, and the revisions of
    /// the values that were read.
    var conditions: (range: StoreBatch.RangeCondition, revisions: [StoreBatch.Condition])?
  }

  package internal(set) var keys: [(key: String, seen: Seen)] = []
  var ranges: [RangeRead] = []
  /// What the call that made these reads has learnt about a remote store. Nil for a local store.
  var memory: CallMemory?

  package init() {}

  package var hasRanges: Bool { !ranges.isEmpty }

  var conditions: [StoreBatch.Condition] {
    keys.compactMap { if case .revision(let revision) = $1 { .init(key: $0, revision: revision) } else { nil } }
  }

  /// Whether every read is a key's revision, so that any backend can check the whole set as conditions.
  var isOnlyConditions: Bool { ranges.isEmpty && keys.allSatisfy(\.seen.isRevision) }

  /// Returns `planned` with all of these reads as conditions, for a remote store. Nil if some read cannot be expressed
  /// as a condition.
  func conditioning(_ planned: StoreBatch) -> StoreBatch? {
    guard keys.allSatisfy(\.seen.isRevision) else { return nil }
    var batch = planned
    batch.conditions += conditions
    for range in ranges {
      guard let conditions = range.conditions else { return nil }
      if !conditions.range.scan.isEmpty { batch.ranges.append(conditions.range) }
      batch.conditions += conditions.revisions
    }
    return batch
  }

  /// Whether any of the failed conditions may belong to these reads.
  func overlaps(_ failed: FailedConditions) -> Bool {
    if failed.includesRange, hasRanges { return true }
    let failedKeys = Set(failed.keys)
    return keys.contains { failedKeys.contains($0.key) }
      || ranges.contains { $0.conditions?.revisions.contains { failedKeys.contains($0.key) } == true }
  }

  /// Whether a single call to the store can check the whole set.
  var isOneRead: Bool { keys.count <= Self.keysPerRead && isOnlyConditions }

  private static var keysPerRead: Int { 200 }

  package mutating func add(_ other: ReadSet) {
    keys += other.keys
    ranges += other.ranges
  }

  /// Whether repeating the reads in `state` gives the same results.
  package func holds(in state: any StoreSnapshot) throws -> Bool {
    try Self.changedKeys(among: keys, in: state, stopsAtFirst: true).isEmpty && rangesHold(in: state)
  }

  /// Checks only the reads that are not in `conditions`.
  func holdsBeyondConditions(in state: any StoreSnapshot) throws -> Bool {
    var rest = self
    rest.keys.removeAll(where: \.seen.isRevision)
    return try rest.holds(in: state)
  }

  /// Returns the positions in `keys` of those whose values differ in `state` from what was seen.
  package static func changedKeys(
    among keys: [(key: String, seen: Seen)], in state: any StoreSnapshot, stopsAtFirst: Bool = false
  ) throws -> [Int] {
    var changed: [Int] = []
    var start = 0
    var groupSize = keysPerRead
    // A value that is known only by its digest may be large. Start with small groups, and grow them up to about 4 MB.
    if keys.contains(where: { if case .digest = $1 { true } else { false } }) { groupSize = 4 }
    while start < keys.count, changed.isEmpty || !stopsAtFirst {
      let group = keys[start...].prefix(groupSize)
      let items = try state.readEach(group.map(\.key))
      changed += zip(group.indices, items).filter { !keys[$0].seen.matches($1) }.map(\.0)
      let largest = items.reduce(1) { max($0, $1.soundValue?.data.count ?? 0) }
      groupSize = max(1, min(groupSize * 4, keysPerRead, (4 << 20) / largest))
      start += group.count
    }
    return changed
  }

  package func rangesHold(in state: any StoreSnapshot) throws -> Bool {
    try ranges.allSatisfy { range in
      let scan = range.scan
      let digest = range.digest
      switch range.kind {
      case .keys: return try Digest(of: state.keys(in: scan)).value == digest
      case .count: return try state.count(in: scan) == digest
      case .hiddenKeys: return try Digest(ofHidden: state.hiddenKeys(in: scan)).value == digest
      case .values:
        var found = Digest()
        do {
          try state.scan(scan) { key, value in
            found.add(key, value)
            return true
          }
        } catch let error as ArchiveError where error.isAboutValue {
          found.addDamage()
        }
        return found.value == digest
      }
    }
  }
}

/// A 64-bit hash of what a read returned. `Hasher` has a secret seed in each process, so a writer cannot construct a
/// collision.
struct Digest {
  private var hasher = Hasher()

  init() {}

  init(of value: StoredValue) { add("", value) }

  init(of keys: [String]) { for key in keys { hasher.combine(key) } }

  /// Hashes a list of expired keys. Nil means that there were too many to list, and is hashed as the empty key, which
  /// no real list contains.
  init(ofHidden keys: [String]?) { self.init(of: keys ?? [""]) }

  var value: Int { hasher.finalize() }

  mutating func add(_ key: String, _ value: StoredValue) {
    hasher.combine(key)
    hasher.combine(value.isNative)
    hasher.combine(value.data.count)
    // Hash the buffer, because `Data.hash(into:)` covers only the first bytes.
    ByteView.lending(value.data) { hasher.combine(bytes: UnsafeRawBufferPointer($0.buffer)) }
  }

  mutating func addDamage() { hasher.combine("\0") }
}
