import ArchiveBackendKit

/// A snapshot of the store's files, as they were when its ``UndoLog`` was created.
///
/// It holds no lock between reads. Each read looks at the latest files first, and then asks the undo log whether a
/// writer has changed the key. If so, it uses the old file that the writer kept.
final class FileSnapshot: StoreSnapshot {
  private let latest: LatestFiles
  private let locks: Locks
  private let undo: UndoLog
  /// The cached listings of reserved keys (under true) and of users' keys (under false).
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

/// A snapshot of a folder that has no lock file: ArchiveKit has never written to it, or it was copied without that
/// file.
///
/// A reader must create nothing in such a folder, so there is no ``UndoLog``. The snapshot is valid until the first
/// write, after which reading a value throws `conflict`.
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
