/// Caches one query's `QueryEvaluation` for each key, so that the query's next run decodes only the values that
/// changed.
///
/// `@unchecked Sendable` is safe because one run at a time uses it, and its owner waits for that run to end.
package final class EvaluationCache: @unchecked Sendable {
  private typealias Known = (digest: Int, evaluation: QueryEvaluation?)

  private var known: [String: Known] = [:]
  private var usedKeys = Set<String>()

  package init() {}

  var isEmpty: Bool { known.isEmpty }

  /// Forgets the keys that no run has asked for since the last call.
  package func removeUnused() { removeAll { !usedKeys.contains($0) } }

  package func removeAll(where isRemoved: (_ key: String) -> Bool) {
    known = known.filter { !isRemoved($0.key) }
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
