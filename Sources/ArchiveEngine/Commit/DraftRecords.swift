/// The reserved records that one `Draft` has read or set, in the order in which it first used them.
///
/// That order keeps records of one kind together, which lets a backend write them without searching for each.
struct DraftRecords {
  private var records: [StoreBatch.Change] = []
  private var positions: [String: Int] = [:]
  /// The stored content of each element of `records`. The outer optional is nil if that record has not been read.
  private var stored: [Data??] = []
  /// The records from `setOnce`, which are never looked up and so have no entry in `positions`.
  private var unlisted: [StoreBatch.Change] = []

  /// The placeholder for a record that cannot be read. Parsing it fails, as for any record with a wrong checksum.
  private static var damagedRecord: Data { Data([0]) }

  private var count: Int { records.count }
  var changeCount: Int { records.count + unlisted.count }

  mutating func read(_ keys: [String], from state: any StoreSnapshot) throws -> [Data?] {
    let firstNew = count
    reserveRoom(for: keys.count)
    let found = keys.map { position(of: $0) }
    let unread = (firstNew..<count).map { records[$0].key }
    for (position, item) in zip(firstNew..<count, try state.readEach(unread)) {
      try item.checkEncryptionKeyIsKnown()
      records[position].data = item.isReadable ? item.soundValue?.data : Self.damagedRecord
      stored[position] = .some(records[position].data)
    }
    return found.map { records[$0].data }
  }

  func contains(_ key: String) -> Bool { positions[key] != nil }

  mutating func set(_ data: Data?, forKey key: String) { records[position(of: key)].data = data }

  mutating func setOnce(_ data: Data, forKey key: String) { unlisted.append(StoreBatch.Change(key: key, data: data)) }

  mutating func create(_ keys: [String], with contents: [Data], in state: any StoreSnapshot) throws -> Bool {
    let firstNew = count
    guard try read(keys, from: state).allSatisfy({ $0 == nil }), count - firstNew == keys.count else { return false }
    for (position, data) in zip(firstNew..., contents) { records[position].data = data }
    return true
  }

  func names(in scan: KeyScan, over state: any StoreSnapshot) throws -> [String] {
    let unchanged = try state.keys(in: scan).filter { positions[$0] == nil }
    return (unchanged + records.filter { $0.data != nil && scan.contains($0.key) }.map(\.key)).sorted()
  }

  /// Appends a change for each record, except those whose stored content is known to be the same already.
  func appendChanges(to changes: inout [StoreBatch.Change]) {
    for position in records.indices {
      if let known = stored[position], known == records[position].data { continue }
      changes.append(records[position])
    }
    changes += unlisted
  }

  private mutating func reserveRoom(for more: Int) {
    guard count + more > positions.capacity else { return }
    let capacity = max(count + more, 2 * count)
    positions.reserveCapacity(capacity)
    records.reserveCapacity(capacity)
    stored.reserveCapacity(capacity)
  }

  private mutating func position(of key: String) -> Int {
    // Passing the subscript as `inout` looks the key up and inserts the default with a single hash.
    func identity(_ position: inout Int) -> Int { position }
    let next = count
    let position = identity(&positions[key, default: next])
    if position == next {
      records.append(StoreBatch.Change(key: key, data: nil))
      stored.append(nil)
    }
    return position
  }
}
