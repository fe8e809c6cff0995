import ArchiveBackendKit
import Synchronization

/// The store behind `file:` and `documents:` URLs, which keeps each value in a file of its own.
///
/// ``Folder`` maps keys to files, and ``LatestFiles`` reads them. Writers run one at a time under ``Locks``. They
/// commit a single change by renaming or removing a file, and several through the ``Journal``. Before committing, they
/// keep the old files in the ``UndoLog`` of each open snapshot. Packed records, the many small reserved records such as
/// index entries and deadlines, have no files of their own and live in the ``RecordLog``.
final class FileStore: SharedFolderStore {
  private let folder: Folder
  private let latest: LatestFiles
  private let locks: Locks
  private let log: RecordLog
  private let notes: WriteNotes
  private let reserve: SpaceReserve
  private let isDurable: Bool
  /// Whether a write through this instance has created the store's directories and removed killed writers' leftovers.
  private let isPrepared = Atomic(false)
  /// One error for each open snapshot that could not create its undo log, and holds the shared files lock of ``Locks``
  /// instead.
  ///
  /// A write from the closure of such a snapshot would deadlock, so all writes throw the last of these errors
  /// meanwhile.
  private let snapshotSetupErrors = Monitor<[ArchiveError]>([])

  static var capabilities: StoreCapabilities { [.records, .compaction, DirectoryHints.capability] }

  init(directory: String, settings: StoreSettings) throws {
    folder = Folder(path: directory, limits: settings.limits)
    latest = LatestFiles(folder: folder)
    locks = Locks(of: folder)
    isDurable = settings.isDurable
    log = RecordLog(in: folder)
    notes = WriteNotes(folder: folder)
    reserve = SpaceReserve(in: folder)
    let status = try FileStatus(of: directory)
    if status == nil, settings.mustExist { throw settings.missingStore(directory) }
    guard status?.isDirectory != false else {
      throw ArchiveError(
        .configuration, "\(directory) is not a directory", remedy: "A file store is a directory with a file per key.")
    }
    try folder.checkIsNotLMDB()
    try latest.checkLayout()
  }

  var capabilities: StoreCapabilities { Self.capabilities }
  var mayHoldReservedRecords: Bool { latest.hasRecords }
  var mayHaveMoveMark: Bool { latest.hasSeenMoveMark }

  /// The latest state, with the reserved records from the ``RecordLog``. Use it only under a lock that keeps writers
  /// from changing files.
  private var state: FolderState { FolderState(of: latest, log: log) }

  func read(_ key: String) throws -> StoredValue? { try ReservedKey.isPacked(key) ? read([key])[0] : latest.read(key) }

  func read(_ keys: [String]) throws -> [StoredValue?] { try locks.readingFiles { try state.read(keys) } }

  func contains(_ key: String) throws -> Bool {
    try ReservedKey.isPacked(key) ? locks.readingFiles { try state.contains(key) } : latest.contains(key)
  }

  func keys(in range: KeyRange) throws -> [String] { try locks.readingFiles { try latest.keys(in: KeyScan(range)) } }

  func withSnapshot<Result>(_ body: (any StoreSnapshot) throws -> Result) throws -> Result {
    let snapshot: any StoreSnapshot
    do {
      snapshot = try locks.readingFiles {
        _ = try latest.pending()
        guard try locks.exist else {
          let files = try UnwrittenFolder(
            latest: latest, locks: locks, values: latest.listing(reserved: false),
            records: latest.listing(reserved: true))
          return try FolderState(of: files, log: log).pinned()
        }
        return try FolderState(of: FileSnapshot(of: latest, locks: locks, undo: UndoLog(in: folder)), log: log).pinned()
      }
    } catch let error as ArchiveError where error.isErrno(EACCES, EPERM, EROFS, ENOSPC, EDQUOT, ENOENT) {
      // Without the permission or the disk space for an undo log, block writers for as long as `body` runs.
      guard try locks.exist else { throw error }
      snapshotSetupErrors.withLock { $0.append(error) }
      defer { snapshotSetupErrors.withLock { _ = $0.popLast() } }
      return try locks.readingFiles { try body(state) }
    }
    return try body(snapshot)
  }

  func apply(_ batch: StoreBatch) throws { try applyExclusively { _ in batch } }

  func applyExclusively(_ makeBatch: (any StoreSnapshot) throws -> StoreBatch) throws {
    try whileWriting { lock in
      let state = state
      let batch = try makeBatch(state)
      try batch.checkConditions(reading: state.read)
      guard !batch.changes.isEmpty else { return }
      // If the locked directory has been removed, the lock excludes nobody. On ENOENT, `whileWriting` starts again.
      guard try lock.isInPlace else { throw ArchiveError(errno: ENOENT, while: "lock \(folder.reservedPath)") }
      try notes.noteWrites(in: batch.changes)
      let isRemoval = batch.changes.allSatisfy { $0.data == nil || ReservedKey.contains($0.key) }
      try locks.changingFiles {
        if isRemoval {
          try reserve.retryingOnFullDisk { try commit(batch.changes) }
        } else {
          try commit(batch.changes)
        }
      }
      if latest.hasRecords { reserve.refill() }
      notes.noteRemovals(in: batch.changes)
      tidy(after: batch.changes)
    }
  }

