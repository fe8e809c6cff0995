/// The ranges of keys that a move or an export transfers: all values, expired or not, and the reserved records of their
/// indexes and deadlines.
///
/// Reserved records are transferred as the source's layers have decoded them. So they need none of the app's code, and
/// are valid in the destination at once. The catalog is transferred separately, because it holds each store's own
/// `MoveState`.
enum Contents {
  /// The scans of all reserved records under `ReservedKey.packedPrefix`, except those that track a move.
  static let recordScans: [KeyScan] = {
    let excluded = KeyScan(prefix: MoveState.recordPrefix)
    var before = KeyScan(prefix: ReservedKey.packedPrefix)
    var after = before
    before.upperBound = excluded.lowerBound
    after.lowerBound = excluded.upperBound
    return [before, after]
  }()

  /// `recordScans` followed by the scans of format 1, in ascending order. An export needs format 1 too, since it does
  /// not upgrade its store.
  static let recordScansOfAnyFormat =
    recordScans + Format1.scans.sorted { $0.lowerBound.lexicographicallyPrecedes($1.lowerBound) }

  /// The scans that a move walks, in order: the reserved records, and then the values.
  static let scans = recordScans + [KeyScan()]
}

/// How far a walk through ``Contents/scans`` has come.
struct ContentPosition: Codable, Equatable {
  /// The index in `Contents.scans` of the scan that is being walked.
  private var scanIndex = 0
  /// The last key that has been passed, or nil at the start of a scan.
  var lastKey: String?

  static let start = ContentPosition()
  static let startOfValues = ContentPosition(scanIndex: Contents.recordScans.count)

  /// The rest of the current scan, or nil once all scans are finished.
  var rest: KeyScan? {
    guard Contents.scans.indices.contains(scanIndex) else { return nil }
    var scan = Contents.scans[scanIndex]
    if let lastKey { scan.resume(after: lastKey.utf8, count: 0) }
    return scan
  }

  /// Whether the walk is past `key`. False for a key outside `Contents.scans`.
  func hasPassed(_ key: String) -> Bool {
    guard let index = Contents.scans.firstIndex(where: { $0.contains(key) }) else { return false }
    return index < scanIndex || index == scanIndex && lastKey?.precedesInBytes(key) == false
  }

  /// Moves past `key` or, if that is nil, on to the next scan.
  mutating func advance(past key: String?) {
    lastKey = key
    if key == nil { scanIndex += 1 }
  }
}

extension StoreSnapshot {
  func count(in scans: [KeyScan]) throws -> Int { try scans.reduce(0) { try $0 + ($1.isEmpty ? 0 : count(in: $1)) } }
}
