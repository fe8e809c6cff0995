import StoreSupport

/// A list of keys in the order of a time from each key's `Summary`. There is one timeline for deadlines, and one for a
/// cache's last uses.
///
/// Each entry is an empty reserved record whose name is the time followed by the key.
struct Timeline: Sendable {
  /// What the times mean, such as "deadline", for error messages.
  let subject: String
  let time: @Sendable (Summary) -> Int64?
  private let family: RecordFamily

  private static var timeLength: Int { SortableText.length(forBytes: 8) }

  init(_ name: String, of subject: String, time: @escaping @Sendable (Summary) -> Int64?) {
    family = RecordFamily(name)
    self.subject = subject
    self.time = time
  }

  var prefix: String { family.prefix }
  var all: KeyScan { family.all }
  var latest: KeyScan { KeyScan(prefix: family.prefix, limit: 1, descending: true) }

  /// The name of the entry for a key at a time. `time` must not be negative.
  subscript(time: Int64, key: String) -> String {
    let bytes = ByteWriter.bytes(ofAtMost: 8) { $0.append(bigEndian: time) }
    return ByteWriter.text(ofAtMost: family.prefix.utf8.count + Self.timeLength + 1 + key.utf8.count) { name in
      name.append(family.prefix)
      bytes.lending { SortableText.append($0, to: &name) }
      name.append(UInt8(ascii: " "))
      name.append(key)
    }
  }

  /// Returns the scan of all entries up to and including `time`.
  func through(_ time: Int64) -> KeyScan {
    var scan = all
    scan.upperBound = self[time, ""].utf8 + [0xFF]
    return scan
  }

  func timeAndKey(of record: String) -> (time: Int64, key: String) {
    let start = family.prefix.utf8.count
    let (bytes, length) = ByteView.lending(record) {
      SortableText.bytes(atStartOf: $0.dropFirst(start).prefix(Self.timeLength))
    }
    let time = bytes.lending { $0.buffer.reduce(Int64(0)) { $0 << 8 | Int64($1) } }
    return (max(time, 0), record.droppingBytes(start + length + 1))
  }

  /// Finds the latest time of each of `keys`, to rebuild each key's damaged `Summary`. This lists the whole timeline.
  func times(of keys: Set<String>, in state: any StoreSnapshot) throws -> [String: Int64] {
    var times: [String: Int64] = [:]
    var cursor = Cursor(all)
    while !keys.isEmpty, let records = try cursor.nextKeys(in: state) {
      for (time, key) in records.map(timeAndKey) where keys.contains(key) { times[key] = time }
    }
    return times
  }

  func move(_ key: String, from old: Int64?, to new: Int64?, in draft: Draft) {
    guard old != new else { return }
    if let old { draft.set(nil, forRecord: self[old, key]) }
    if let new { draft.set(Data(), forRecord: self[new, key]) }
  }

  /// Returns the names of the entries that are missing, surplus or unreadable, judged by each undamaged `Summary`.
  func faultyRecords(in state: any StoreSnapshot) throws -> [String] {
    var faulty: [String] = []
    var summaries = Cursor(Summary.family.all)
    while let items = try summaries.nextScanned(in: state) {
      let expected = try items.compactMap { item in
        try Summary.stored(in: item).flatMap(time).map { self[$0, Summary.family.key(of: item.key)] }
      }
      faulty += try state.readEach(expected).filter { $0.soundValue?.data.isEmpty != true }.map(\.key)
    }
    var records = Cursor(all)
    while let names = try records.nextKeys(in: state, atMost: 1000) {
      let keys = names.map { timeAndKey(of: $0).key }
      for case (let name, (let key, let summary?)) in zip(names, zip(keys, try Summary.stored(for: keys, in: state)))
      where time(summary).map({ self[$0, key] }) != name {
        faulty.append(name)
      }
    }
    return faulty
  }

  func verify(in inspection: Inspection) throws {
    for record in try faultyRecords(in: inspection.state) {
      inspection.reportMendable("the record of this value's \(subject) is damaged", key: timeAndKey(of: record).key)
    }
  }

  func mend(in engine: Engine) throws {
    let faulty = try engine.storage.reading(faultyRecords)
    for start in stride(from: 0, to: faulty.count, by: 500) {
      let records = faulty[start...].prefix(500)
      let keys = records.map { timeAndKey(of: $0).key }
      try engine.commit(locksAtOnce: true) { draft in
        for (record, summary) in zip(records, try draft.summaries(of: keys)) {
          let isWanted = time(summary.contents).map { self[$0, summary.key] } == record
          draft.set(isWanted ? Data() : nil, forRecord: record)
        }
      }
    }
  }
}
