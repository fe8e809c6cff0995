import ArchiveBackendKit
import Synchronization

/// The store behind `lmdb:` URLs. All stores that a process opens on one directory share a ``Database``.
///
/// Nothing is created on disk before the first write.
final class LMDBStore: ArchiveStore {
  private struct Attachment {
    /// The shared database, from the first call that finds its directory until the locks are released.
    var database: Database?
    /// What is still readable, once damage has been found.
    var salvage: Salvage?
    /// Set from the release of the locks until the database is opened again.
    var released: ReleasedDirectory?
    var isClosed = false
  }

  private let path: String
  private let access: Access
  private let isDurable: Bool
  private let limits: ArchiveLimits
  private let attachment = Monitor(Attachment())
  /// Whether damage has been found. It is a flag of its own, so that reads of a sound store need no lock to find out.
  private let isDamaged = Atomic(false)
  private let hasRecords = Atomic(false)
  private let hasMoveMark = Atomic(false)

  static var capabilities: StoreCapabilities { [.records, .backup, .compaction, DirectoryHints.capability] }

  init(path: String, settings: StoreSettings) throws {
    self.path = path
    isDurable = settings.isDurable
    limits = settings.limits
    access = settings.isReadOnly ? .readOnly : .existing
    guard try FileStatus(of: path)?.isDirectory != false else {
      throw ArchiveError(
        .configuration, "\(path) is not a directory", remedy: "Name the directory that holds data.mdb.")
    }
    if try Files.exists(path + "/.archivekit"), try !Files.exists(path + "/data.mdb") {
      throw ArchiveError(
        .configuration, "\(path) is a file store", remedy: "Start its URL with file:, or name another directory.")
    }
    if settings.mustExist, try !Environment.exists(in: path) { throw settings.missingStore(path) }
  }

  var capabilities: StoreCapabilities { Self.capabilities }
  var mayHoldReservedRecords: Bool { hasRecords.load(ordering: .acquiring) }
  var mayHaveMoveMark: Bool { hasMoveMark.load(ordering: .acquiring) }
  var readsAtOnce: Bool {
    !isDamaged.load(ordering: .acquiring) && attachment.withLock { $0.database?.admitsReaders == true }
  }

  func read(_ key: String) throws -> StoredValue? {
    if let salvage = try salvage { return try salvage.read(key) }
    return try withState { try $0.read(key) } ?? nil
  }

  func read(_ keys: [String]) throws -> [StoredValue?] {
    try salvage?.read(keys) ?? withState { try $0.read(keys) } ?? keys.map { _ in nil }
  }

  func contains(_ key: String) throws -> Bool {
    try salvage?.contains(key) ?? withState { try $0.contains(key) } ?? false
  }

  func keys(in range: KeyRange) throws -> [String] {
    try salvage?.keys(in: KeyScan(range)) ?? withState { try $0.keys(in: KeyScan(range)) } ?? []
  }

  func unlistedDamage() throws -> [ArchiveError] {
    try inspect()?.damage ?? withState { try $0.damagedLongEntries() } ?? []
  }

  func withSnapshot<Result>(_ body: (any StoreSnapshot) throws -> Result) throws -> Result {
    if let salvage = try salvage { return try body(salvage) }
    guard let database = try database(), let pin = try database.pin(access) else {
      return try MemoryStore().withSnapshot(body)
    }
    defer { database.unpin(pin) }
    updateFlags(pin.marks)
    return try body(PinnedState(pin: pin, database: database, limits: limits))
  }

  func apply(_ batch: StoreBatch) throws {
    let database = try createdDatabase()
    try database.commits.submit(batch, isDurable: isDurable, to: database)
  }

  func applyExclusively(_ makeBatch: (any StoreSnapshot) throws -> StoreBatch) throws {
    let database = try createdDatabase()
    try database.commits.submitAlone(isDurable: isDurable, to: database) { transaction in
      updateFlags(try transaction.marks())
      return try makeBatch(TransactionState(transaction: transaction, limits: limits))
    }
  }

  func hints() throws -> any StoreHints { try DirectoryHints([path]) }

  func backup(to target: String) throws {
    guard try Files.names(in: target).allSatisfy({ $0 == "data.mdb.tmp" }) else {
      throw ArchiveError(.conflict, "\(target) already holds files", remedy: "Name a new directory.")
    }
    if let damage = try inspect()?.damage.first { throw damage }
    let copied: Void? = try database()?.use(access) { environment in
      func write(into directory: String) throws {
        try Files.publish(directory + "/data.mdb") { file, _ in try environment.writeCompactCopy(to: file) }
      }
      // Write into an existing directory instead of replacing it, since it may be a mount point.
      try Files.exists(target) ? write(into: target) : Files.publishDirectory(target, fill: write)
    }
    guard copied != nil else { throw ArchiveError(.storage, "nothing was ever saved at \(path)") }
  }

