import StoreSupport

/// The `Maintainer` that tracks each value's size and last use, in any store that has ever been opened as a cache.
///
/// If this handle has a capacity, it also evicts the least recently used values.
final class Cache: Maintainer {
  static let timeline = Timeline("u", of: "last use") { $0.account?.use }
  /// The key of the reserved record with the sum of all values' sizes.
  static let totalKey = ReservedKey.packedPrefix + "total"
  /// The key of the reserved record that says how far `countEarlierValues(in:)` has come.
  static let cursorKey = ReservedKey.packedPrefix + "counted"

  let uses: UseLog
  let recountSchedule = Monitor(RecountSchedule())
  private let capacity: Int?

  init(capacity: Int?, environment: any Environment) {
    self.capacity = capacity
    uses = UseLog(environment: environment)
  }

  func update(for changes: [Change], in draft: Draft) throws {
    guard capacity != nil || draft.catalog.sizes != nil else { return }
    let isSaving = changes.contains { $0.data != nil }
    let savedSize = changes.reduce(0) { $0 + ($1.data?.count ?? 0) }
    if let capacity, isSaving {
      guard savedSize <= capacity else {
        throw ArchiveError(.limit, "\(savedSize) bytes do not fit in a cache of \(capacity)", remedy: "Raise capacity.")
      }
      guard draft.catalog.sizes == .counted else {
        draft.putOff(until: countEarlierValues)
        return
      }
    }
    guard draft.catalog.sizes != nil else { return }

    let mayEvict = try Self.total(in: draft) + Int64(savedSize) > capacity ?? .max
    if isSaving, mayEvict || !uses.hasSeenStore {
      let newest = try draft.state.keys(in: Self.timeline.latest).first
      uses.follow(newest: newest.map { Self.timeline.timeAndKey(of: $0).time } ?? 0)
    }
    for (change, summary) in zip(changes, try draft.summaries(of: changes.map(\.key))) {
      let keptUse = change.isUpkeep ? summary.contents.account?.use : nil
      let account = change.data.map { Summary.Account(size: Int64($0.count), use: keptUse ?? uses.stamp()) }
      try Self.setAccount(account, in: summary, of: draft)
    }
    guard let capacity, isSaving else { return }
    try makeRoom(upTo: capacity, besides: savedSize, in: draft)
    if !draft.isPutOff { try recordReads(in: draft) }
  }

  /// Parses the record under `totalKey`. Returns zero if it is absent, and nil if it is damaged.
  static func total(in record: Data?) -> Int64? {
    guard let record else { return 0 }
    return RecordReader.read(record) { $0.number() }.map { min($0, .max / 2) }
  }

  static func total(in draft: Draft) throws -> Int64 {
    try total(in: draft.record(totalKey)) ?? sumOfSizes(in: draft.state)
  }

  static func setTotal(_ total: Int64, in draft: Draft) {
    var writer = RecordWriter()
    writer.append(UInt64(clamping: total))
    draft.set(writer.finish(), forRecord: totalKey)
  }

  static func setAccount(_ account: Summary.Account?, in summary: Draft.KeySummary, of draft: Draft) throws {
    let old = exchange(&summary.contents.account, with: account)
    timeline.move(summary.key, from: old?.use, to: account?.use, in: draft)
    setTotal(max(0, try total(in: draft) - (old?.size ?? 0)) + (account?.size ?? 0), in: draft)
  }

  /// Stores the times of up to 32 earlier reads in this commit, so that other processes learn of those reads. Loading a
  /// value makes no commit of its own.
  private func recordReads(in draft: Draft) throws {
    let reads = uses.borrowReads(atMost: 32)
    draft.whenEnded { [uses] isCommitted in uses.giveBack(reads, areRecorded: isCommitted) }
    for (read, summary) in zip(reads, try draft.summaries(of: reads.map(\.key))) {
      guard let old = summary.contents.account, old.use < read.stamp else { continue }
      try Self.setAccount(Summary.Account(size: old.size, use: read.stamp), in: summary, of: draft)
    }
  }
}
