import StoreSupport

/// Reads the reserved records of release 1.1. They are never written.
enum Format1 {
  /// An index as the catalog lists it.
  struct Index: Codable, Equatable, Sendable {
    let id: Int
    let definition: IndexDefinition
    let isBuilt: Bool

    var entries: RecordFamily { family("i\(id):e") }
    /// For each key, what was entered.
    var receipts: RecordFamily { family("i\(id):r") }
    /// The keys that have no entries yet.
    var waiting: RecordFamily { family("i\(id):w") }

    /// What was entered for each of some values. Nil where that is unknown, or was for other bytes.
    func values(for items: [Cursor.Item], in state: any StoreSnapshot) throws -> [IndexKeys?] {
      try zip(items, state.readEach(items.map { receipts[$0.key] })).map { item, receipt in
        // A receipt is a binary plist: an array of the value's fingerprint, and then of each value in the index.
        guard let data = item.soundValue?.data, let record = try readable(receipt),
          case .array(let parts)? = try? PlistValue(data: record, limits: ArchiveLimits(maxSize: .max)),
          parts.first == .integer(fingerprint(of: data))
        else { return nil }
        return IndexKeys(
          parts.compactMap { if case .data(let bytes) = $0 { IndexKey(bytes: Array(bytes)) } else { nil } })
      }
    }
  }

  /// For each key, eight big-endian bytes.
  static let deadlines = family("d")
  /// The same keys, each after its deadline in 16 hexadecimal digits and a space.
  static let schedule = family("e")
  /// For each key, its size and its last use.
  static let accounts = family("s")

  /// What the names of a cache's records start with.
  static let cachePrefixes = ["s:", "l:", "total", "counted"].map { ReservedKey.prefix + $0 }

  /// All records but the catalog.
  static var scans: [KeyScan] {
    [deadlines.all, schedule.all] + cachePrefixes.map { KeyScan(prefix: $0) } + [indexRecords]
  }

  /// The records of deadlines and of indexes, which stand next to each other.
  static var deadlinesAndIndexes: KeyScan {
    var scan = deadlines.all
    scan.upperBound = indexRecords.upperBound
    return scan
  }

  static var indexRecords: KeyScan { KeyScan(prefix: ReservedKey.prefix + "i") }

  /// Only its catalog says what a store's indexes are. So one that another key or option might read is never replaced.
  static func allowsNewCatalog(despite error: ArchiveError, in state: any StoreSnapshot) throws -> Bool {
    let sample = try state.readEach(state.keys(in: indexRecords.limited(to: 20)))
    return sample.isEmpty || error.kind == .corrupt && sample.allSatisfy(\.isReadable)
  }

  /// Adds what release 1.1 has left to a catalog that is made again, so that the upgrade converts or removes it.
  static func recover(_ catalog: inout Catalog, from state: any StoreSnapshot) throws {
    guard try scans.contains(where: state.hasKeys) else { return }
    catalog.indexes = []
    if try state.hasKeys(in: deadlines.all) { catalog.hasDeadlines = true }
    if try state.hasKeys(in: accounts.all) { catalog.sizes = .counting }
  }

  /// A damaged deadline is taken from the schedule.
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

  /// Nil for one that is damaged or absent.
  static func accounts(of keys: [String], in state: any StoreSnapshot) throws -> [Summary.Account?] {
    try state.readEach(keys.map { accounts[$0] }).map { record in
      guard let numbers = try readable(record).flatMap({ numbers(in: $0, count: 2) }) else { return nil }
      return Summary.Account(size: min(numbers[0], Int64(Int32.max)), use: numbers[1])
    }
  }

  private static func family(_ name: String) -> RecordFamily { RecordFamily(prefix: ReservedKey.prefix + name + ":") }

  private static func readable(_ record: Cursor.Item) throws -> Data? {
    try record.checkKeyIsAtHand()
    return record.soundValue?.data
  }

  private static func timeAndKey(of record: String) -> (time: Int64, key: String) {
    let rest = schedule.key(of: record)
    let time = Int64(String(decoding: rest.utf8.prefix(16), as: UTF8.self), radix: 16) ?? 0
    return (max(time, 0), rest.droppingBytes(17))
  }

  /// Nil unless the record is so many numbers, none of them negative.
  private static func numbers(in record: Data, count: Int) -> [Int64]? {
    guard record.count == count * 8 else { return nil }
    let numbers = ByteView.lending(record) { bytes in (0..<count).map { bytes.load(Int64.self, at: $0 * 8).bigEndian } }
    return numbers.allSatisfy { $0 >= 0 } ? numbers : nil
  }

  /// 64-bit FNV-1a.
  private static func fingerprint(of data: Data) -> Int64 {
    ByteView.lending(data) { bytes in
      Int64(bitPattern: bytes.buffer.reduce(0xCBF2_9CE4_8422_2325) { ($0 ^ UInt64($1)) &* 0x100_0000_01B3 })
    }
  }
}
