import StoreSupport

/// The keys, absences and ranges that some work has read. A commit checks it before it writes, and an observer after
/// each hint.
package struct ReadSet: Sendable {
  /// What a key held.
  package enum Seen: Equatable, Sendable {
    /// Nil for an absent key. A backend can check this by itself, as a condition.
    case revision(Revision?)
    /// Of the bytes. A revision can be as large as its value, and can change while the value stays the same.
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

  struct RangeRead {
    enum Kind { case keys, count, values, hiddenKeys }

    let kind: Kind
    let scan: KeyScan
    let digest: Int
    /// The same in a form that a remote store checks by itself: which keys there were, and the revisions of those read.
    var conditions: (range: StoreBatch.RangeCondition, revisions: [StoreBatch.Condition])?
  }

  package internal(set) var keys: [(key: String, seen: Seen)] = []
  var ranges: [RangeRead] = []
  /// That of the call which made these reads, if the store is remote.
  var memory: CallMemory?

  package init() {}

  package var hasRanges: Bool { !ranges.isEmpty }

  var conditions: [StoreBatch.Condition] {
    keys.compactMap { if case .revision(let revision) = $1 { .init(key: $0, revision: revision) } else { nil } }
  }

  /// Whether a backend can check all of this by itself.
  var isOnlyConditions: Bool { ranges.isEmpty && keys.allSatisfy(\.seen.isRevision) }

  /// A batch that depends on all of this, for a remote store. Nil if some of it is known only by a digest.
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

  /// Whether some failed conditions may be among these reads.
  func overlaps(_ failed: FailedConditions) -> Bool {
    if failed.includesRange, hasRanges { return true }
    let failedKeys = Set(failed.keys)
    return keys.contains { failedKeys.contains($0.key) }
      || ranges.contains { $0.conditions?.revisions.contains { failedKeys.contains($0.key) } == true }
  }

  /// Whether one call to the store can check it.
  var isOneRead: Bool { keys.count <= Self.keysPerRead && isOnlyConditions }

  private static var keysPerRead: Int { 200 }

  package mutating func add(_ other: ReadSet) {
    keys += other.keys
    ranges += other.ranges
  }

  /// Whether reading the same in `state` gives the same.
  package func holds(in state: any StoreSnapshot) throws -> Bool {
    try Self.changedKeys(among: keys, in: state, stopsAtFirst: true).isEmpty && rangesHold(in: state)
  }

  func holdsBeyondConditions(in state: any StoreSnapshot) throws -> Bool {
    var rest = self
    rest.keys.removeAll(where: \.seen.isRevision)
    return try rest.holds(in: state)
  }

  /// The positions of the keys that no longer hold what was seen.
  package static func changedKeys(
    among keys: [(key: String, seen: Seen)], in state: any StoreSnapshot, stopsAtFirst: Bool = false
  ) throws -> [Int] {
    var changed: [Int] = []
    var start = 0
    var groupSize = keysPerRead
    // What is known only by its digest can be large, so such keys are read a few at a time until they prove small.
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

/// Stands for what was read, in 64 bits. The hash has a secret key in each process, so no writer can aim at a collision.
struct Digest {
  private var hasher = Hasher()

  init() {}

  init(of value: StoredValue) { add("", value) }

  init(of keys: [String]) { for key in keys { hasher.combine(key) } }

  /// No key is empty, so that stands for a list that was too long.
  init(ofHidden keys: [String]?) { self.init(of: keys ?? [""]) }

  var value: Int { hasher.finalize() }

  mutating func add(_ key: String, _ value: StoredValue) {
    hasher.combine(key)
    hasher.combine(value.isNative)
    hasher.combine(value.data.count)
    // `Data` itself hashes only its first bytes.
    ByteView.lending(value.data) { hasher.combine(bytes: UnsafeRawBufferPointer($0.buffer)) }
  }

  mutating func addDamage() { hasher.combine("\0") }
}
