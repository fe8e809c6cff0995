// The cache's part in verifying, repairing and moving a store.
extension Cache {
  func verify(in inspection: Inspection) throws {
    guard inspection.catalog.sizes != nil else { return }
    try Self.timeline.verify(in: inspection)
    if try !Self.isTotalRight(in: inspection.state) { inspection.reportMendable("the cache's total size is wrong") }
  }

  func mend(in engine: Engine) throws -> [ArchiveError] {
    guard try engine.catalog(in: engine.storage.latest).sizes != nil else { return [] }
    try Self.timeline.mend(in: engine)
    if try !engine.storage.reading(Self.isTotalRight) {
      try engine.commit(locksAtOnce: true) { Self.setTotal(try Self.sumOfSizes(in: $0.state), in: $0) }
    }
    return []
  }

  func recover(_ summaries: [Draft.KeySummary], in draft: Draft) throws {
    guard draft.catalog.sizes != nil else { return }
    let uses = try Self.timeline.times(of: Set(summaries.map(\.key)), in: draft.state)
    for summary in summaries {
      guard let use = uses[summary.key] else { continue }
      summary.contents.account = Summary.Account(size: try Self.size(ofKey: summary.key, in: draft.state), use: use)
    }
  }

  func recover(_ catalog: inout Catalog, from state: any StoreSnapshot) throws {
    if try state.contains(Self.totalKey) { catalog.sizes = .counting }
  }

  /// Strips the cache's bookkeeping from a reserved record that a move or an import brings. The destination is not a
  /// cache, and tracking sizes would make all its writers conflict over the total.
  func adopt(_ record: inout StoreBatch.Change, at destination: Engine) {
    guard let data = record.data else { return }
    if record.key.startsWithBytes(of: Summary.family.prefix) {
      guard var summary = Summary(data), summary.account != nil else { return }
      summary.account = nil
      record.data = summary.record
    } else if Self.ownRecords.contains(where: { record.key.startsWithBytes(of: $0) }) {
      record.data = nil
    }
  }

  func adopt(_ catalog: inout Catalog) { catalog.sizes = nil }

  /// The prefixes of the cache's reserved records, in formats 1 and 2.
  private static let ownRecords = [timeline.prefix, totalKey, cursorKey] + Format1.cachePrefixes

  static func size(ofKey key: String, in state: any StoreSnapshot) throws -> Int64 {
    Int64(try state.readEach([key])[0].soundValue?.data.count ?? 0)
  }

  /// Adds up the sizes in every key's `Summary`. Where that is damaged, this reads the key's value for its size.
  static func sumOfSizes(in state: any StoreSnapshot) throws -> Int64 {
    var sum: Int64 = 0
    var cursor = Cursor(Summary.family.all)
    while let items = try cursor.nextScanned(in: state) {
      for item in items {
        let recorded = Summary(in: item).map { $0.account?.size ?? 0 }
        sum += try recorded ?? size(ofKey: Summary.family.key(of: item.key), in: state)
      }
    }
    return sum
  }

  private static func isTotalRight(in state: any StoreSnapshot) throws -> Bool {
    let record = try state.readEach([totalKey])[0]
    return try record.isReadable && total(in: record.soundValue?.data) == sumOfSizes(in: state)
  }
}
