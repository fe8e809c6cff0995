/// Tries a query's closures on the records that it has decoded, which catches a change that came without a new version.
struct ClosureCheck {
  /// The records that do not plainly agree with their entries. Another writer may have changed them, or a closure has changed.
  private var items: [Cursor.Item] = []
  private var evaluations: [QueryEvaluation] = []

  /// `entry` gives what the index has listed for the item at a position.
  @inline(__always)
  init(of evaluations: [QueryEvaluation?], for items: [Cursor.Item], entry: (Int) -> IndexEntry) {
    for position in evaluations.indices {
      guard let evaluation = evaluations[position] else { continue }
      if evaluation.values == nil, evaluation.match?.entry.value == entry(position).value { continue }
      self.items.append(items[position])
      self.evaluations.append(evaluation)
    }
  }

  /// Throws if a closure has given other values than its index has entered for the same bytes.
  ///
  /// `indexes` gives the stored index of each selection.
  func run(on query: Query, with reader: QueryReader, indexes: () throws -> [StoredIndex?]) throws {
    guard !items.isEmpty else { return }
    for (position, index) in try indexes().enumerated() {
      guard let index, let source = query.selections[position].source else { continue }
      let values = evaluations.map { $0.values(inSelectionAt: position) }
      let agrees = try reader.lookingAside {
        try IndexSample.agreements(of: values, for: items, with: index, in: $0) != nil
      }
      // Without an answer the store has lost the state, which the next read will find.
      guard let agrees else { throw UnreliableIndex() }
      if agrees { continue }
      reader.engine.indexes.roles.note(.different, for: source, in: index)
      throw UnreliableIndex()
    }
  }
}
