import StoreSupport

/// A series of batches, called rounds, in which every value and marker key carries the number of its round.
///
/// A reader that sees only part of a batch finds two different numbers, which shows that the batch was not atomic.
struct NumberedBatches: Codable, Sendable {
  /// The start of each key's name, which keeps several series in one store apart.
  let prefix: String
  /// The keys that each batch overwrites.
  let keys: [String]
  private let valueSize: Int
  /// How many marker keys each batch adds. Their names contain the round, and the next batch removes them, so a listing
  /// alone reveals a partial batch.
  private let markerCount: Int

  init(width: Int, valueSize: Int = 8, prefix: String = "", for capabilities: StoreCapabilities) {
    let records = capabilities.contains(.reservedRecords) ? [ReservedKey.prefix, ReservedKey.packedPrefix] : []
    keys = records.map { $0 + prefix + "round" } + (0..<width).map { prefix + "value\($0)" }
    markerCount = max(width / 8, 2)
    self.prefix = prefix
    self.valueSize = valueSize
  }

  var lastKey: String { keys[keys.count - 1] }

  var summary: String {
    "batches that each set \(keys.count) keys to their number, add \(markerCount) and remove \(markerCount)"
  }

  func value(_ round: Int) -> Data {
    let digits = String(String(100_000_000 + round).dropFirst())
    return Data(String(repeating: digits, count: valueSize / digits.count).utf8)
  }

  /// Returns the batch of a round. Rounds count from 1.
  func batch(_ round: Int) -> StoreBatch {
    let value = value(round)
    let added = markers(round).map { StoreBatch.Change(key: $0, data: Data()) }
    let removed = markers(round - 1).map { StoreBatch.Change(key: $0, data: nil) }
    return StoreBatch(changes: removed + keys.map { .init(key: $0, data: value) } + added)
  }

  /// Applies the batch of a round. Every second round is an exclusive write, if the store supports those.
  func apply(_ round: Int, to store: any ArchiveStore) throws {
    try store.apply(batch(round), exclusively: round.isMultiple(of: 2))
  }

  /// Returns the round that wrote a value, or 0 if there is no value.
  func round(of found: StoredValue?, forKey key: String) throws -> Int {
    guard let data = found?.data else { return 0 }
    guard let round = Int(String(decoding: data.prefix(8), as: UTF8.self)), data == value(round) else {
      throw BrokenPromise("\(key.quoted) holds \(Optional(data).summary), which no batch has written")
    }
    return round
  }

  /// Lists the marker keys once and returns their round. Throws unless they are exactly the markers of one round.
  func round(listedBy list: (_ prefix: String) throws -> [String]) throws -> Int {
    let listed = try list(prefix + "marker")
    let round = listed.first.flatMap { Int($0.split(separator: ":").dropFirst().first ?? "") } ?? 0
    try require(Set(listed) == Set(markers(round)), "one listing has \(listed.quoted), which is not one batch's keys")
    return round
  }

  /// Returns the last round in a store that nobody is writing to. Throws if the store holds part of a batch.
  func round(in store: any ArchiveStore) throws -> Int {
    let round = try round(listedBy: { try store.keys(in: KeyRange(prefix: $0)) })
    for key in keys {
      let found = try self.round(of: store.read(key), forKey: key)
      try require(found == round, "the listing is from batch \(round), and \(key.quoted) from batch \(found)")
    }
    return round
  }

  private func markers(_ round: Int) -> [String] {
    round == 0 ? [] : (0..<markerCount).map { prefix + "marker:\(round):\($0)" }
  }
}

/// Applies the rounds of ``NumberedBatches`` one after the other, on a thread of its own, until it is stopped.
struct RoundWriter {
  private let progress: Monitor<(acknowledged: Int, isStopping: Bool)>
  private let work: Background<Void>

  init(_ rounds: NumberedBatches, from first: Int, to store: any ArchiveStore) throws {
    let progress = Monitor((acknowledged: first - 1, isStopping: false))
    self.progress = progress
    work = try Background {
      for round in first... {
        try rounds.apply(round, to: store)
        progress.withLock { $0.acknowledged = round }
        if progress.withLock({ $0.isStopping }) { return }
        // Few locks are fair, so without a pause this writer could keep all others out.
        usleep(200)
      }
    }
  }

  /// The last round whose write has returned.
  var acknowledged: Int { progress.withLock { $0.acknowledged } }

  func stop() { progress.withLock { $0.isStopping = true } }

  /// Waits for the last write, and throws if any has failed.
  func finish() throws {
    stop()
    try work.value()
  }
}
