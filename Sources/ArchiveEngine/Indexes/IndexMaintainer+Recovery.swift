// Verification of indexes, and the repairs that are possible without the app's code.
extension IndexMaintainer {
  func verify(in inspection: Inspection) throws {
    inspection.damaged += try damageToLists(of: inspection.engine, in: inspection.state)
    for index in try inspection.indexes() { try IndexVerification(of: index, in: inspection).run() }
  }

  /// Adds each key whose `Summary` was damaged to `StoredIndex.marks`, since only the app's code can compute the key's
  /// index values again.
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

  /// Removes the reserved records of indexes whose `IndexList` is lost, and returns errors for lost or damaged lists.
  /// The app has to build those indexes afresh.
  func mend(in engine: Engine) throws -> [ArchiveError] {
    let damage = try engine.storage.reading { try damageToLists(of: engine, in: $0) }
    try engine.removeUnlistedIndexes()
    return damage
  }

  func damageToLists(of engine: Engine, in state: any StoreSnapshot) throws -> [ArchiveError] {
    let damage = try engine.indexLists(in: state).filter { $0.list == nil }.map { IndexList.damage(of: $0.prefix) }
    guard try !engine.unlistedIndexes(in: state).isEmpty else { return damage }
    return [IndexList.loss]
  }

  static func identifiersWithRecords(in state: any StoreSnapshot) throws -> [Int] {
    var identifiers: [Int] = []
    var rest = StoredIndex.recordsOfAll.limited(to: 1)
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
}
