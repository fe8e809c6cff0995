// The indexes' part in copying a store. A copy cannot run the app's closures, so it carries over the index values that
// the source has stored.
extension IndexMaintainer {
  func beginCopy(from source: Inspection, to destination: Engine?) throws {
    if source.engine.storage.keepsRecords { source.damaged += try damageToLists(of: source.engine, in: source.state) }
    // Skip a unique index whose `isBinding` is false, as when only a query has built it. A copy must not start to
    // enforce its uniqueness.
    for index in try source.indexes() where index.isBinding == index.definition.isUnique {
      try destination?.list(copyOf: index.definition)
    }
  }

  /// Throws for any reserved record of an index if the destination's layers forbid indexes, since an entry's name
  /// reveals its value.
  func adopt(_ record: inout StoreBatch.Change, at destination: Engine) throws {
    guard destination.layers.refusesIndexes, record.data != nil else { return }
    let isOfIndex = [StoredIndex.recordsOfAll, IndexList.family.all, Format1.indexRecords].contains {
      $0.contains(record.key)
    }
    if isOfIndex { try destination.checkAllowsIndexes() }
  }

  func annotate(_ copies: inout [Change], of entries: [StoredEntry], from source: Inspection) throws {
    var parts = entries.map { _ in [IndexNote.Part]() }
    for index in try source.indexes() where index.isBinding == index.definition.isUnique {
      let positions = entries.indices.filter { index.definition.covers(entries[$0].key) }
      let values = try source.enteredValues(of: positions.map { entries[$0] }, in: index)
      // Pass on the duplicates that the source has, so that the destination accepts those and refuses new ones.
      let sharers = try IndexEntries(of: index).sharers(of: values.flatMap { $0 ?? [] }, in: source.state)
      let origin = IndexNote.Origin(copying: index.definition, sharers: sharers)
      for (position, values) in zip(positions, values) { parts[position].append(IndexNote.Part(values, from: origin)) }
    }
    for (position, parts) in parts.enumerated() where !parts.isEmpty { copies[position].notes.append(IndexNote(parts)) }
  }
}