  func hints() throws -> any StoreHints {
    try DirectoryHints(folder.directories(reserved: false) + folder.directories(reserved: true))
  }

  func unlistedDamage() throws -> [ArchiveError] {
    try folder.valuesWithoutKeys() + folder.filesWithOneName() + locks.readingFiles { try log.damage(in: latest) }
  }

  func unlistedItems() throws -> [String] { try folder.unlistedItems() }

  func origin(ofKey key: String) throws -> ValueOrigin {
    guard let file = try folder.files(of: key).first else { return .store }
    let checksums = try notes.checksums(ofKey: key)
    if !checksums.isEmpty, try FileStatus(of: file)?.size ?? 0 <= Int32.max {
      guard let data = try Files.contents(of: file, limits: ArchiveLimits(maxSize: .max)) else { return .store }
      // Look the checksums up again, since a writer may have replaced the file after the first look-up.
      if try (checksums + notes.checksums(ofKey: key)).contains(CRC32C.checksum(of: data)) { return .store }
    }
    guard Files.parent(of: file) == folder.path else { return .storeUnverified }
    return checksums.isEmpty ? .unknown : .changed
  }

  func compact() throws {
    try whileWriting { _ in
      try folder.removeLeftovers()
      try notes.compact()
      try locks.changingFiles {
        // With no keys, this only removes the undo logs of readers that have died.
        try UndoLog.preserve([], in: folder)
        if try log.exists(in: latest) {
          let newHead = try log.append([], to: latest, compacting: true)
          try commitFiles([newHead])
        }
      }
      try log.removeOutdated(in: latest, alsoLost: true)
    }
  }

  /// Commits a batch. Packed records are appended to the ``RecordLog``, whose new ``LogHead`` is committed with the
  /// other changes.
  private func commit(_ changes: [StoreBatch.Change]) throws {
    let packed = changes.filter { ReservedKey.isPacked($0.key) }
    if changes.contains(where: { ReservedKey.contains($0.key) }) { try latest.markLayout(needsLog: !packed.isEmpty) }
    guard !packed.isEmpty else {
      try commitFiles(changes)
      return
    }
    // Commit a `LogHead` for a new log while the log is still empty. If a log has entries and no head, it has then lost
    // its head, and cannot be the uncommitted work of a killed writer.
    if try !latest.contains(LogHead.key) {
      let firstHead = try log.append([], to: latest)
      try commitFiles([firstHead])
    }
    let newHead = try log.append(packed, to: latest)
    try commitFiles(changes.filter { !ReservedKey.isPacked($0.key) } + [newHead])
  }

  /// Removes the files that a committed batch has made obsolete. The write has already succeeded, so errors are ignored
  /// and whatever remains is left for `compact`.
  private func tidy(after changes: [StoreBatch.Change]) {
    try? folder.forget(removedKeys: changes.filter { $0.data == nil && !ReservedKey.contains($0.key) }.map(\.key))
    if changes.contains(where: { ReservedKey.isPacked($0.key) }) { try? log.removeOutdated(in: latest) }
  }

  /// Atomically commits changes to keys that have files of their own. More than one change needs the journal.
  private func commitFiles(_ changes: [StoreBatch.Change]) throws {
    try UndoLog.preserve(changes.lazy.map(\.key), in: folder)
    guard changes.count == 1, let change = changes.first else {
      try latest.journal.commit(changes)
      return
    }
    let changed = try change.data.map { try write($0, forKey: change.key) } ?? folder.remove(change.key)
    // Relaxed durability skips the directory sync only for users' values. A reserved record is always synced, because
    // later writes depend on it, as the log's entries do on its head.
    guard isDurable || ReservedKey.contains(change.key) else { return }
    try afterCommitPoint { try changed.forEach(Files.syncDirectory) }
  }

  /// Writes one value to a temporary file, syncs that and renames it into place. Returns the directory that changed.
  private func write(_ data: Data, forKey key: String) throws -> [String] {
    let target = try folder.destination(for: key)
    let staged = folder.temporaryPath(Folder.uniqueName())
    return try Files.removing(staged) {
      try folder.stage(data, forKey: key, at: staged, replacing: target).sync()
      let file = try folder.move(staged, to: target, forKey: key)
      return [Files.parent(of: file)]
    }
  }

  /// Runs `body` under the writers' lock, after finishing any batch that an earlier writer left in the journal. If the
  /// store's directory has been removed, this creates it again and runs `body` again.
  private func whileWriting(_ body: (_ lock: borrowing OpenFile) throws -> Void) throws {
    if let error = snapshotSetupErrors.withLock({ $0.last }) { throw error }
    let isFirst = !isPrepared.load(ordering: .relaxed)
    do {
      if isFirst {
        try Files.makeDirectory(folder.path)
        try Files.makeDirectory(folder.temporaryPath(""), insideStore: true)
      }
      try locks.amongWriters { lock in
        if try latest.pending() != nil { try locks.changingFiles(latest.journal.finishPending) }
        if isFirst { try folder.removeLeftovers() }
        isPrepared.store(true, ordering: .relaxed)
        try body(lock)
      }
    } catch let error as ArchiveError where !isFirst && error.kind == .storage && error.isErrno(ENOENT) {
      // Someone has removed the store's directory since the last write. Create it again and retry.
      isPrepared.store(false, ordering: .relaxed)
      try whileWriting(body)
    }
  }
}
