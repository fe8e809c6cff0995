/// Checks uniqueness by decoding the values that the stored index does not cover.
///
/// Decoding runs the app's code, so it happens in a `PrecommitScan`, which attaches a `Verdict` to each change.
struct UniquenessScan: Sendable {
  /// The scan's result for one change, which is attached to the change in `Change.notes`.
  private final class Verdict: Sendable {
    let definition: IndexDefinition
    let indexID: Int?
    /// Another key that has one of the change's new index values, if any.
    let rival: String?
    /// Expired keys that give up their value to this change. They are removed in the same commit, since a clock that is
    /// set back would otherwise show a duplicate.
    let hiddenRivals: [String]

    init(of scan: UniquenessScan, rival: String?, hiddenRivals: [String]) {
      definition = scan.source.definition
      indexID = scan.index?.id
      self.rival = rival
      self.hiddenRivals = hiddenRivals
    }
  }

  let source: IndexSource
  /// The stored index, if it is this program's version. Only the changed keys and those in its `marks` are then
  /// decoded. If it is nil, the whole collection is decoded.
  let index: StoredIndex?

  /// Applies the changes' verdicts to the draft. Throws a `PrecommitScan` if a change has none yet.
  func enforce(on changes: [Change], in draft: Draft) throws {
    var hiddenRivals: [String] = []
    for change in changes where values(of: change) != nil {
      let verdicts = change.notes.compactMap { $0 as? Verdict }
      guard let verdict = verdicts.first(where: { $0.definition == source.definition && $0.indexID == index?.id })
      else {
        throw PrecommitScan { [engine = draft.engine] in try judge(&$1, in: $0, of: engine) }
      }
      hiddenRivals += verdict.hiddenRivals
      guard let rival = verdict.rival else { continue }
      let error = source.definition.duplicateError(key: change.key, rival: rival)
      draft.refusals.append(.init(key: change.key, mayPass: true, error: error))
    }
    try draft.remove(hiddenRivals)
  }

  /// Returns the change's values in this index, or nil unless it is a save through this index.
  private func values(of change: Change) -> IndexKeys? { change.indexNote?.values(in: source.definition) }

  private func judge(_ changes: inout [Change], in state: any StoreSnapshot, of engine: Engine) throws {
    let changedKeys = Set(changes.map(\.key))
    // The keys that will have each of the saved values.
    var holders: [IndexKey: [String]] = [:]
    for change in changes {
      for value in values(of: change) ?? [] { holders[value, default: []].append(change.key) }
    }
    var oldValues: [String: IndexKeys] = [:]
    func examine(_ items: [Cursor.Item]) throws {
      for case (let item, let values?) in zip(items, try source.values(of: items)) {
        guard !changedKeys.contains(item.key) else {
          oldValues[item.key] = values
          continue
        }
        for value in values { holders[value]?.append(item.key) }
      }
    }
    if let index {
      // Also decode the old values of the changed keys, to see which index values they already share.
      let keys = try Set(index.markedKeys(in: state)).union(changedKeys.filter(source.definition.covers)).sorted()
      for start in stride(from: 0, to: keys.count, by: 100) {
        try examine(state.readEach(Array(keys[start...].prefix(100))))
      }
    } else {
      var cursor = Cursor(KeyScan(prefix: source.definition.prefix))
      while !holders.isEmpty, let items = try cursor.nextScanned(in: state) { try examine(items) }
    }
    let hidden = try engine.hidden(among: Set(holders.values.filter { $0.count > 1 }.joined()).sorted(), in: state)
    for (position, change) in changes.enumerated() {
      guard let values = values(of: change) else { continue }
      // Keys that share a value already can still be saved.
      let kept = hidden.contains(change.key) ? [] : oldValues[change.key] ?? []
      let rivals = values.filter { !kept.contains($0) }.flatMap { holders[$0] ?? [] }.filter { $0 != change.key }
      let rival = rivals.first { changedKeys.contains($0) || !hidden.contains($0) }
      changes[position].notes.append(Verdict(of: self, rival: rival, hiddenRivals: rival == nil ? rivals : []))
    }
  }
}
