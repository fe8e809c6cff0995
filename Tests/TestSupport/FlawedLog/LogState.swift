/// The values that result from replaying the first `length` bytes of a log. It also serves as a snapshot.
struct LogState: StoreSnapshot {
  let mistake: Mistake?
  /// The random name at the start of the log that was read, or empty if none was read.
  var name = Data()
  var length = 0
  private(set) var hasHadRecords = false
  private var values: [String: StoredValue] = [:]
  private var sortedKeys = SortedKeys([])

  init(mistake: Mistake?) { self.mistake = mistake }

  /// The changes that give an empty store this state.
  var changes: [StoreBatch.Change] { values.map { .init(key: $0, data: $1.data) } }

  mutating func apply(_ change: StoreBatch.Change) {
    let key = stored(change.key)
    values[key] = change.data.map { StoredValue($0, revision: revision(of: $0, replacing: values[key])) }
    sortedKeys.set(key, isPresent: change.data != nil)
    if ReservedKey.contains(key) { hasHadRecords = true }
  }

  func read(_ key: String) -> StoredValue? { values[stored(key)] }

  func keys(in scan: KeyScan) -> [String] {
    let keys = sortedKeys.keys(in: scan)
    return mistake == .scansOnlyUpwards ? keys.sorted() : keys
  }

  func keys(in range: KeyRange) -> [String] {
    let page = sortedKeys.keys(in: KeyScan(range))
    switch mistake {
    case .sortsByUTF16: return page.sorted { $0.utf16.lexicographicallyPrecedes($1.utf16) }
    case .matchesPrefixesByCharacters: return page.filter { $0.hasPrefix(range.prefix) }
    case .repeatsTheStartOfAPage: return Array((values.keys.filter { $0 == range.after } + page).prefix(range.limit))
    case .cutsPagesAt1000: return Array(page.prefix(1000))
    case .listsReservedRecords: return values.keys.filter(ReservedKey.contains).sorted() + page
    default: return page
    }
  }

  func checkConditions(of batch: StoreBatch) throws {
    let checkedCount = mistake == .checksOnlyTheFirstCondition ? 1 : .max
    try StoreBatch(conditions: Array(batch.conditions.prefix(checkedCount))).checkConditions(reading: read)
  }

  private func stored(_ key: String) -> String { mistake == .foldsCase ? key.lowercased() : key }

  /// Returns the flawed revision that a mistake calls for, or nil for the default, which is the value's own bytes.
  private func revision(of data: Data, replacing old: StoredValue?) -> Revision? {
    switch mistake {
    case .takesTheStartOfAValueForItsRevision: Revision(token: data.prefix(256))
    case .countsRevisionsAfreshAfterARemoval: Revision(token: (old?.revision.token ?? Data()) + [1])
    default: nil
    }
  }
}
