// What can be done without the app's code: make an index's part of a damaged record again, and carry entries over to a
// copy.
extension IndexMaintainer {
  func verify(in inspection: Inspection) throws {
    for (prefix, list) in try inspection.engine.indexLists(in: inspection.state) where list == nil {
      inspection.damaged.append(IndexList.damage(of: prefix))
    }
    for index in try inspection.indexes() { try IndexVerification(of: index, in: inspection).run() }
  }

  /// Only the app's code can give the values again, so the keys wait for it.
  func recover(_ summaries: [Draft.KeySummary], in draft: Draft) throws {
    let unchanged = summaries.filter { !draft.isChanging($0.key) }
    for case (let prefix?, let members) in Dictionary(
      grouping: unchanged, by: { IndexDefinition.prefix(ofKey: $0.key) })
    {
      try IndexWriter.mark(members, of: prefix, in: draft)
    }
  }

  func recover(_ catalog: inout Catalog, from state: any StoreSnapshot) throws {
    var identifiers = try Self.identifiersWithRecords(in: state)
    for record in try state.keys(in: IndexList.family.all) {
      identifiers += try lists.list(of: IndexList.family.key(of: record), in: state)?.indexes.map(\.id) ?? [1]
    }
    catalog.lastIndexID = identifiers.max() ?? 0
  }

  /// Entries are mended by building their index afresh.
  func mend(in engine: Engine) {}

  static func identifiersWithRecords(in state: any StoreSnapshot) throws -> [Int] {
    var identifiers: [Int] = []
    var rest = KeyScan(prefix: ReservedKey.packedPrefix + "1", limit: 1)
    rest.upperBound = Array(Summary.family.prefix.utf8)
    while let name = try state.keys(in: rest).first {
      let digits = name.utf8.dropFirst(ReservedKey.packedPrefix.utf8.count).prefix { $0 != UInt8(ascii: ":") }
      guard let id = Int(String(decoding: digits, as: UTF8.self)), StoredIndex.allRecords(of: id).contains(name) else {
        rest.resume(after: name.utf8, count: 0)
        continue
      }
      identifiers.append(id)
      rest.lowerBound = StoredIndex.allRecords(of: id).upperBound
    }
    return identifiers
  }

  func beginCopy(from source: Inspection, to destination: Engine?) throws {
    // A unique index that only a query has built is no rule, and must not become one.
    for index in try source.indexes() where index.isBinding == index.definition.isUnique {
      try destination?.list(copyOf: index.definition)
    }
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

extension Inspection {
  /// In either format.
  func indexes() throws -> [StoredIndex] { try remembering { try engine.allIndexes(in: state) } }

  /// What an index has entered for some values. Nil where it has not, or for other bytes.
  func enteredValues(of entries: [StoredEntry], in index: StoredIndex) throws -> [IndexKeys?] {
    let summaries = try state.readEach(entries.map { Summary.family[$0.key] })
    let values = zip(entries, summaries).map { entry, record in
      record.soundValue.flatMap { Summary($0.data) }?.values(inIndex: index.id, for: entry.value.data)
    }
    guard let earlier = earlierForm(of: index) else { return values }
    return zip(values, try earlier.values(for: entries.map(Cursor.Item.init), in: state)).map { $0 ?? $1 }
  }

  func entryCount(of index: StoredIndex) throws -> Int {
    if let earlier = earlierForm(of: index) { return try state.count(in: earlier.entries.all) }
    let entries = IndexEntries(of: index)
    guard index.definition.isUnique else { return try state.count(in: entries.all) }
    var count = 0
    var cursor = Cursor(entries.all)
    while let records = try cursor.nextScanned(in: state) {
      count += records.count { if case .shared = entries.reading(of: $0) { false } else { true } }
    }
    return count
  }

  /// Nil once the store has been upgraded.
  func earlierForm(of index: StoredIndex) -> Format1.Index? { catalog.indexes?.first { $0.id == index.id } }
}