  func compact() throws {
    if let damage = try inspect()?.damage.first { throw damage }
    try database()?.compact()
  }

  func close() { _ = attachment.withLock { exchange(&$0, with: Attachment(isClosed: true)) } }

  /// Lets go of the shared database, since an open environment holds locks. The environment closes with its last user
  /// in this process, and the next call opens it again.
  func releaseLocks() throws {
    let earlier = try attachment.withLock { attachment -> Attachment? in
      guard let database = attachment.database else { return nil }
      let released = try ReleasedDirectory(path: path, identity: database.identity)
      return exchange(&attachment, with: Attachment(released: released))
    }
    // Closing can wait for another process, so it happens outside the attachment's lock.
    withExtendedLifetime(earlier) {}
  }

  /// What is still readable, once `inspect` has found damage. All reads then use it, and writes are refused.
  @inline(__always)
  private var salvage: Salvage? { get throws { isDamaged.load(ordering: .acquiring) ? try inspect() : nil } }

  /// Checks every page of the data file. If it is damaged, switches this store to the ``Salvage`` and returns that.
  ///
  /// A salvage is kept until the locks are released. The file is then checked anew, since it may have been restored.
  private func inspect() throws -> Salvage? {
    if let known = attachment.withLock({ $0.salvage }) { return known }
    let found = try database().flatMap { try Salvage(of: $0, in: path, access: access, limits: limits) }
    // The salvaged keys are not searched for reserved records or for `ReservedKey.moveMark`, so assume that the store
    // has both.
    if found != nil { updateFlags(.recordsOfMove) }
    attachment.withLock { attachment in
      if let found, !attachment.isClosed { attachment.salvage = found }
      isDamaged.store(attachment.salvage != nil, ordering: .releasing)
    }
    return found
  }

  /// Runs `body` in a read transaction. Returns nil if nothing was ever saved.
  @inline(__always)
  private func withState<Result>(_ body: (TransactionState) throws -> Result) throws -> Result? {
    try database()?.read(access) { transaction, marks in
      updateFlags(marks)
      return try body(TransactionState(transaction: transaction, limits: limits))
    }
  }

  @inline(__always)
  private func updateFlags(_ marks: Marks) {
    if marks == .recordsOfMove { hasMoveMark.store(true, ordering: .releasing) }
    if marks != .none, !mayHoldReservedRecords { hasRecords.store(true, ordering: .releasing) }
  }

  /// The database to write to, after creating its directory if needed. Throws if damage has been found.
  private func createdDatabase() throws -> Database {
    if let damage = try salvage?.damage.first { throw damage }
    if try database() == nil { try Files.makeDirectory(path) }
    guard let database = try database() else { throw ArchiveError(errno: ENOENT, while: "open \(path)") }
    // The database holds the path with its symbolic links resolved, and one of them may point elsewhere by now.
    guard try FileStatus.Identity.of(path) == database.identity else { throw ArchiveError.displaced(path) }
    return database
  }

  /// The shared database, which is looked up on first use. Nil while the directory does not exist.
  @inline(__always)
  private func database() throws -> Database? {
    try attachment.withLock { attachment in
      if let database = attachment.database { return database }
      guard !attachment.isClosed else { throw ArchiveError.closedStore }
      try attachment.released?.checkIsInPlace()
      attachment.database = try Database.shared(at: path)
      attachment.released = nil
      return attachment.database
    }
  }
}

/// A snapshot that reads through a pinned transaction.
///
/// It counts as a user of the ``Database`` only during each read, so that the map can grow while the snapshot is open.
private struct PinnedState: StoreSnapshot {
  let pin: Database.Pin
  let database: Database
  let limits: ArchiveLimits

  func read(_ key: String) throws -> StoredValue? { try use { try $0.read(key) } }
  func read(_ keys: [String]) throws -> [StoredValue?] { try use { try $0.read(keys) } }
  func contains(_ key: String) throws -> Bool { try use { try $0.contains(key) } }
  func keys(in scan: KeyScan) throws -> [String] { try use { try $0.keys(in: scan) } }
  func count(in scan: KeyScan) throws -> Int { try use { try $0.count(in: scan) } }
  func scan(_ scan: KeyScan, visit: (String, StoredValue) throws -> Bool) throws {
    try use { try $0.scan(scan, visit: visit) }
  }

  private func use<Result>(_ body: (TransactionState) throws -> Result) throws -> Result {
    try database.use(pin) { try body(TransactionState(transaction: $0, limits: limits)) }
  }
}
