import ArchiveBackendKit

extension Backend {
  /// An append-only log for testing the conformance suite, as in `log:///dir?mistake=foldsCase`.
  ///
  /// Without the option `mistake`, it keeps every promise.
  package static let log = Backend(
    scheme: "log", summary: "", options: ["mistake": ""], capabilities: LogStore.capabilities
  ) { try LogStore($0) }
}

/// The store of the backend `log:`. It appends each batch to a `LogFile`, and makes at most one deliberate `Mistake`.
package final class LogStore: ArchiveStore {
  package static var capabilities: StoreCapabilities { [.records, .backup, .compaction, DirectoryHints.capability] }

  /// An in-process lock for each store's folder. Only the mistakes use these.
  private static let locksOfProcess = Monitor<[String: DispatchSemaphore]>([:])

  private let file: LogFile
  private let mistake: Mistake?
  private let hasWrittenRecords = Monitor(false)

  init(_ settings: StoreSettings) throws {
    mistake = settings.options["mistake"].flatMap(Mistake.init)
    file = LogFile(in: try settings.path(), settings: settings, mistake: mistake)
    if mistake == .createsItsFolderWhenOpening { try Files.makeDirectory(file.folder) }
    if settings.mustExist, mistake != .ignoresMustExist, try !Files.exists(file.path) {
      throw settings.missingStore(file.folder)
    }
    let length = try file.latestState(isOpening: true).length
    guard length > 0 else { return }
    if mistake == .compactsWhenOpenedReadOnly, settings.isReadOnly { try compact() }
    if mistake == .trimsATornEntryWithoutTheLock, !settings.isReadOnly { try file.trimWithoutLocking() }
  }

  package var capabilities: StoreCapabilities {
    mistake == .hasOtherCapabilitiesThanItsBackend ? .records : Self.capabilities
  }

  package var mayHoldReservedRecords: Bool {
    mistake == .setsItsFlagOnlyForOwnWrites ? hasWrittenRecords.withLock { $0 } : file.cachedState.hasHadRecords
  }

  package func read(_ key: String) throws -> StoredValue? { try state().read(key) }

  package func keys(in range: KeyRange) throws -> [String] { try state().keys(in: range) }

  package func withSnapshot<Result>(_ body: (any StoreSnapshot) throws -> Result) throws -> Result {
    try mistake == .lendsTheLatestStateAsASnapshot ? body(LatestState(file: file)) : body(state())
  }

  package func apply(_ batch: StoreBatch) throws {
    let isLoneAbsence = batch.conditions.count == 1 && batch.conditions[0].revision == nil
    let checksEarly =
      mistake == .checksConditionsBeforeLocking || mistake == .checksALoneAbsenceBeforeLocking && isLoneAbsence
    guard checksEarly else { return try commit(syncs: true) { _ in batch } }
    try file.latestState().checkConditions(of: batch)
    try commit(syncs: true) { _ in StoreBatch(changes: batch.changes) }
  }

  package func applyExclusively(_ makeBatch: (any StoreSnapshot) throws -> StoreBatch) throws {
    try commit(syncs: mistake != .neverSyncsAnExclusiveWrite, makeBatch)
  }

  package func hints() throws -> any StoreHints {
    try DirectoryHints([mistake == .hintsBeforeTheWrite ? file.folder + "/hints" : file.folder])
  }

  package func backup(to path: String) throws {
    try file.writeCopy(of: mistake == .backsUpAnEarlierState ? file.cachedState : file.latestState(), into: path)
  }

  package func compact() throws {
    let earlyState = mistake == .compactsWhatItReadBeforeLocking ? try file.latestState() : nil
    try amongWriters { try file.compact(to: earlyState) }
  }

  private func state() throws -> LogState {
    try mistake == .readsOnlyWhatItHasCached ? file.cachedState : file.latestState()
  }

  private func commit(syncs: Bool, _ makeBatch: (any StoreSnapshot) throws -> StoreBatch) throws {
    let earlyBatch = mistake == .runsTheExclusiveClosureBeforeLocking ? try makeBatch(file.latestState()) : nil
    try amongWriters {
      let batch = try earlyBatch ?? makeBatch(file.latestState())
      try file.latestState().checkConditions(of: batch)
      try write(batch.changes, syncs: syncs && mistake != .neverSyncs)
    }
  }

  private func write(_ changes: [StoreBatch.Change], syncs: Bool) throws {
    if changes.contains(where: { ReservedKey.contains($0.key) }) { hasWrittenRecords.withLock { $0 = true } }
    if mistake == .hintsBeforeTheWrite {
      try Files.makeDirectory(file.folder + "/hints")
      DirectoryHints.touch(try OpenFile(existing: file.folder + "/hints"))
    }
    let pieceLength = mistake == .appendsEachChangeByItself ? 1 : mistake == .cutsLongBatchesIntoPieces ? 500 : .max
    for start in stride(from: 0, to: changes.count, by: pieceLength) {
      try file.append(Array(changes[start...].prefix(pieceLength)), syncs: syncs)
    }
    if mistake == .readsOnlyWhatItHasCached { _ = try file.latestState() }
  }

  private func amongWriters(_ body: () throws -> Void) throws {
    try Files.makeDirectory(file.folder)
    let path = file.folder + "/lock"
    switch mistake {
    case .locksOnlyWithinTheProcess:
      lockOfProcess.wait()
      defer { lockOfProcess.signal() }
      try body()
    case .keepsTheLockIfTheClosureThrows:
      lockOfProcess.wait()
      do {
        try OpenFile.lockFile(path).whileLocked(shared: false, body)
      } catch let conflict as ArchiveError {
        lockOfProcess.signal()
        throw conflict
      }
      lockOfProcess.signal()
    case .locksByCreatingAFile:
      try createLockFile(at: path)
      defer { unlink(path) }
      try body()
    default: try OpenFile.lockFile(path).whileLocked(shared: false, body)
    }
  }

  private func createLockFile(at path: String) throws {
    for _ in 0..<500 {
      if (try? Files.create(path, like: path)) != nil { return }
      usleep(1000)
    }
    throw ArchiveError(.storage, "the store is locked")
  }

  private var lockOfProcess: DispatchSemaphore {
    Self.locksOfProcess.withLock { locks in
      let lock = locks[file.folder] ?? DispatchSemaphore(value: 1)
      locks[file.folder] = lock
      return lock
    }
  }

  private struct LatestState: StoreSnapshot {
    let file: LogFile

    func read(_ key: String) throws -> StoredValue? { try file.latestState().read(key) }
    func keys(in scan: KeyScan) throws -> [String] { try file.latestState().keys(in: scan) }
  }
}
