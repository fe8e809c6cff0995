/// A view that passes reads on to another state, and records them in a `ReadSet`.
package final class Recorder: StateView {
  package private(set) var reads = ReadSet()
  private let state: any StoreSnapshot
  /// Checks after each read that the results of all reads so far are still current. Only a store without snapshots
  /// needs this.
  private let confirm: ((ReadSet) throws -> Bool)?
  private var positions: [String: Int] = [:]
  /// How many more bytes of revisions to keep. After that, keys are remembered by their digests.
  private var budget: Int
  /// Whether ranges are also kept as conditions, for as long as the budget lasts.
  private let keepsRangeConditions: Bool
  /// Set once the reads are known to be inconsistent. It stays set even if a user's closure catches the error.
  private var isStale = false

  package init(
    _ state: any StoreSnapshot, keepingRevisionsUpTo budget: Int, keepsRangeConditions: Bool = false,
    confirm: ((ReadSet) throws -> Bool)? = nil
  ) {
    self.keepsRangeConditions = keepsRangeConditions
    self.state = state
    self.budget = budget
    self.confirm = confirm
  }

  var stored: any StoreSnapshot { state }

  /// Runs `look` without recording its reads. If it finds the snapshot lost, the recorded reads count as stale too.
  func lendStored<Result>(to look: (any StoreSnapshot) throws -> Result) throws -> Result {
    try recording { try state.withoutRecording(look) }
  }

  /// Runs `body`, and throws `StaleRead` if any read was stale, even if `body` caught that error.
  package func unlessStale<Result>(_ body: () throws -> Result) throws -> Result {
    let outcome = Swift.Result(catching: body)
    guard !isStale else { throw StaleRead() }
    return try outcome.get()
  }

  package func read(_ key: String) throws -> StoredValue? { try read([key])[0] }

  package func read(_ keys: [String]) throws -> [StoredValue?] {
    try recording { try state.readEach(keys).map(record) }.map { try $0.value }
  }

  package func contains(_ key: String) throws -> Bool {
    let item = try recording { try record(state.readEach([key])[0]) }
    return try item.isReadable ? item.soundValue != nil : state.contains(key)
  }

  package func keys(in scan: KeyScan) throws -> [String] {
    try recording {
      let keys = try state.keys(in: scan)
      var range = ReadSet.RangeRead(kind: .keys, scan: scan, digest: Digest(of: keys).value)
      if keepsRangeConditions {
        let isWithinBudget = spend(keys.reduce(0) { $0 + $1.utf8.count })
        if isWithinBudget { range.conditions = (.init(scan, giving: keys), []) }
      }
      reads.ranges.append(range)
      return keys
    }
  }

  package func count(in scan: KeyScan) throws -> Int {
    try recording {
      let count = try state.count(in: scan)
      reads.ranges.append(.init(kind: .count, scan: scan, digest: count, conditions: (.init(scan, count: count), [])))
      return count
    }
  }

  func listHiddenKeys(in scan: KeyScan) throws -> [String]? {
    try recording {
      let keys = try state.hiddenKeys(in: scan)
      reads.ranges.append(.init(kind: .hiddenKeys, scan: scan, digest: Digest(ofHidden: keys).value))
      return keys
    }
  }

  package func scan(_ scan: KeyScan, visit: (String, StoredValue) throws -> Bool) throws {
    // `confirm` checks reads as conditions, which need each key's revision. So list the keys, and then read them.
    guard confirm == nil else {
      let keys = try keys(in: scan)
      for case (let key, let value?) in zip(keys, try read(keys)) where try !visit(key, value) { return }
      return
    }
    var digest = Digest()
    var count = 0
    var covered = scan
    var revisions: [StoreBatch.Condition]? = keepsRangeConditions ? [] : nil
    defer {
      let conditions = revisions.map { (StoreBatch.RangeCondition(covered, giving: $0.map(\.key)), $0) }
      reads.ranges.append(.init(kind: .values, scan: covered, digest: digest.value, conditions: conditions))
    }
    do {
      try recording {
        try state.scan(scan) { key, value in
          digest.add(key, value)
          count += 1
          if revisions != nil {
            let isWithinBudget = spend(key.utf8.count + value.revision.token.count)
            if !isWithinBudget { revisions = nil }
          }
          revisions?.append(.init(key: key, revision: value.revision))
          let goesOn = try visit(key, value)
          if !goesOn { covered.limit = count }
          return goesOn
        }
      }
    } catch let error as ArchiveError where error.isAboutValue {
      digest.addDamage()
      revisions = nil
      throw error
    }
  }

  /// Takes `size` bytes from the budget. Returns false, and takes nothing, if too few are left.
  private func spend(_ size: Int) -> Bool {
    guard size <= budget else { return false }
    budget -= size
    return true
  }

  private func record(_ item: Cursor.Item) -> Cursor.Item {
    if let position = positions[item.key] {
      if !reads.keys[position].seen.matches(item) { isStale = true }
      return item
    }
    positions[item.key] = reads.keys.count
    if !item.isReadable {
      reads.keys.append((item.key, .damaged))
    } else if let value = item.soundValue, budget <= 0 {
      reads.keys.append((item.key, .digest(Digest(of: value).value)))
    } else {
      budget -= item.soundValue?.revision.token.count ?? 0
      reads.keys.append((item.key, .revision(item.soundValue?.revision)))
    }
    return item
  }

  private func recording<Result>(_ read: () throws -> Result) throws -> Result {
    do {
      let result = try read()
      if let confirm, !isStale, reads.keys.count + reads.ranges.count > 1 { isStale = try !confirm(reads) }
      if !isStale { return result }
    } catch let error where error is StaleRead || (error as? ArchiveError)?.kind == .conflict {
      // A backend throws `conflict` from a read when it has lost the snapshot.
      isStale = true
    }
    throw StaleRead()
  }
}
