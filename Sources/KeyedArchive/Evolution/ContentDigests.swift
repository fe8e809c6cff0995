/// Computes content hashes ("digests") for the `$objects` entries in ``RetainedObjects``. Two values that
/// ``ArchivedValue`` considers equal get equal hashes.
///
/// Each entry is hashed once, however many values refer to it. A value that leads into a cycle would unfold without
/// end, so only its first `endlessLevels` levels count.
struct ContentDigests {
  private enum State {
    /// The walk is still visiting the entry's children.
    case open
    case finite(digest: Int)
    /// The entry is in a cycle, or leads into one.
    case endless
  }

  private struct Level: Hashable {
    let uid: UInt32
    let remaining: Int
  }

  /// How many levels of references are followed in the part of a value that leads into a cycle.
  private static var endlessLevels: Int { 12 }

  private var states: [UInt32: State] = [:]
  private var endlessDigests: [Level: Int] = [:]

  /// Returns the hash of a value and all that it refers to. `entries` must have every entry that it leads to.
  mutating func digest(of value: PlistValue, in entries: [UInt32: PlistValue]) -> Int {
    hashFiniteEntries(below: value, in: entries)
    return digest(of: value, in: entries, remaining: Self.endlessLevels)
  }

  /// Hashes the entries below `start` that lead to no cycle, and marks the others as endless. It walks depth first
  /// without recursion, since a chain of entries can have any length.
  private mutating func hashFiniteEntries(below start: PlistValue, in entries: [UInt32: PlistValue]) {
    var steps = Self.references(in: start).map { (uid: $0, isLeaving: false) }
    while let (uid, isLeaving) = steps.popLast() {
      guard isLeaving || states[uid] == nil else { continue }
      let entry = entries[uid] ?? .null
      let children = Self.references(in: entry)
      if !isLeaving {
        states[uid] = .open
        steps.append((uid, true))
        steps += children.map { ($0, false) }
      } else if children.allSatisfy({ finiteDigest(of: $0) != nil }) {
        states[uid] = .finite(digest: digest(of: entry, in: entries, remaining: 0))
      } else {
        states[uid] = .endless
      }
    }
  }

  private func finiteDigest(of uid: UInt32) -> Int? {
    if case .finite(let digest) = states[uid] { digest } else { nil }
  }

  /// Hashes one value. A UID gets the hash of the entry that it refers to, since a string or number must hash alike
  /// whether it is inline or not.
  private mutating func digest(of value: PlistValue, in entries: [UInt32: PlistValue], remaining: Int) -> Int {
    var hasher = Hasher()
    for part in Self.parts(of: value) {
      guard case .uid(let uid) = part else {
        hasher.combine(part.hashValue)
        continue
      }
      let digest = finiteDigest(of: uid) ?? endlessDigest(Level(uid: uid, remaining: remaining), in: entries)
      if !value.isContainer { return digest }
      hasher.combine(digest)
    }
    return value.isContainer ? hasher.finalize() : value.hashValue
  }

  private mutating func endlessDigest(_ level: Level, in entries: [UInt32: PlistValue]) -> Int {
    guard level.remaining > 0 else { return 0 }
    if let known = endlessDigests[level] { return known }
    let digest = digest(of: entries[level.uid] ?? .null, in: entries, remaining: level.remaining - 1)
    endlessDigests[level] = digest
    return digest
  }

  private static func references(in value: PlistValue) -> [UInt32] {
    parts(of: value).compactMap { part in if case .uid(let uid) = part { uid } else { nil } }
  }

  /// Flattens a value into its scalars and UIDs, in a fixed order. Each inline container first contributes its size.
  private static func parts(of value: PlistValue) -> [PlistValue] {
    var parts: [PlistValue] = []
    var pending = [value]
    while let next = pending.popLast() {
      switch next {
      case .array(let members), .set(let members):
        parts.append(.integer(Int64(members.count)))
        pending += members
      case .dictionary(let dictionary):
        parts.append(.integer(Int64(dictionary.count)))
        pending += dictionary.sortedEntries.flatMap { [$0.key, $0.value] }
      default: parts.append(next)
      }
    }
    return parts
  }
}
