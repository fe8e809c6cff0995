import KeyedArchive

// Most reserved records follow from the others, or from a value. So a damaged one can be made again.
extension Engine {
  /// Makes the damaged records again. Returns the damage that only the app's code can mend.
  @discardableResult
  func mendRecords() throws -> [ArchiveError] {
    guard storage.keepsRecords else { return [] }
    try layers.mendOwnRecords()
    let losses = try mendCatalog()
    try upgradeIfNeeded()
    var cursor = Cursor(Summary.family.all)
    while let items = try cursor.nextScanned(in: storage.latest) {
      let damaged = try items.filter { try Summary.stored(in: $0) == nil }.map { Summary.family.key(of: $0.key) }
      // A draft recovers each summary that it finds damaged.
      if !damaged.isEmpty { try commit(locksAtOnce: true) { _ = try $0.summaries(of: damaged) } }
    }
    return try losses + maintainers.flatMap { try $0.mend(in: self) }
  }

  func verifyRecords(in inspection: Inspection) throws {
    guard storage.keepsRecords else { return }
    for record in try layers.damagedOwnRecords() {
      inspection.reportMendable("a layer's record \"\(record.dropFirst())\" is damaged")
    }
    var cursor = Cursor(Summary.family.all)
    while let items = try cursor.nextScanned(in: inspection.state) {
      for item in items where Summary(in: item) == nil {
        let key = Summary.family.key(of: item.key)
        if let error = item.error, error.kind == .unknownKey {
          inspection.damaged.append(error)
        } else {
          inspection.reportMendable("this value's summary is damaged", key: key)
        }
      }
    }
  }

  /// To a handle with the wrong layers, a sound catalog looks damaged too. Anything else that is sound speaks for them.
  private func hasRightLayers(for state: any StoreSnapshot) throws -> Bool {
    func sample(of scan: KeyScan) throws -> [Cursor.Item] { try state.readEach(state.keys(in: scan.limited(to: 20))) }
    let records = try sample(of: Summary.family.all) + sample(of: IndexList.family.all)
    guard records.isEmpty else {
      return records.compactMap(\.soundValue).contains { RecordReader.read($0.data) { _ in true } == true }
    }
    let values = try sample(of: KeyScan())
    return values.isEmpty || values.contains { $0.soundValue?.data.claimsToBePlist == true }
  }

  /// Returns what could not be made again.
  private func mendCatalog() throws -> [ArchiveError] {
    func needsMending(_ state: any StoreSnapshot) throws -> Bool {
      do {
        _ = try catalogCache.catalog(in: state)
        return false
      } catch let error as ArchiveError where error.isAboutValue {
        return try hasRightLayers(for: state) && Format1.allowsNewCatalog(despite: error, in: state)
      }
    }
    guard try storage.reading(needsMending) else { return [] }
    var hasLostIndexes = false
    try storage.commit(locksAtOnce: true) { attempt in
      guard try needsMending(attempt.state) else { return StoreBatch() }
      var catalog = Catalog()
      for maintainer in maintainers { try maintainer.recover(&catalog, from: attempt.state) }
      try Format1.recover(&catalog, from: attempt.state)
      hasLostIndexes = try attempt.state.hasKeys(in: Format1.indexRecords)
      return StoreBatch(changes: [.init(key: Catalog.key, data: try catalog.encoded())])
    }
    return hasLostIndexes ? [IndexList.loss] : []
  }
}

extension Inspection {
  func reportMendable(_ problem: String, key: String? = nil) {
    damaged.append(ArchiveError(.corrupt, problem, remedy: "Rewrite the store, which mends that.", key: key))
  }
}
