extension Draft {
  private typealias Account = (size: Int64, use: Int64)

  /// Keeps the sizes of a store that has been a cache, whoever writes. Returns the keys that a `cache` has to evict.
  mutating func account(for changes: [StoreBatch.Change], in cache: Cache?) throws -> [String] {
    var total = try records([Cache.totalKey])[0]?.number() ?? 0
    var added: Int64 = 0
    for (change, old) in zip(changes, try accounts(of: changes.map(\.key))) {
      let new = change.data.map { (size: Int64($0.count), use: cache?.tick() ?? Cache.now) }
      replace(old, with: new, forKey: change.key, total: &total)
      added += new?.size ?? 0
    }
    defer { set(Data(numbers: total), forRecord: Cache.totalKey) }
    guard let cache else { return [] }
    guard added <= cache.capacity else {
      throw ArchiveError(
        .limit, "\(added) bytes do not fit in a cache of \(cache.capacity)", remedy: "Raise capacity.")
    }
    let evicted = try evict(from: cache, sparing: Set(changes.map(\.key)), total: &total)
    // A few at a time, so that other processes learn of them and no write is held up.
    let uses = cache.takeUses(atMost: 32)
    for (use, old) in zip(uses, try accounts(of: uses.map(\.key))) {
      if let old, old.use < use.value { replace(old, with: (old.size, use.value), forKey: use.key, total: &total) }
    }
    return evicted
  }

  /// Counts the next values that the store had before it was a cache.
  mutating func countMoreSizes() throws {
    guard catalog.sizes != .counted else { return }
    let state = try records([Cache.cursorKey, Cache.totalKey])
    let keys = try stored.keys(in: KeyScan(after: state[0].map { String(decoding: $0, as: UTF8.self) }, limit: 500))
    var total = state[1]?.number() ?? 0
    // What is not counted is never evicted, and so an app's own files stay.
    for (key, old) in zip(keys, try accounts(of: keys)) where try old == nil && live.keeper.isOwn(key) {
      replace(nil, with: (Int64(try records([key])[0]?.count ?? 0), 0), forKey: key, total: &total)
    }
    catalog.sizes = keys.count < 500 ? .counted : .counting
    set(keys.count < 500 ? nil : keys.last.map { Data($0.utf8) }, forRecord: Cache.cursorKey)
    set(Data(numbers: total), forRecord: Cache.totalKey)
  }

  private mutating func evict(from cache: Cache, sparing written: Set<String>, total: inout Int64) throws -> [String] {
    var evicted: [String] = []
    /// The least recently used is last. A read that is not recorded yet can put a key behind those still unlisted.
    var candidates: [(key: String, use: Int64)] = []
    var (rest, listedUpTo) = (Cache.byUse.all.limited(to: 8), Int64(-1))
    while total > cache.capacity {
      while candidates.last?.use ?? .max > listedUpTo {
        let page = try stored.keys(in: rest)
        let entries = page.map(Cache.byUse.timeAndKey)
        candidates += entries.filter { !written.contains($0.key) }.map {
          ($0.key, max($0.time, cache.lastUse(of: $0.key) ?? 0))
        }
        candidates.sort { $0.use > $1.use }
        listedUpTo = page.count < rest.limit ? .max : entries[entries.count - 1].time
        if let last = page.last { rest.resume(after: last.utf8, count: -rest.limit) }
      }
      guard let key = candidates.popLast()?.key else {
        // All else has gone, so the total was wrong.
        total = try accounts(of: Array(written)).reduce(0) { $0 + ($1?.size ?? 0) }
        break
      }
      guard let old = try accounts(of: [key])[0] else { continue }
      replace(old, with: nil, forKey: key, total: &total)
      evicted.append(key)
    }
    return evicted
  }

  private func accounts(of keys: [String]) throws -> [Account?] {
    try records(keys.map { Cache.byKey[$0] }).map { record in
      guard let size = record?.number(0, of: 2), let use = record?.number(1, of: 2) else { return nil }
      return (min(size, Int64(Int32.max)), use)
    }
  }

  private mutating func replace(_ old: Account?, with new: Account?, forKey key: String, total: inout Int64) {
    if let old { set(nil, forRecord: Cache.byUse[old.use, key]) }
    if let new { set(Data(), forRecord: Cache.byUse[new.use, key]) }
    if old != nil || new != nil { set(new.map { Data(numbers: $0.size, $0.use) }, forRecord: Cache.byKey[key]) }
    total = max(0, min(total, .max / 2) - (old?.size ?? 0)) + (new?.size ?? 0)
  }
}

extension RecordKeeper {
  func countSizes() throws {
    while try write({ draft in
      try draft.countMoreSizes()
      return draft.catalog.sizes != .counted
    }) {}
  }
}
