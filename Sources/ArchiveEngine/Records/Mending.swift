import KeyedArchive

// Verification and repair of reserved records. Most can be derived from other records or from a value, so a damaged one
// can be rebuilt.
extension Engine {
  /// Rebuilds damaged reserved records, and upgrades a store of format 1. Returns an error for each problem that only
  /// the app's code can repair.
  @discardableResult
  func mendRecords() throws -> [ArchiveError] {
    guard storage.keepsRecords else { return [] }
    try layers.mendOwnRecords()
    let losses = try mendCatalog()
    try upgradeIfNeeded()
    var cursor = Cursor(Summary.family.all)
    while let items = try cursor.nextScanned(in: storage.latest) {
      let damaged = try items.filter { try Summary.stored(in: $0) == nil }.map { Summary.family.key(of: $0.key) }
      // Loading a damaged `Summary` into a `Draft` is enough to rebuild it.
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

  /// Whether this handle seems to have the layers that wrote the store, judged by a sample of its reserved records or
  /// values.
  ///
  /// With the wrong layers an intact catalog looks damaged too, and must not be replaced. One other record or value
  /// that reads correctly shows that the layers are right.
  private func hasRightLayers(for state: any StoreSnapshot) throws -> Bool {
    func sample(of scan: KeyScan) throws -> [Cursor.Item] { try state.readEach(state.keys(in: scan.limited(to: 20))) }
    let records = try sample(of: Summary.family.all) + sample(of: IndexList.family.all)
    guard records.isEmpty else {
      return records.compactMap(\.soundValue).contains { RecordReader.read($0.data) { _ in true } == true }
    }
    let values = try sample(of: KeyScan())
    return values.isEmpty || values.contains { $0.soundValue?.data.claimsToBePlist == true }
  }

  /// Rebuilds a damaged catalog. Returns an error if indexes of format 1, which only the catalog listed, are lost.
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
