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

  /// Replaces a damaged `IndexList` with an empty one, and removes the reserved records of the indexes that it had.
  func mendIndexList(of prefix: String) throws {
    guard try indexes.lists.list(of: prefix, in: storage.latest) == nil else { return }
    try commit(locksAtOnce: true) { draft in
      if try draft.soundIndexList(of: prefix) == nil { try draft.set(IndexList(), of: prefix) }
    }
    try removeUnlistedIndexes()
  }

  func removeUnlistedIndexes() throws {
    try removeRecords(ofIndexes: storage.reading(unlistedIndexes), in: "")
  }

  /// Returns the identifiers of indexes that have reserved records but are in no `IndexList`. Returns none while any
  /// list is damaged, since that list might name those indexes.
  func unlistedIndexes(in state: any StoreSnapshot) throws -> [Int] {
    let lists = try indexLists(in: state).map(\.list)
    guard !lists.contains(nil) else { return [] }
    let listed = Set(lists.compactMap(\.self).flatMap { $0.indexes.map(\.id) + $0.dropped })
    return try IndexMaintainer.identifiersWithRecords(in: state).filter { !listed.contains($0) }
  }

  func removeDroppedIndexes(of prefix: String) throws {
    guard let dropped = try indexes.lists.list(of: prefix, in: storage.latest)?.dropped, !dropped.isEmpty else {
      return
    }
    try removeRecords(ofIndexes: dropped, in: prefix)
    try commit { draft in
      var list = try draft.indexList(of: prefix)
      list.dropped.removeAll(where: dropped.contains)
      try draft.set(list, of: prefix)
    }
  }

  /// Removes some indexes from every key's `Summary`, and then removes the indexes' own reserved records. `prefix` is
  /// that of the indexes' collection, or empty if it is unknown.
  private func removeRecords(ofIndexes identifiers: [Int], in prefix: String) throws {
    guard !identifiers.isEmpty else { return }
    var summaries = Cursor(KeyScan(prefix: Summary.family[prefix]))
    while let names = try summaries.nextKeys(in: storage.latest, atMost: 1000) {
      try commit(locksAtOnce: true) { draft in
        for summary in try draft.summaries(of: names.map(Summary.family.key)) {
          summary.contents.listings.removeAll { identifiers.contains($0.indexID) }
        }
      }
    }
    // Remove the indexes' own records last, since they are what shows that an interrupted removal is unfinished.
    for id in identifiers {
      var records = Cursor(StoredIndex.allRecords(of: id))
      while let names = try records.nextKeys(in: storage.latest, atMost: 5000) {
        try commit { draft in for name in names { draft.set(nil, forRecord: name) } }
      }
    }
  }
}
