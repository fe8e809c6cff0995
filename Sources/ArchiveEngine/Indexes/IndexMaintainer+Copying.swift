// A copy has none of the app's code, so it carries over what each index has entered.
extension IndexMaintainer {
  func beginCopy(from source: Inspection, to destination: Engine?) throws {
    if source.engine.storage.keepsRecords { source.damaged += try damageToLists(of: source.engine, in: source.state) }
    // A unique index that only a query has built is no rule, and must not become one.
    for index in try source.indexes() where index.isBinding == index.definition.isUnique {
      try destination?.list(copyOf: index.definition)
    }
  }

  /// The name of an entry shows its value, so not even one may reach a store that is to hide them.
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
      // Duplicates that the source has may be copied, and no new ones may arise.
      let sharers = try IndexEntries(of: index).sharers(of: values.flatMap { $0 ?? [] }, in: source.state)
      let origin = IndexNote.Origin(copying: index.definition, sharers: sharers)
      for (position, values) in zip(positions, values) { parts[position].append(IndexNote.Part(values, from: origin)) }
    }
    for (position, parts) in parts.enumerated() where !parts.isEmpty { copies[position].notes.append(IndexNote(parts)) }
  }
}
