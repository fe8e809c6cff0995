/// The entries that a transaction's uncommitted changes add to one index.
///
/// They are kept in a `MemoryStore` in the same layout as stored entries, so a lookup does not have to go through all
/// the changes.
final class UncommittedEntries {
  /// The layout of the entries, or nil for key order.
  let layout: IndexEntries?
  /// The index values of each key in the collection that the transaction has changed. A removed key has an empty list.
  private(set) var valuesByKey: [String: IndexKeys] = [:]
  private let store = MemoryStore()
  private let source: IndexSource?
  private let prefix: String
  /// The number of the transaction's changes that have been indexed.
  private var followedCount = 0

  init(_ source: IndexSource?, prefix: String) {
    self.source = source
    self.prefix = prefix
    // Use the non-unique layout, since two keys may share a unique value until the commit checks it.
    var definition = source?.definition
    definition?.isUnique = false
    layout = definition.map { IndexEntries(of: StoredIndex(id: 0, definition: $0)) }
  }

  var records: any StoreSnapshot { store.currentState }

  /// Indexes the changes that the transaction has made since the last call.
  func follow(_ transaction: Transaction, didSkip: (any Error) -> Void) throws {
    for change in transaction.changes[followedCount...] where change.key.startsWithBytes(of: prefix) {
      let values = try transaction.contains(change.key) ? values(of: change, didSkip: didSkip) : []
      let earlier = valuesByKey.updateValue(values, forKey: change.key) ?? []
      let removed = earlier.map { StoreBatch.Change(key: record(of: $0, forKey: change.key).key, data: nil) }
      try store.apply(StoreBatch(changes: removed + values.map { record(of: $0, forKey: change.key) }))
    }
    followedCount = transaction.changes.count
  }

  private func record(of value: IndexKey, forKey key: String) -> StoreBatch.Change {
    guard let layout else { return StoreBatch.Change(key: key, data: Data()) }
    let entry = IndexEntry(value: value, key: key)
    return StoreBatch.Change(key: layout.ordinaryName(of: entry), data: layout.ordinaryContent(of: entry))
  }

  private func values(of change: Change, didSkip: (any Error) -> Void) throws -> IndexKeys {
    guard let source else { return [Selection.valueInKeyOrder] }
    if let values = change.indexNote?.values(in: source.definition) { return values }
    let item = Cursor.Item(key: change.key, value: change.data.map { StoredValue($0) })
    return try source.values(of: [item], didSkip: didSkip)[0] ?? []
  }
}

/// The entries of the values that a transaction has saved.
struct TransactionEntries: EntrySource {
  let state: any StoreSnapshot
  let query: Query
  /// The entries for each of the query's selections.
  let entries: [UncommittedEntries]

  var indexes: [StoredIndex?] { [] }

  func cursor(overSelectionAt position: Int) -> EntryCursor {
    let index = entries[position]
    return EntryCursor(query.selections[position], laidOutAs: index.layout, prefix: query.prefix, in: index.records)
  }

  func removeLacking(from entries: inout [IndexEntry]) {}

  func matches(forKeys keys: [String]) -> [QueryMatch?] {
    keys.map { key in query.match(key) { entries[$0].valuesByKey[key] ?? [] } }
  }

  /// Returns all matches, since a transaction makes no entries for a value that expires at once.
  func visible(among matches: [QueryMatch]) -> [QueryMatch] { matches }
}
