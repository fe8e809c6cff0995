/// What a query's closures make of one decoded record.
struct QueryEvaluation {
  /// Nil unless the record is in all selections. It has the model if the filters accept that.
  var match: QueryMatch?
  /// Its values in each selection's index. It is empty where `match` says all that there is to check.
  var values: [IndexKeys] = []

  var isAccepted: Bool { match?.model != nil }

  /// Nil if they are not known.
  func values(inSelectionAt position: Int) -> IndexKeys? {
    guard values.isEmpty else { return values[position] }
    return position == 0 ? IndexKeys(only: match?.entry.value) : nil
  }
}

extension Query {
  /// Nil for a key that has gone, and for a value that cannot be read or decoded. This runs the app's code.
  func evaluate(_ items: [Cursor.Item], didSkip: (any Error) -> Void) throws -> [QueryEvaluation?] {
    let hasSeveralValues = selections.contains { $0.source?.isMultiValued == true }
    return try decoder.map(items, didSkip: didSkip) { key, model in
      var evaluation = QueryEvaluation()
      if !hasSeveralValues { evaluation.match = match(key) { selections[$0].values(of: model) } }
      if evaluation.match == nil {
        let values = selections.map { $0.values(of: model) }
        evaluation = QueryEvaluation(match: match(key) { values[$0] }, values: values)
      }
      // A filter may rely on the selections, so it sees no record outside them.
      if let match = evaluation.match, filters.allSatisfy({ $0(model) }) { match.model = model }
      return evaluation
    }
  }
}

extension Selection {
  @inline(__always)
  fileprivate func values(of model: AnyObject) -> IndexKeys {
    source?.valuesOfModel(model) ?? IndexKeys(only: Self.valueInKeyOrder)
  }
}

/// Remembers what one query has made of the records that it decoded, so that its next run decodes only those that changed.
///
/// `@unchecked Sendable` is safe because one run at a time uses it, and its owner waits for that run to end.
package final class EvaluationCache: @unchecked Sendable {
  private typealias Known = (digest: Int, evaluation: QueryEvaluation?)

  private var known: [String: Known] = [:]
  private var usedKeys = Set<String>()

  package init() {}

  var isEmpty: Bool { known.isEmpty }

  /// Forgets the records that no run has asked for since the last call.
  package func removeUnused() {
    known = known.filter { usedKeys.contains($0.key) }
    usedKeys = []
  }

  func evaluations(of items: [Cursor.Item], otherwise evaluate: ([Cursor.Item]) throws -> [QueryEvaluation?]) throws
    -> [QueryEvaluation?]
  {
    let digests = items.map { item in item.soundValue.map { Digest(of: $0).value } }
    let unknown = items.indices.filter { digests[$0] == nil || digests[$0] != known[items[$0].key]?.digest }
    for (position, evaluation) in zip(unknown, try evaluate(unknown.map { items[$0] })) {
      known[items[position].key] = digests[position].map { ($0, evaluation) }
    }
    usedKeys.formUnion(items.map(\.key))
    return items.map { known[$0.key]?.evaluation }
  }
}
