/// A transaction's own entries in one index. They are kept like stored ones, so a lookup costs the same however many
/// there are.
final class UncommittedEntries {
  let layout: IndexEntries
  let records = MemoryStore()
  private let source: IndexSource
  private var recordsByKey: [String: [String]] = [:]
  /// How many of the transaction's changes have been entered.
  private var followedCount = 0

  init(_ source: IndexSource) {
    self.source = source
    // Until the commit, two keys may have the same unique value.
    var definition = source.definition
    definition.isUnique = false
    layout = IndexEntries(of: StoredIndex(id: 0, definition: definition))
  }

  /// Enters the changes that are new since the last call.
  func follow(_ transaction: Transaction, didSkip: (any Error) -> Void) throws {
    for change in transaction.changes[followedCount...] where source.definition.covers(change.key) {
      let entries = try values(of: change, didSkip: didSkip).map { IndexEntry(value: $0, key: change.key) }
      let added = entries.map {
        StoreBatch.Change(key: layout.ordinaryName(of: $0), data: layout.ordinaryContent(of: $0))
      }
      let removed = recordsByKey.updateValue(added.map(\.key), forKey: change.key) ?? []
      try records.apply(StoreBatch(changes: removed.map { StoreBatch.Change(key: $0, data: nil) } + added))
    }
    followedCount = transaction.changes.count
  }

  private func values(of change: Change, didSkip: (any Error) -> Void) throws -> IndexKeys {
    if let values = change.indexNote?.values(in: source.definition) { return values }
    let item = Cursor.Item(key: change.key, value: change.data.map { StoredValue($0) })
    guard case .success(let evaluation) = try source.evaluations(of: [item], didSkip: didSkip)[0] else { return [] }
    return evaluation.values
  }
}
