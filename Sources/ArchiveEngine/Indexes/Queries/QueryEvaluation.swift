/// The result of running a query's index closures and filters on one decoded model.
struct QueryEvaluation {
  /// The match, or nil unless the model is in all selections.
  var match: QueryMatch?
  /// The model's values in each selection's index. To save work it is nil in the usual case: a match in a query whose
  /// indexes are all single-valued.
  var values: [IndexKeys]?
  /// Whether the model is a match that also passes the filters. Only then does the match keep its model.
  var isAccepted = false

  var acceptedMatch: QueryMatch? { isAccepted ? match : nil }

  /// Returns the model's values in one selection's index, or nil if they were not kept.
  func values(inSelectionAt position: Int) -> IndexKeys? {
    if let values { return values[position] }
    return position == 0 ? IndexKeys(only: match?.entry.value) : nil
  }
}

extension Query {
  /// Decodes and evaluates the items, with nil for an absent key or a value that cannot be read or decoded. This runs
  /// the app's code, and throws a filter's error wrapped in a `ClosureFailure`.
  func evaluate(_ items: [Cursor.Item], didSkip: (any Error) -> Void) throws -> [QueryEvaluation?] {
    let hasSeveralValues = selections.contains { $0.source?.isMultiValued == true }
    var filterError: (any Error)?
    let evaluations: [QueryEvaluation?] = try decoder.map(items, didSkip: didSkip) { key, model in
      let values = Array(count: selections.count) { selections[$0].values(of: model) }
      var evaluation = QueryEvaluation(match: match(key) { values[$0] })
      if hasSeveralValues || evaluation.match == nil { evaluation.values = values }
      // An app's filter may assume that its model is in all selections, so never call the filter for any other model.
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
