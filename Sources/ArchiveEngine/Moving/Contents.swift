/// What a move or an export carries: the values, hidden or not, and the records of their indexes and deadlines.
///
/// The records go as they are, above the layers. So they need none of the app's code, and mean the same at once.
/// The catalog goes apart from them, since each store has its own part in a move there.
enum Contents {
  /// All packed records but those of a move.
  static let recordScans: [KeyScan] = {
    let excluded = KeyScan(prefix: MoveState.recordPrefix)
    var before = KeyScan(prefix: ReservedKey.packedPrefix)
    var after = before
    before.upperBound = excluded.lowerBound
    after.lowerBound = excluded.upperBound
    return [before, after]
  }()

  /// An export leaves its store as it is, so it also carries the records of release 1.1. These are in ascending order.
  static let recordScansOfAnyFormat =
    recordScans + Format1.scans.sorted { $0.lowerBound.lexicographicallyPrecedes($1.lowerBound) }

  /// A move's way through a store.
  static let scans = recordScans + [KeyScan()]
}

/// How far a walk through ``Contents/scans`` has come.
struct ContentPosition: Codable, Equatable {
  /// The position of the scan that is being walked.
  private var scanIndex = 0
  /// All keys up to this one have been passed. Nil before the first of a scan.
  var lastKey: String?

  static let start = ContentPosition()
  static let startOfValues = ContentPosition(scanIndex: Contents.recordScans.count)

  /// What is left of the current scan. Nil at the end.
  var rest: KeyScan? {
    guard Contents.scans.indices.contains(scanIndex) else { return nil }
    var scan = Contents.scans[scanIndex]
    if let lastKey { scan.resume(after: lastKey.utf8, count: 0) }
    return scan
  }

  /// False for a key that is still to come, and for one that is no part of the contents.
  func hasPassed(_ key: String) -> Bool {
    guard let index = Contents.scans.firstIndex(where: { $0.contains(key) }) else { return false }
    return index < scanIndex || index == scanIndex && lastKey?.precedesInBytes(key) == false
  }

  /// Nil passes the rest of the current scan.
  mutating func advance(past key: String?) {
    lastKey = key
    if key == nil { scanIndex += 1 }
  }
}

extension StoreSnapshot {
  func count(in scans: [KeyScan]) throws -> Int { try scans.reduce(0) { try $0 + ($1.isEmpty ? 0 : count(in: $1)) } }
}
