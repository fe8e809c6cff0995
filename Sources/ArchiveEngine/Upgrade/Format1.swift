import StoreSupport

/// Reads the reserved records of release 1.1, whose layout is format 1. This release never writes that format.
enum Format1 {
  /// An index as the catalog of format 1 lists it.
  struct Index: Codable, Equatable, Sendable {
    let id: Int
    let definition: IndexDefinition
    let isBuilt: Bool

    var entries: RecordFamily { family("i\(id):e") }
    /// One reserved record for each indexed key, with the values under which the index lists it.
    var receipts: RecordFamily { family("i\(id):r") }
    /// The keys that have no entries yet.
    var waiting: RecordFamily { family("i\(id):w") }

    /// Returns each item's values in this index. An element is nil if its receipt is missing or damaged, or was made
    /// for other bytes.
    func values(for items: [Cursor.Item], in state: any StoreSnapshot) throws -> [IndexKeys?] {
      try zip(items, state.readEach(items.map { receipts[$0.key] })).map { item, receipt in
        // A receipt is a binary plist of an array: the fingerprint of the stored bytes, and then each index value.
        guard let data = item.soundValue?.data, let record = try readable(receipt),
          case .array(let parts)? = try? PlistValue(data: record, limits: ArchiveLimits(maxSize: .max)),
          parts.first == .integer(fingerprint(of: data))
        else { return nil }
        return IndexKeys(
          parts.compactMap { if case .data(let bytes) = $0 { IndexKey(bytes: Array(bytes)) } else { nil } })
      }
    }
  }

  /// One reserved record for each key that has a deadline, with that deadline in eight big-endian bytes.
  static let deadlines = family("d")
  /// The keys that have deadlines, in the order of those deadlines. Each name is the deadline in 16 hexadecimal digits,
  /// a space and the key.
  static let schedule = family("e")
  /// One reserved record for each cached key, with its size and its last use.
  static let accounts = family("s")

  /// The prefixes of a cache's reserved records.
  static let cachePrefixes = ["s:", "l:", "total", "counted"].map { ReservedKey.prefix + $0 }

  /// The scans that cover all reserved records of this format except the catalog.
  static var scans: [KeyScan] {
    [deadlines.all, schedule.all] + cachePrefixes.map { KeyScan(prefix: $0) } + [indexRecords]
  }

  /// One scan over the reserved records of deadlines and of indexes, which are adjacent in key order.
  static var deadlinesAndIndexes: KeyScan {
    var scan = deadlines.all
    scan.upperBound = indexRecords.upperBound
    return scan
  }

  static var indexRecords: KeyScan { KeyScan(prefix: ReservedKey.prefix + "i") }

  /// Whether a catalog that failed with `error` may be replaced.
  ///
  /// In format 1 only the catalog defines the indexes. So if there are indexes, the catalog is kept when another
  /// encryption key or option might still read it.
  static func allowsNewCatalog(despite error: ArchiveError, in state: any StoreSnapshot) throws -> Bool {
    let sample = try state.readEach(state.keys(in: indexRecords.limited(to: 20)))
    return sample.isEmpty || error.kind == .corrupt && sample.allSatisfy(\.isReadable)
  }

  /// Updates a rebuilt catalog for any reserved records left from release 1.1, so that the upgrade converts or removes
  /// them.
  static func recover(_ catalog: inout Catalog, from state: any StoreSnapshot) throws {
    guard try scans.contains(where: state.hasKeys) else { return }
    catalog.indexes = []
    if try state.hasKeys(in: deadlines.all) { catalog.hasDeadlines = true }
    if try state.hasKeys(in: accounts.all) { catalog.sizes = .counting }
  }

  /// Returns the deadline of each key. If a key's record in `deadlines` is damaged, this searches `schedule` for the
  /// key.
  static func deadlines(of keys: [String], in state: any StoreSnapshot) throws -> [Int64?] {
    let records = try state.readEach(keys.map { deadlines[$0] })
    var times = records.map { $0.soundValue.flatMap { numbers(in: $0.data, count: 1) }?[0] }
    var damaged: [String: Int] = [:]
    for (position, record) in records.enumerated() where times[position] == nil {
      if !record.isReadable || record.soundValue != nil { damaged[keys[position]] = position }
    }
    var cursor = Cursor(schedule.all)
    while !damaged.isEmpty, let names = try cursor.nextKeys(in: state) {
      for (time, key) in names.map(timeAndKey) {
        if let position = damaged[key] { times[position] = time }
      }
    }
    return times
  }

  static func firstDeadline(after time: Int64, in state: any StoreSnapshot) throws -> Int64? {
    var later = schedule.all.limited(to: 1)
    later.lowerBound = schedule[String(format: "%016llx", UInt64(clamping: time))].utf8 + [0xFF]
    return try state.keys(in: later).first.map { timeAndKey(of: $0).time }
  }

  /// Returns each key's size and last use, or nil where its reserved record is damaged or absent.
  static func accounts(of keys: [String], in state: any StoreSnapshot) throws -> [Summary.Account?] {
    try state.readEach(keys.map { accounts[$0] }).map { record in
      guard let numbers = try readable(record).flatMap({ numbers(in: $0, count: 2) }) else { return nil }
      return Summary.Account(size: min(numbers[0], Int64(Int32.max)), use: numbers[1])
    }
  }

  private static func family(_ name: String) -> RecordFamily { RecordFamily(prefix: ReservedKey.prefix + name + ":") }

  private static func readable(_ record: Cursor.Item) throws -> Data? {
    try record.checkEncryptionKeyIsKnown()
    return record.soundValue?.data
  }

  private static func timeAndKey(of record: String) -> (time: Int64, key: String) {
    let rest = schedule.key(of: record)
    let time = Int64(String(decoding: rest.utf8.prefix(16), as: UTF8.self), radix: 16) ?? 0
    return (max(time, 0), rest.droppingBytes(17))
  }

  /// Parses `count` big-endian 64-bit numbers. Returns nil if the record has another length, or if one is negative.
  private static func numbers(in record: Data, count: Int) -> [Int64]? {
    guard record.count == count * 8 else { return nil }
    let numbers = ByteView.lending(record) { bytes in (0..<count).map { bytes.load(Int64.self, at: $0 * 8).bigEndian } }
    return numbers.allSatisfy { $0 >= 0 } ? numbers : nil
  }

  /// Returns the 64-bit FNV-1a hash of `data`.
  private static func fingerprint(of data: Data) -> Int64 {
    ByteView.lending(data) { bytes in
      Int64(bitPattern: bytes.buffer.reduce(0xCBF2_9CE4_8422_2325) { ($0 ^ UInt64($1)) &* 0x100_0000_01B3 })
    }
  }
}
