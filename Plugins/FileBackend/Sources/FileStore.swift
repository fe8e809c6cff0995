import ArchiveBackendKit
import Synchronization

/// A file per key. Writers take turns, and keep the old files for whoever has a snapshot open.
final class FileStore: SharedFolderStore {
  private let folder: Folder
  private let latest: LatestFiles
  private let locks: Locks
  private let log: RecordLog
  private let notes: WriteNotes
  private let reserve: SpaceReserve
  private let isDurable: Bool
  private let isPrepared = Atomic(false)
  /// Why some snapshots have no undo log, and hold the lock instead. A write from their closures would hang.
  private let obstacles = Monitor<[ArchiveError]>([])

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

  /// Use it while no file changes.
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
      guard try locks.exist else { throw error }
      obstacles.withLock { $0.append(error) }
      defer { obstacles.withLock { _ = $0.popLast() } }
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
      // A lock that has been removed keeps nobody out, so the write starts again.
      guard try lock.isInPlace else { throw ArchiveError(errno: ENOENT, while: "lock \(folder.reservedPath)") }
      try notes.noteWrites(in: batch.changes)
      let isRemoval = batch.changes.allSatisfy { $0.data == nil || ReservedKey.contains($0.key) }
      try locks.changingFiles {
        try isRemoval ? reserve.lending { try commit(batch.changes) } : commit(batch.changes)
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
      // A writer may have come in between.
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
        try UndoLog.preserve([], in: folder)
        if try log.exists(in: latest) { try commitFiles([log.append([], to: latest, compacting: true)]) }
      }
      try log.removeOutdated(in: latest, alsoLost: true)
    }
  }

  private func commit(_ changes: [StoreBatch.Change]) throws {
    let packed = changes.filter { ReservedKey.isPacked($0.key) }
    if changes.contains(where: { ReservedKey.contains($0.key) }) { try latest.markLayout(needsLog: !packed.isEmpty) }
    guard !packed.isEmpty else { return try commitFiles(changes) }
    // A log gets its head while it is empty. So one that has entries and no head has lost it, and was not left by a kill.
    if try !latest.contains(LogHead.key) { try commitFiles([log.append([], to: latest)]) }
    try commitFiles(changes.filter { !ReservedKey.isPacked($0.key) } + [log.append(packed, to: latest)])
  }

  /// The write has succeeded, so what cannot be removed now is left for `compact`.
  private func tidy(after changes: [StoreBatch.Change]) {
    try? folder.forget(removedKeys: changes.filter { $0.data == nil && !ReservedKey.contains($0.key) }.map(\.key))
    if changes.contains(where: { ReservedKey.isPacked($0.key) }) { try? log.removeOutdated(in: latest) }
  }

  private func commitFiles(_ changes: [StoreBatch.Change]) throws {
    try UndoLog.preserve(changes.lazy.map(\.key), in: folder)
    guard changes.count == 1, let change = changes.first else { return try latest.journal.commit(changes) }
    let changed = try change.data.map { try write($0, forKey: change.key) } ?? folder.remove(change.key)
    // Later writes build on a record, as the log's entries do on its head. So only the loss of a value may be risked.
    guard isDurable || ReservedKey.contains(change.key) else { return }
    try afterCommitPoint { try changed.forEach(Files.syncDirectory) }
  }

  /// Returns the directory that changed.
  private func write(_ data: Data, forKey key: String) throws -> [String] {
    let target = try folder.destination(for: key)
    let staged = folder.temporaryPath(Folder.uniqueName())
    return try Files.removing(staged) {
      try folder.stage(data, forKey: key, at: staged, replacing: target).sync()
      return [Files.parent(of: try folder.move(staged, to: target, forKey: key))]
    }
  }

  private func whileWriting(_ body: (_ lock: borrowing OpenFile) throws -> Void) throws {
    if let obstacle = obstacles.withLock({ $0.last }) { throw obstacle }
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
      // The directory was removed under us.
      isPrepared.store(false, ordering: .relaxed)
      try whileWriting(body)
    }
  }
}
