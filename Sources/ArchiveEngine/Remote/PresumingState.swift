/// A consistent state of a remote store that answers from values already known, for as long as it can.
///
/// The known values are those that a refused commit has returned, and the handle's cached lists of indexes. The first
/// read that reaches the store confirms the earlier answers in the same round trip, and throws `StaleRead` if one was
/// out of date.
final class PresumingState: StateView {
  let stored: any StoreSnapshot
  private let memory: CallMemory
  private let storage: Storage
  private let isForWrite: Bool
  /// Values from one recent state. They are dropped at the first real read, which may see a later state.
  private var current: CallMemory.Values
  private var unconfirmed: [StoreBatch.Condition] = []
  /// Whether an unconfirmed answer came from the handle's cache and not from `current`, so that it may be much older.
  private var hasDoubts = false
  private var isStale = false

  /// The most keys in a read for which each key's `Summary` is fetched too. A call that reads more keys seldom writes
  /// them all.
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

  /// Runs `body` on this state, and then confirms any answer from the handle's cache that no read has confirmed. Throws
  /// `StaleRead` if such an answer was out of date.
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
    // Fetch each key's `Summary` in the same round trip, since the commit needs the summaries of the keys that it
    // writes.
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
    // Answer from the handle's cache only for an `IndexList`, which only says what to read next. Never answer from that
    // cache for the catalog, since the catalog can decide what a reader sees.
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
