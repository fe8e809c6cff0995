/// A state with a transaction's own changes on top.
final class Overlay: StoreSnapshot {
  /// Nil for a removed key.
  var changes = SortedMap<Data?>()
  private let base: any StoreSnapshot

  init(_ base: any StoreSnapshot) { self.base = base }

  func read(_ key: String) throws -> StoredValue? {
    guard let changed = changes[key] else { return try base.read(key) }
    return changed.map { StoredValue($0) }
  }

  func read(_ keys: [String]) throws -> [StoredValue?] {
    var unchanged = try base.read(keys.filter { changes[$0] == nil })[...]
    return try keys.map { changes[$0] == nil ? unchanged.removeFirst() : try read($0) }
  }

  func contains(_ key: String) throws -> Bool { try changes[key].map { $0 != nil } ?? base.contains(key) }

  func keys(in scan: KeyScan) throws -> [String] {
    let changed = changed(in: scan)
    guard !changed.isEmpty else { return try base.keys(in: scan) }
    var wider = scan
    wider.limit = min(scan.limit, .max - changed.count) + changed.count { $0.value == nil }
    let keys = try base.keys(in: wider).filter { changes[$0] == nil } + changed.filter { $0.value != nil }.map(\.key)
    return Array(keys.sorted { scan.isDescending ? $0 > $1 : $0 < $1 }.prefix(scan.limit))
  }

  func scan(_ scan: KeyScan, visit: (String, StoredValue) throws -> Bool) throws {
    try changed(in: scan).isEmpty ? base.scan(scan, visit: visit) : scanKeyByKey(scan, visit: visit)
  }

  func count(in scan: KeyScan) throws -> Int {
    try changed(in: scan).isEmpty ? base.count(in: scan) : countKeyByKey(in: scan)
  }

  func changed(in scan: KeyScan) -> [(key: String, value: Data?)] {
    var all = scan
    all.limit = .max
    return changes.entries(in: all)
  }
}
