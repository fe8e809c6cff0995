import ArchiveBackendKit
import Synchronization

/// Reads the latest committed state of the store's files: the ``Folder``, overlaid with any batch in the ``Journal``.
///
/// It also checks and writes the layout marker, the file `.archivekit/format` that keeps earlier releases from opening
/// a store that they would misread. It does not cover packed records, which ``FolderState`` adds.
final class LatestFiles: StoreSnapshot, Sendable {
  let folder: Folder
  let journal: Journal
  /// Whether the store has been seen to have reserved records. It is never cleared.
  private let isMarked = Atomic(false)
  /// Whether the reserved record `ReservedKey.moveMark` has been seen. It is never cleared.
  private let hasMoveMark = Atomic(false)
  private let moveMarkPath: String
  /// The status of `.archivekit` when it was last seen without a journal. While the status is unchanged, there is no
  /// new journal or layout marker, so `pending` needs only one `stat`.
  private let quietStatus = Monitor<FileStatus?>(nil)
  private let valueListing: KeyListing
  private let recordListing: KeyListing

  /// The layout marker of a store that has a ``RecordLog``. Release 1.1 cannot read that log, and this marker makes it
  /// refuse the store rather than overlook the deadlines in it.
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

  /// All reserved keys that have files, or all users' keys. Call it only under a lock that keeps writers from changing
  /// files.
  func listing(reserved: Bool) throws -> SortedKeys {
    let steps = try pending() ?? [:]
    var keys = try (reserved ? recordListing : valueListing).keys()
    for (key, step) in steps { keys.set(key, isPresent: step != .remove) }
    return keys
  }

  /// The steps of the batch in the journal, or nil if there is none.
  ///
  /// If `.archivekit` has changed, this also checks the layout marker, and updates `hasRecords` and `hasSeenMoveMark`.
  func pending() throws -> [String: Journal.Step]? {
    guard let status = try FileStatus(of: folder.reservedPath), quietStatus.withLock({ $0 != status }) else {
      return nil
    }
    let isSettled = status.isSettled
    let steps = try journal.pending()
    try checkLayout()
    // `ReservedKey.moveMark` is always written in a batch with other reserved records. That batch goes through the
    // journal and so changes the status of `.archivekit`, which is why the early return above cannot miss the mark.
    let isMarkPending = steps?[ReservedKey.moveMark].map { $0 != .remove } ?? false
    if try isMarkPending || hasRecords && Files.exists(moveMarkPath) {
      hasMoveMark.store(true, ordering: .releasing)
    }
    if steps == nil, isSettled { quietStatus.withLock { $0 = status } }
    return steps
  }

  /// Reads the layout marker and updates `hasRecords`. Throws `tooNew` for the marker of a later release.
  func checkLayout() throws {
    let mark = try mark()
    let marksRecords = try mark == Self.logMark || LayoutMarker.hasReservedRecords(mark, at: folder.path)
    // Honour the reserved records even if the marker has been lost. The next write of a reserved record restores the
    // marker.
    if try marksRecords || Files.exists(folder.records.path) { isMarked.store(true, ordering: .releasing) }
  }

  /// Writes the layout marker and creates the directory for reserved records, if needed. Call it under the writers'
  /// lock, before a reserved record is written.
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
