import ArchiveBackendKit
import Synchronization

/// What the files say now, a batch that is still being carried out included.
final class LatestFiles: StoreSnapshot, Sendable {
  let folder: Folder
  let journal: Journal
  private let isMarked = Atomic(false)
  /// The reserved directory when it last had no journal. While it stays so, the marker has not changed either.
  private let quietStatus = Monitor<FileStatus?>(nil)
  /// For users' keys and for reserved ones, each with the statuses of its directories.
  private let listings = Monitor<[Bool: (statuses: [FileStatus?], keys: SortedKeys)]>([:])

  init(folder: Folder) { (self.folder, journal) = (folder, Journal(folder: folder)) }

  var hasRecords: Bool { isMarked.load(ordering: .acquiring) }

  func read(_ key: String) throws -> StoredValue? {
    switch try pending()?[key] {
    case .remove: return nil
    case .write(let staged):
      // If the staged file is gone, it has been moved into place.
      if let data = try folder.value(in: folder.temporaryPath(staged), forKey: key) { return StoredValue(data) }
    case nil: if !hasRecords, ReservedKey.contains(key) { return nil }
    }
    return try folder.read(key).map { StoredValue($0) }
  }

  func contains(_ key: String) throws -> Bool {
    if let step = try pending()?[key] { return step != .remove }
    return try !folder.files(of: key).isEmpty
  }

  func keys(in scan: KeyScan) throws -> [String] { try listing(reserved: scan.isReserved).keys(in: scan) }

  /// Call it while no file changes: reading a directory can miss a file that is being replaced.
  func listing(reserved: Bool) throws -> SortedKeys {
    if let steps = try pending() {
      return SortedKeys(try (folder.keys(reserved: reserved) + steps.keys).filter { steps[$0] != .remove })
    }
    let statuses = try folder.directories(reserved: reserved).map { try FileStatus(of: $0) }
    if let known = listings.withLock({ $0[reserved] }), known.statuses == statuses { return known.keys }
    let isSettled = statuses.allSatisfy { $0?.isSettled != false }
    let keys = SortedKeys(try folder.keys(reserved: reserved))
    listings.withLock { $0[reserved] = isSettled ? (statuses, keys) : nil }
    return keys
  }

  /// The steps of a batch that is not carried out yet. This also looks at the layout marker.
  func pending() throws -> [String: Journal.Step]? {
    guard let status = try FileStatus(of: folder.reservedPath), quietStatus.withLock({ $0 != status }) else {
      return nil
    }
    let isSettled = status.isSettled
    let steps = try journal.pending()
    try checkLayout()
    if steps == nil, isSettled { quietStatus.withLock { $0 = status } }
    return steps
  }

  func checkLayout() throws {
    let mark = try Files.exists(markerPath) ? OpenFile.reading(markerPath)?.read(64) : nil
    if try LayoutMarker.hasReservedRecords(mark, at: folder.path) { isMarked.store(true, ordering: .releasing) }
  }

  /// Call it under the lock, before a reserved record is written.
  func markLayout() throws {
    guard try !Files.exists(markerPath) || !Files.exists(folder.records.path) else { return }
    try Files.makeDirectory(folder.records.path, insideStore: true)
    try Files.replace(markerPath, via: folder.temporaryPath(Folder.uniqueName())) {
      try $0.append(Data(LayoutMarker.reservedRecords.utf8))
    }
    isMarked.store(true, ordering: .releasing)
    try Files.syncDirectory(folder.reservedPath)
  }

  private var markerPath: String { folder.reservedPath + "/format" }
}
