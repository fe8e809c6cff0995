import ArchiveBackendKit

/// The files as they were when an undo log was begun.
final class FileSnapshot: StoreSnapshot {
  private let latest: LatestFiles
  private let locks: Locks
  private let undo: UndoLog
  private var listings: [Bool: SortedKeys] = [:]

  init(of latest: LatestFiles, locks: Locks, undo: UndoLog) {
    self.latest = latest
    self.locks = locks
    self.undo = undo
  }

  func read(_ key: String) throws -> StoredValue? {
    let present = Result { try latest.read(key) }
    try undo.catchUp()
    guard let wasThere = undo.changed[key] else { return try present.get() }
    let kept = wasThere ? try latest.folder.value(in: undo.file(of: key), forKey: key) : nil
    try undo.catchUp()
    return kept.map { StoredValue($0) }
  }

  func contains(_ key: String) throws -> Bool {
    let isThere = try latest.contains(key)
    try undo.catchUp()
    return undo.changed[key] ?? isThere
  }

  func keys(in scan: KeyScan) throws -> [String] { try listing(reserved: scan.isReserved).keys(in: scan) }

  func count(in scan: KeyScan) throws -> Int { try listing(reserved: scan.isReserved).count(in: scan) }

  private func listing(reserved: Bool) throws -> SortedKeys {
    if let listing = listings[reserved] { return listing }
    var listing = try locks.readingFiles { try latest.listing(reserved: reserved) }
    try undo.catchUp()
    for (key, wasThere) in undo.changed { listing.set(key, isPresent: wasThere) }
    listings[reserved] = listing
    return listing
  }
}

/// A folder that no writer of ours has used, or a copy without its lock file, in which a reader must create nothing. It holds until the first write.
struct UnwrittenFolder: StoreSnapshot {
  let latest: LatestFiles
  let locks: Locks
  let values: SortedKeys
  let records: SortedKeys

  func read(_ key: String) throws -> StoredValue? {
    guard keys(in: KeyScan(prefix: key, limit: 1)) == [key] else { return nil }
    let value = try latest.read(key)
    guard try !locks.exist else {
      throw ArchiveError(.conflict, "the store's first write came during this snapshot", remedy: "Try again.")
    }
    return value
  }

  func keys(in scan: KeyScan) -> [String] { (scan.isReserved ? records : values).keys(in: scan) }
}
