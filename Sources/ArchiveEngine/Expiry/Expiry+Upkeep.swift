// Expiry's part in verifying, repairing and copying a store.
extension Expiry {
  func verify(in inspection: Inspection) throws { try Self.timeline.verify(in: inspection) }

  func mend(in engine: Engine) throws -> [ArchiveError] {
    try Self.timeline.mend(in: engine)
    return []
  }

  func recover(_ summaries: [Draft.KeySummary], in draft: Draft) throws {
    guard draft.catalog.hasDeadlines else { return }
    let times = try Self.timeline.times(of: Set(summaries.map(\.key)), in: draft.state)
    for summary in summaries { summary.contents.deadline = times[summary.key] }
  }

  func recover(_ catalog: inout Catalog, from state: any StoreSnapshot) throws {
    catalog.hasDeadlines = try state.hasKeys(in: Self.timeline.all)
  }

  func annotate(_ copies: inout [Change], of entries: [StoredEntry], from source: Inspection) throws {
    guard source.engine.storage.mayHoldRecords else { return }
    for case (let position, let time?) in try deadlines(of: entries.map(\.key), in: source.state).enumerated() {
      copies[position].addDeadline(.at(time))
    }
  }

  func keys(outdatedBy copies: [Change], in state: any StoreSnapshot) throws -> [String] {
    zip(copies, try deadlines(of: copies.map(\.key), in: state)).filter { $0.deadline?.time != $1 }.map(\.0.key)
  }
}
