/// What a write does to a key's deadline.
enum Deadline: Sendable {
  case none, kept
  /// In microseconds since 1970.
  case at(Int64)

  /// Each key's deadline.
  static let byKey = RecordFamily("d")
  /// The same keys in the order of their deadlines.
  static let byTime = RecordFamily("e")

  var time: Int64? { if case .at(let time) = self { time } else { nil } }

  /// The records of the deadlines up to `time`.
  static func passed(by time: Int64, limit: Int) -> KeyScan {
    var scan = byTime.all.limited(to: limit)
    scan.upperBound = byTime[time, ""].utf8 + [0xFF]
    return scan
  }

  static func time(in record: StoredValue?, forKey key: String) throws -> Int64? {
    guard let record else { return nil }
    guard let time = record.data.number() else {
      throw ArchiveError(.corrupt, "the value's deadline is damaged", remedy: "Save or remove the key.", key: key)
    }
    return time
  }
}

extension RecordKeeper {
  var now: Int64 { time(after: .zero) }

  func time(after lifetime: Duration) -> Int64 {
    let start = (clock.withLock { $0 }.call(()).timeIntervalSince1970 * 1e6).rounded()
    let microseconds = start + (lifetime / .microseconds(1)).rounded(.up)
    return microseconds > 0 ? Int64(min(microseconds, 0x1p62)) : 0
  }
}

extension Draft {
  mutating func updateDeadlines(for changes: [StoreBatch.Change], extras: [String: Commit.Extras]) throws {
    guard catalog.hasDeadlines || extras.values.contains(where: { $0.deadline.time != nil }) else { return }
    catalog.hasDeadlines = true
    for (change, record) in zip(changes, try records(changes.map { Deadline.byKey[$0.key] })) {
      let (old, deadline) = (record?.number(), change.data == nil ? nil : extras[change.key]?.deadline)
      if case .kept = deadline, let old, old > live.now { continue }
      if let old { set(nil, forRecord: Deadline.byTime[old, change.key]) }
      if let time = deadline?.time { set(Data(), forRecord: Deadline.byTime[time, change.key]) }
      if record != nil || deadline?.time != nil {
        set(deadline?.time.map { Data(numbers: $0) }, forRecord: Deadline.byKey[change.key])
      }
    }
  }
}
