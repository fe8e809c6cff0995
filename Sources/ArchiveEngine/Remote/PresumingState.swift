/// One state of a remote store, which answers from what is known already for as long as it can.
///
/// That is what a refused commit has brought back, and the lists of indexes. The first call that reaches the store also
/// confirms those answers, in the same round trip, and throws a stale read if one no longer holds.
final class PresumingState: StateView {
  let stored: any StoreSnapshot
  private let memory: CallMemory
  private let storage: Storage
  private let isForWrite: Bool
  /// Values of one recent state. They are dropped once the store has shown a later one.
  private var current: CallMemory.Values
  private var unconfirmed: [StoreBatch.Condition] = []
  /// Whether some unconfirmed answer is not from `current`, and so may be much older.
  private var hasDoubts = false
  private var isStale = false

  /// A call that reads more at once seldom writes them all.
  private static var maxSummaries: Int { 64 }

  init(
    _ stored: any StoreSnapshot, presuming current: CallMemory.Values, memory: CallMemory, forWrite: Bool,
    on storage: Storage
  ) {
    self.stored = stored
    self.current = current
    self.memory = memory
    self.storage = storage
    isForWrite = forWrite
  }

  func lend<Result>(to body: (any StoreSnapshot) throws -> Result) throws -> Result {
    let outcome = Swift.Result { try body(self) }
    do {
      if hasDoubts { try confirm() }
    } catch let error as ArchiveError where error.kind == .conflict {
      isStale = true
    }
    guard !isStale else { throw StaleRead() }
    return try outcome.get()
  }

  func read(_ key: String) throws -> StoredValue? { try read([key])[0] }

  func read(_ keys: [String]) throws -> [StoredValue?] {
    if let presumed = presumedValues(of: keys) {
      unconfirmed += zip(keys, presumed).map { StoreBatch.Condition(key: $0, revision: $1?.revision) }
      stored.prefetch(keys: keys)
      return presumed
    }
    // The commit will need the summaries of those that it writes.
    let wantsSummaries = isForWrite && keys.count <= Self.maxSummaries && storage.mayHoldRecords
    let summaries = wantsSummaries ? keys.filter { !ReservedKey.contains($0) }.map { Summary.family[$0] } : []
    stored.prefetch(keys: summaries)
    let values = try confirming { try stored.read(keys) }
    for (key, value) in zip(keys, values) { note(value, forKey: key) }
    for item in try stored.readEach(summaries) where item.isReadable { note(item.soundValue, forKey: item.key) }
    return values
  }

  func contains(_ key: String) throws -> Bool { try confirming { try stored.contains(key) } }

  func keys(in scan: KeyScan) throws -> [String] { try confirming { try stored.keys(in: scan) } }

  func count(in scan: KeyScan) throws -> Int { try confirming { try stored.count(in: scan) } }

  func scan(_ scan: KeyScan, visit: (String, StoredValue) throws -> Bool) throws {
    try confirming { try stored.scan(scan, visit: visit) }
  }

  func listHiddenKeys(in scan: KeyScan) -> [String]? { [] }

  private func presumedValues(of keys: [String]) -> [StoredValue?]? {
    guard !isStale else { return nil }
    if !hasDoubts, !current.isEmpty, case let known = keys.compactMap({ current[$0] }), known.count == keys.count {
      return known
    }
    // A list of indexes only says what to read next, while the catalog can decide what a reader sees.
    guard keys.count == 1, keys[0] != Catalog.key, let list = memory.handle[record: keys[0]] else { return nil }
    hasDoubts = true
    return [list]
  }

  private func confirming<Answer>(_ read: () throws -> Answer) throws -> Answer {
    current = [:]
    let answer: Answer
    do {
      answer = try read()
    } catch let error as ArchiveError where error.isAboutValue {
      try confirm()
      throw error
    }
    try confirm()
    return answer
  }

  private func confirm() throws {
    for (presumed, item) in zip(unconfirmed, try stored.readEach(unconfirmed.map(\.key))) {
      note(item.soundValue, forKey: item.key)
      if !ReadSet.Seen.revision(presumed.revision).matches(item) { isStale = true }
    }
    unconfirmed = []
    hasDoubts = false
    guard !isStale else { throw StaleRead() }
  }

  private func note(_ value: StoredValue?, forKey key: String) {
    if isForWrite { memory.note(value, forKey: key) } else { memory.handle.note(value, forKey: key) }
  }
}
