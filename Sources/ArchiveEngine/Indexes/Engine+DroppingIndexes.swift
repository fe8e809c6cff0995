extension Engine {
  package func dropIndex(named name: String, of prefix: String) throws {
    try checkWritable()
    guard storage.keepsRecords else { return }
    try mendIndexList(of: prefix)
    try commit { draft in
      var list = try draft.indexList(of: prefix)
      list[name] = nil
      try draft.set(list, of: prefix)
    }
    try removeDroppedIndexes(of: prefix)
  }

  /// Starts a damaged list again. The records of the indexes that it had are those that no other list accounts for.
  func mendIndexList(of prefix: String) throws {
    guard try indexes.lists.list(of: prefix, in: storage.latest) == nil else { return }
    try commit(locksAtOnce: true) { draft in
      guard try draft.soundIndexList(of: prefix) == nil else { return }
      let others = try indexLists(in: draft.state).compactMap(\.list)
      let known = Set(others.flatMap { $0.indexes.map(\.id) + $0.dropped })
      var list = IndexList()
      list.dropped = try IndexMaintainer.identifiersWithRecords(in: draft.state).filter { !known.contains($0) }
      try draft.set(list, of: prefix)
    }
  }

  func removeDroppedIndexes(of prefix: String) throws {
    guard let dropped = try indexes.lists.list(of: prefix, in: storage.latest)?.dropped, !dropped.isEmpty else {
      return
    }
    for id in dropped {
      var records = Cursor(StoredIndex.allRecords(of: id))
      while let names = try records.nextKeys(in: storage.latest, atMost: 5000) {
        try commit { draft in for name in names { draft.set(nil, forRecord: name) } }
      }
    }
    var summaries = Cursor(KeyScan(prefix: Summary.family[prefix]))
    while let names = try summaries.nextKeys(in: storage.latest, atMost: 1000) {
      try commit(locksAtOnce: true) { draft in
        for summary in try draft.summaries(of: names.map(Summary.family.key)) {
          summary.contents.listings.removeAll { dropped.contains($0.indexID) }
        }
      }
    }
    try commit { draft in
      var list = try draft.indexList(of: prefix)
      list.dropped.removeAll(where: dropped.contains)
      try draft.set(list, of: prefix)
    }
  }
}
