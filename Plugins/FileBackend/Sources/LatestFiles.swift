import ArchiveBackendKit
import Synchronization

/// What the files say now, a batch that is still being carried out included.
final class LatestFiles: StoreSnapshot, Sendable {
  let folder: Folder
  let journal: Journal
  private let isMarked = Atomic(false)
  private let hasMoveMark = Atomic(false)
  private let moveMarkPath: String
  /// The reserved directory when it last had no journal. While it stays so, the marker has not changed either.
  private let quietStatus = Monitor<FileStatus?>(nil)
  private let valueListing: KeyListing
  private let recordListing: KeyListing

  /// The marker of a store that has a ``RecordLog``. Release 1.1 refuses it, instead of missing its deadlines.
  private static var logMark: Data { Data((LayoutMarker.reservedRecords + "+log").utf8) }

  init(folder: Folder) {
    self.folder = folder
    journal = Journal(folder: folder)
    moveMarkPath = folder.records.file(of: ReservedKey.moveMark)
    valueListing = KeyListing(of: folder, reserved: false)
    recordListing = KeyListing(of: folder, reserved: true)
  }

  var hasRecords: Bool { isMarked.load(ordering: .acquiring) }
  var hasSeenMoveMark: Bool { hasMoveMark.load(ordering: .acquiring) }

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

  func count(in scan: KeyScan) throws -> Int { try listing(reserved: scan.isReserved).count(in: scan) }

  /// Call it while no file changes.
  func listing(reserved: Bool) throws -> SortedKeys {
    let steps = try pending() ?? [:]
    var keys = try (reserved ? recordListing : valueListing).keys()
    for (key, step) in steps { keys.set(key, isPresent: step != .remove) }
    return keys
  }

  /// The steps of a batch that is not carried out yet. This also looks at the layout marker, and for the mark of a move.
  func pending() throws -> [String: Journal.Step]? {
    guard let status = try FileStatus(of: folder.reservedPath), quietStatus.withLock({ $0 != status }) else {
      return nil
    }
    let isSettled = status.isSettled
    let steps = try journal.pending()
    try checkLayout()
    // That record comes in a batch with others, and so through the journal, which changes this directory.
    let isMarkPending = steps?[ReservedKey.moveMark].map { $0 != .remove } ?? false
    if try isMarkPending || hasRecords && Files.exists(moveMarkPath) {
      hasMoveMark.store(true, ordering: .releasing)
    }
    if steps == nil, isSettled { quietStatus.withLock { $0 = status } }
    return steps
  }

  func checkLayout() throws {
    let mark = try mark()
    let marksRecords = try mark == Self.logMark || LayoutMarker.hasReservedRecords(mark, at: folder.path)
    // The records count even if their marker has been lost. The next of them that is written puts it back.
    if try marksRecords || Files.exists(folder.records.path) { isMarked.store(true, ordering: .releasing) }
  }

  /// Call it under the lock, before a reserved record is written.
  func markLayout(needsLog: Bool) throws {
    let mark = try mark()
    let hasLog = try needsLog || mark == Self.logMark || contains(LogHead.key)
    let needed = hasLog ? Self.logMark : Data(LayoutMarker.reservedRecords.utf8)
    guard try mark != needed || !Files.exists(folder.records.path) else { return }
    try Files.makeDirectory(folder.records.path, insideStore: true)
    try Files.replace(markerPath, via: folder.temporaryPath(Folder.uniqueName())) { try $0.append(needed) }
    isMarked.store(true, ordering: .releasing)
    try Files.syncDirectory(folder.reservedPath)
  }

  private func mark() throws -> Data? { try Files.exists(markerPath) ? OpenFile.reading(markerPath)?.read(64) : nil }

  private var markerPath: String { folder.reservedPath + "/format" }
}
