// Each reserved record follows from the others, or from a value. So a damaged one can be made again.
extension Engine {
  /// Makes the damaged records again, as far as that needs none of the app's code.
  func mendRecords() throws {
    guard storage.keepsRecords else { return }
    try mendCatalog()
    try upgradeIfNeeded()
    var cursor = Cursor(Summary.family.all)
    while let items = try cursor.nextScanned(in: storage.latest) {
      let damaged = try items.filter { try Summary.stored(in: $0) == nil }.map { Summary.family.key(of: $0.key) }
      // A draft recovers each summary that it finds damaged.
      if !damaged.isEmpty { try commit(locksAtOnce: true) { _ = try $0.summaries(of: damaged) } }
    }
    for maintainer in maintainers { try maintainer.mend(in: self) }
  }

  func verifyRecords(in inspection: Inspection) throws {
    guard storage.keepsRecords else { return }
    if try isCatalogLost(in: inspection.state) { inspection.reportMendable("the store's catalog is missing") }
    var cursor = Cursor(Summary.family.all)
    while let items = try cursor.nextScanned(in: inspection.state) {
      for item in items where item.soundValue.flatMap({ Summary($0.data) }) == nil {
        let key = Summary.family.key(of: item.key)
        if let error = item.error, error.kind == .unknownKey {
          inspection.damaged.append(error)
        } else {
          inspection.reportMendable("this value's summary is damaged", key: key)
        }
      }
    }
  }

  private func isCatalogLost(in state: any StoreSnapshot) throws -> Bool {
    try !state.contains(Catalog.key) && state.hasKeys(in: Summary.family.all)
  }

  private func mendCatalog() throws {
    func needsMending(_ state: any StoreSnapshot) throws -> Bool {
      guard try catalogCache.readableCatalog(in: state) == nil || isCatalogLost(in: state) else { return false }
      // To a handle with the wrong layers, a sound catalog looks damaged too. A sound summary shows that they are right.
      let keys = try state.keys(in: Summary.family.all.limited(to: 100))
      let hasRightLayers = try state.readEach(keys).contains { $0.soundValue.flatMap { Summary($0.data) } != nil }
      return try hasRightLayers && !Format1.hasRecords(in: state)
    }
    guard try storage.reading(needsMending) else { return }
    try storage.commit(locksAtOnce: true) { attempt in
      guard try needsMending(attempt.state) else { return StoreBatch() }
      var catalog = Catalog()
      for maintainer in maintainers { try maintainer.recover(&catalog, from: attempt.state) }
      return StoreBatch(changes: [.init(key: Catalog.key, data: try catalog.encoded())])
    }
  }
}

extension Inspection {
  func reportMendable(_ problem: String, key: String? = nil) {
    damaged.append(ArchiveError(.corrupt, problem, remedy: "Rewrite the store, which mends that.", key: key))
  }
}
