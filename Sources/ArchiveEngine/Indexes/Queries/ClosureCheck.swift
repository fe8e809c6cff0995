/// Compares what a query's closures return for its decoded models with what the indexes have stored. That catches a
/// closure that was changed without raising its index's version.
struct ClosureCheck {
  /// The loaded values that do not obviously agree with their index entries. Either another writer has changed them, or
  /// a closure has changed.
  private var items: [Cursor.Item] = []
  private var evaluations: [QueryEvaluation] = []

  /// Collects the loaded values to check. `entry` returns the index entry through which the item at a position was
  /// found.
  @inline(__always)
  init(of evaluations: [QueryEvaluation?], for items: [Cursor.Item], entry: (Int) -> IndexEntry) {
    for position in evaluations.indices {
      guard let evaluation = evaluations[position] else { continue }
      if evaluation.values == nil, evaluation.match?.entry.value == entry(position).value { continue }
      self.items.append(items[position])
      self.evaluations.append(evaluation)
    }
  }

  /// Throws `UnreliableIndex` if a closure has returned other values than its index has stored for the same bytes. It
  /// then also tells `IndexRoles` that the index differs.
  ///
  /// `indexes` returns the stored index of each selection.
  func run(on query: Query, with reader: QueryReader, indexes: () throws -> [StoredIndex?]) throws {
    guard !items.isEmpty else { return }
    for (position, index) in try indexes().enumerated() {
      guard let index, let source = query.selections[position].source else { continue }
      let values = evaluations.map { $0.values(inSelectionAt: position) }
      let agrees = try reader.checkingUnrecorded {
        try IndexSample.agreements(of: values, for: items, with: index, in: $0) != nil
      }
      // `agrees` is nil if the store has lost the snapshot, which the next read will report.
      guard let agrees else { throw UnreliableIndex() }
      if agrees { continue }
      reader.engine.indexes.roles.note(.different, for: source, in: index)
      throw UnreliableIndex()
    }
  }
}
