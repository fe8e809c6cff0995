/// Checks uniqueness for a program whose version of the index is not the stored one, by examining all values.
struct UniquenessScan: Sendable {
  /// The note that a change gets.
  private struct Verdict {
    let definition: IndexDefinition
    /// Another key that has one of its new values.
    let rival: String?
  }

  let source: IndexSource

  func enforce(on changes: [Change], in draft: Draft) throws {
    for change in changes where values(of: change) != nil {
      let verdicts = change.notes.compactMap { $0 as? Verdict }
      guard let verdict = verdicts.first(where: { $0.definition == source.definition }) else {
        throw Survey(run: judge)
      }
      guard let rival = verdict.rival else { continue }
      let error = source.definition.duplicateError(key: change.key, rival: rival)
      draft.refusals.append(.init(key: change.key, mayPass: true, error: error))
    }
  }

  /// Nil unless the change is a save through this index.
  private func values(of change: Change) -> [IndexKey]? {
    change.indexNote?.parts.first { $0.definition == source.definition }?.values
  }

  @Sendable private func judge(in state: any StoreSnapshot, changes: inout [Change]) throws {
    let changedKeys = Set(changes.map(\.key))
    // The keys that will have each of the saved values.
    var holders: [IndexKey: [String]] = [:]
    for change in changes {
      for value in values(of: change) ?? [] { holders[value, default: []].append(change.key) }
    }
    var oldValues: [String: [IndexKey]] = [:]
    var cursor = Cursor(KeyScan(prefix: source.definition.prefix))
    while !holders.isEmpty, let items = try cursor.nextScanned(in: state) {
      for case (let item, let values?) in zip(items, try source.values(of: items)) {
        guard !changedKeys.contains(item.key) else {
          oldValues[item.key] = values
          continue
        }
        for value in values { holders[value]?.append(item.key) }
      }
    }
    for (position, change) in changes.enumerated() {
      // Keys that share a value already can still be saved.
      guard let newValues = values(of: change)?.filter({ oldValues[change.key]?.contains($0) != true }) else {
        continue
      }
      let rival = newValues.lazy.flatMap { holders[$0] ?? [] }.first { $0 != change.key }
      changes[position].notes.append(Verdict(definition: source.definition, rival: rival))
    }
  }
}
