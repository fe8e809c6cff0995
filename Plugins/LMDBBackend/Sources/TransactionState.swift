import ArchiveBackendKit

/// Presents an LMDB ``Transaction`` as a `StoreSnapshot`: it decodes long keys, checks sizes and copies values out.
struct TransactionState: StoreSnapshot {
  let transaction: Transaction
  let limits: ArchiveLimits

  @inline(__always)
  func read(_ key: String) throws -> StoredValue? { try value(in: StoredKeys.with(key, transaction.get), forKey: key) }

  func read(_ keys: [String]) throws -> [StoredValue?] {
    // Find and prefetch all values before copying any, so that their bytes reach the CPU cache during the searches.
    let entries = try transaction.withCursor { cursor in
      try keys.map { key in
        let entry = try StoredKeys.with(key, cursor.get)
        entry?.prefetchStart()
        return entry
      }
    }
    return try keys.indices.map { try value(in: entries[$0], forKey: keys[$0]) }
  }

  @inline(__always)
  private func value(in entry: Bytes?, forKey key: String) throws -> StoredValue? {
    guard var value = entry else { return nil }
    if let header = StoredKeys.header(for: key) {
      guard value.starts(with: header) else {
        throw ArchiveError(
          .corrupt, "the record of this long key is damaged", remedy: "Save or remove the key.", key: key)
      }
      value = Bytes(rebasing: value[header.count...])
    }
    return try stored(value, forKey: key)
  }

  func contains(_ key: String) throws -> Bool { try StoredKeys.with(key, transaction.get) != nil }

  func keys(in scan: KeyScan) throws -> [String] {
    var keys: [String] = []
    keys.reserveCapacity(min(scan.limit, 256))
    try walk(scan) { key, _ in
      keys.append(key)
      return true
    }
    return keys
  }

  func scan(_ scan: KeyScan, visit: (String, StoredValue) throws -> Bool) throws {
    try walk(scan) { try visit($0, stored($1, forKey: $0)) }
  }

  func count(in scan: KeyScan) throws -> Int {
    var count = 0
    // Reserved keys can be counted without decoding them, since only ArchiveKit writes them. That needs bounds shorter
    // than `keptPrefix`, against which a long key's stored form compares just as the whole key does.
    guard scan.isReserved, max(scan.lowerBound.count, scan.upperBound.count) < StoredKeys.keptPrefix else {
      try walk(scan) { _, _ in
        count += 1
        return true
      }
      return count
    }
    try scan.upperBound.withUnsafeBytes { upper in
      try transaction.walk(from: scan.lowerBound, descending: false) { key, _ in
        guard key.precedes(upper) else { return false }
        count += 1
        return true
      }
    }
    return count
  }

  func damagedLongEntries() throws -> [ArchiveError] {
    var errors: [ArchiveError] = []
    try transaction.walk(from: [0], descending: false) { stored, value in
      if stored.count > StoredKeys.longestVerbatim, StoredKeys.entry(stored, value) == nil {
        errors.append(StoredKeys.damage(at: stored))
      }
      return true
    }
    return errors
  }

  @inline(__always)
  private func stored(_ value: Bytes, forKey key: String) throws -> StoredValue {
    if value.count > min(limits.maxSize, Int(Int32.max)), !ReservedKey.contains(key) {
      throw limits.sizeError(forKey: key)
    }
    return StoredValue(value.data)
  }

  /// Visits the entries in `scan`, in its order, until `visit` returns false or the scan's limit is reached.
  ///
  /// Keys that share their first 479 bytes are adjacent in LMDB, but long ones are ordered by their hashes. So each
  /// such group is read whole and sorted before it is visited.
  private func walk(_ scan: KeyScan, visit: (String, Bytes) throws -> Bool) throws {
    let kept = StoredKeys.keptPrefix
    let lower = Array(scan.lowerBound.prefix(StoredKeys.keptPrefix))
    let upper = scan.upperBound
    var remaining = scan.limit
    var group: [(key: String, value: Bytes)] = []
    func offer(_ key: String, _ value: Bytes) throws {
      if remaining > 0 { remaining = try visit(key, value) ? remaining - 1 : 0 }
    }
    func offerGroup() throws {
      for (key, value) in exchange(&group, with: []).sorted(by: { ($0.key < $1.key) != scan.isDescending }) {
        try offer(key, value)
      }
    }
    let top = upper.count < kept ? upper : Array(upper[..<kept]) + [UInt8](repeating: 0xFF, count: 32)
    try transaction.walk(from: scan.isDescending ? top : lower, descending: scan.isDescending) { stored, value in
      if let member = group.first, !stored.starts(with: member.key.utf8.prefix(kept)) { try offerGroup() }
      guard let (key, value) = StoredKeys.entry(stored, value), scan.contains(key) else {
        return remaining > 0
          && (scan.isDescending ? !stored.lexicographicallyPrecedes(lower) : stored.lexicographicallyPrecedes(top))
      }
      if stored.count < kept { try offer(key, value) } else { group.append((key, value)) }
      return remaining > 0
    }
    try offerGroup()
  }
}

/// Whether a state of the store has reserved records, and whether `ReservedKey.moveMark` is among them.
enum Marks: Int {
  case none
  case records
  /// There are reserved records, and `ReservedKey.moveMark` is one of them.
  case recordsOfMove
}

extension Transaction {
  func marks() throws -> Marks {
    guard try hasRecords() else { return .none }
    return try StoredKeys.with(ReservedKey.moveMark, get) == nil ? .records : .recordsOfMove
  }

  /// Whether the layout marker says that the store has reserved records. Throws `tooNew` for a later release's marker.
  func hasRecords() throws -> Bool {
    try LayoutMarker.hasReservedRecords(StoredKeys.with(StoredKeys.marker, get)?.data, at: "the store")
  }

  func checkConditions(of batch: StoreBatch) throws {
    try batch.checkConditions(reading: TransactionState(transaction: self, limits: ArchiveLimits(maxSize: .max)).read)
  }

  func apply(_ changes: [StoreBatch.Change]) throws {
    let needsMarker = try changes.contains { ReservedKey.contains($0.key) } && !hasRecords()
    for position in changes.indices {
      if case .none = changes[position].data { try StoredKeys.with(changes[position].key, remove) }
    }
    try withCursor { cursor in
      if needsMarker { try cursor.set(Data(LayoutMarker.reservedRecords.utf8), forKey: StoredKeys.marker) }
      // Inserting ascending keys into the middle of the tree leaves each split page half empty. So four of every nine
      // packed records, the small reserved records such as index entries, are inserted afterwards to fill those pages.
      var postponed: [Int] = []
      for position in changes.indices {
        if position % 9 % 2 == 1, ReservedKey.isPacked(changes[position].key) {
          postponed.append(position)
        } else {
          try cursor.put(changes[position])
        }
      }
      for position in postponed { try cursor.put(changes[position]) }
    }
  }
}

extension TableCursor {
  /// Writes the value of `change`, or does nothing if it is a removal.
  @inline(__always)
  fileprivate func put(_ change: StoreBatch.Change) throws {
    if let data = change.data { try set(data, forKey: change.key) }
  }

  @inline(__always)
  fileprivate func set(_ data: Data, forKey key: String) throws {
    let header = StoredKeys.header(for: key)
    try StoredKeys.with(key) { stored in
      guard let header else {
        try data.withUnsafeBytes { try put(stored, $0) }
        return
      }
      try (header + data).withUnsafeBytes { try put(stored, $0) }
    }
  }
}
