import StoreSupport

/// Keeps the size and the last use of each value, in any store that has been a cache. With a capacity, it also evicts.
final class Cache: Maintainer {
  struct Account {
    let size: Int64
    let use: Int64
  }

  /// Each key's account.
  static let byKey = RecordFamily("s")
  /// The same keys in the order of their last use.
  static let byUse = RecordFamily("l")
  static let totalKey = ReservedKey.prefix + "total"
  /// How far the values that the store had before have been counted.
  static let cursorKey = ReservedKey.prefix + "counted"

  let uses: UseLog
  /// The uptime from which to look again for values that have been deleted behind the cache's back.
  let nextRecount = Monitor(Duration.zero)
  private let capacity: Int?

  init(capacity: Int?, environment: any Environment) {
    self.capacity = capacity
    uses = UseLog(environment: environment)
  }

  func owns(_ record: String) -> Bool {
    Self.byKey.contains(record) || Self.byUse.contains(record) || record == Self.totalKey || record == Self.cursorKey
  }

  func update(for changes: [Change], in draft: Draft) throws {
    guard capacity != nil || draft.catalog.sizes != nil else { return }
    let isSaving = changes.contains { $0.data != nil }
    let savedSize = changes.reduce(0) { $0 + ($1.data?.count ?? 0) }
    if let capacity, isSaving {
      guard savedSize <= capacity else {
        throw ArchiveError(.limit, "\(savedSize) bytes do not fit in a cache of \(capacity)", remedy: "Raise capacity.")
      }
      guard draft.catalog.sizes == .counted else { return draft.putOff(until: countEarlierValues) }
    }
    guard draft.catalog.sizes != nil else { return }

    let mayEvict = try total(in: draft) + Int64(savedSize) > capacity ?? .max
    if isSaving, mayEvict || !uses.hasSeenStore {
      let newest = try draft.state.keys(in: KeyScan(prefix: Self.byUse.prefix, limit: 1, descending: true)).first
      uses.follow(newest: newest.map { Self.byUse.timeAndKey(of: $0).time } ?? 0)
    }
    for (change, old) in zip(changes, try accounts(of: changes.map(\.key), in: draft)) {
      let keptUse = change.isUpkeep ? old?.use : nil
      let new = change.data.map { Account(size: Int64($0.count), use: keptUse ?? uses.stamp()) }
      try replace(old, with: new, forKey: change.key, in: draft)
    }
    guard let capacity, isSaving else { return }
    try makeRoom(upTo: capacity, besides: savedSize, in: draft)
    if !draft.isPutOff { try recordReads(in: draft) }
  }

  func total(in draft: Draft) throws -> Int64 { min(try draft.record(Self.totalKey)?.number() ?? 0, .max / 2) }

  func accounts(of keys: [String], in draft: Draft) throws -> [Account?] {
    try draft.records(keys.map { Self.byKey[$0] }).map { record in
      guard let size = record?.number(0, of: 2), let use = record?.number(1, of: 2) else { return nil }
      return Account(size: min(size, Int64(Int32.max)), use: use)
    }
  }

  func replace(_ old: Account?, with new: Account?, forKey key: String, in draft: Draft) throws {
    if let old { draft.set(nil, forRecord: Self.byUse[old.use, key]) }
    if let new { draft.set(Data(), forRecord: Self.byUse[new.use, key]) }
    draft.set(new.map { Data(numbers: $0.size, $0.use) }, forRecord: Self.byKey[key])
    let total = max(0, try total(in: draft) - (old?.size ?? 0)) + (new?.size ?? 0)
    draft.set(Data(numbers: total), forRecord: Self.totalKey)
  }

  /// Reads never commit. Writes take them along, a few at a time, so that other processes learn of them.
  private func recordReads(in draft: Draft) throws {
    let reads = uses.borrowReads(atMost: 32)
    draft.whenEnded { [uses] isCommitted in uses.giveBack(reads, areRecorded: isCommitted) }
    for (read, old) in zip(reads, try accounts(of: reads.map(\.key), in: draft)) {
      guard let old, old.use < read.stamp else { continue }
      try replace(old, with: Account(size: old.size, use: read.stamp), forKey: read.key, in: draft)
    }
  }
}
