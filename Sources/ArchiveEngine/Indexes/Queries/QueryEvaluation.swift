/// What a query's closures make of one decoded record.
struct QueryEvaluation {
  /// Nil unless the record is in all selections.
  var match: QueryMatch?
  /// Its values in each selection's index. Nil in the usual case, a match that has one value in each.
  var values: [IndexKeys]?
  /// Whether it is a match that passes the filters. Only then is its model kept.
  var isAccepted = false

  var acceptedMatch: QueryMatch? { isAccepted ? match : nil }

  /// Nil if they are not known.
  func values(inSelectionAt position: Int) -> IndexKeys? {
    if let values { return values[position] }
    return position == 0 ? IndexKeys(only: match?.entry.value) : nil
  }
}

extension Query {
  /// Nil for a key that has gone, and for a value that cannot be read or decoded. This runs the app's code.
  func evaluate(_ items: [Cursor.Item], didSkip: (any Error) -> Void) throws -> [QueryEvaluation?] {
    let hasSeveralValues = selections.contains { $0.source?.isMultiValued == true }
    var filterError: (any Error)?
    let evaluations: [QueryEvaluation?] = try decoder.map(items, didSkip: didSkip) { key, model in
      let values = Array(count: selections.count) { selections[$0].values(of: model) }
      var evaluation = QueryEvaluation(match: match(key) { values[$0] })
      if hasSeveralValues || evaluation.match == nil { evaluation.values = values }
      // A filter may rely on the selections, so it sees no record outside them.
      guard let match = evaluation.match, filterError == nil else { return evaluation }
      do {
        evaluation.isAccepted = try filters.allSatisfy { try $0(model) }
      } catch {
        filterError = error
      }
      if evaluation.isAccepted { match.model = model }
      return evaluation
    }
    if let filterError { throw ClosureFailure(filterError) }
    return evaluations
  }
}

extension Selection {
  @inline(__always)
  fileprivate func values(of model: AnyObject) -> IndexKeys {
    source?.valuesOfModel(model) ?? IndexKeys(only: Self.valueInKeyOrder)
  }
}
