import ArchiveBackendKit
import CLMDB
import Synchronization

/// Wraps an open `MDB_env`, and guards it against killed processes, full disks and files that are replaced under it.
///
/// It belongs to a ``Database``, which provides the synchronisation between threads that LMDB requires.
final class Environment {
  let isWritable: Bool
  /// The size of the memory map. It changes only while no other thread is using the environment.
  private(set) var mapSize = 0
  private let handle: OpaquePointer
  private let path: String
  /// A shared lock on the directory, which keeps other processes from compacting the store while it is open here.
  private let presence: HeldLock?
  /// Our own descriptor of `data.mdb`. Opening, closing and committing lock it exclusively, across all processes.
  private let dataFile: OpenFile
  /// Our own locks on `lock.mdb`, or nil if the environment was opened with `MDB_NOLOCK`.
  private let lockFile: LockFile?
  /// The greatest length and commit number seen in the data file. Neither decreases unless the file is overwritten.
  private let progress = Monitor((size: 0, commit: 0))
  /// Limits reads to one check of `isInPlace` each millisecond.
  private let placeCheck = Throttle()
  /// Whether this process has no slots in LMDB's reader table, for lack of the permission or the disk space to write
  /// `lock.mdb`. Writers then cannot see its readers, so each reader blocks commits with `lockOutWriters`.
  let readsWithoutSlot: Bool
  /// The cache of `marks(in:)`: a commit number shifted left by two, with that commit's ``Marks`` in the two lowest
  /// bits.
  private let lastMarks = Atomic(-1)
  private var table: MDB_dbi = 0
  private var commitCount = 0
  private var knowsLayout = false

  /// Opens the environment. Returns nil if nothing was ever saved and `access` is not `.creating`.
  ///
  /// Pass `isAlone` if the caller already holds the directory's exclusive lock, as compaction does.
  init?(path: String, access: Access, isAlone: Bool) throws {
    let presence = isAlone ? nil : try HeldLock(on: path, shared: true)
    let file = try FileStatus(of: path + "/data.mdb")
    guard try access == .creating || Self.exists(in: path) else { return nil }
    // Remove the copy that a killed compaction leaves. No other compaction is running, since that would hold the
    // directory's lock.
    if access != .readOnly, Self.mayWrite(path) { try Files.removeIfPresent(path + "/data.mdb.tmp") }
    let dataFile = try OpenFile.lockFile(path + "/data.mdb")
    let hasLockFile = try Files.exists(path + "/lock.mdb")
    let mayLock = Self.mayWrite(hasLockFile ? path + "/lock.mdb" : path)
    let wantsToWrite = access == .creating || access == .existing && mayLock && Self.mayWrite(path + "/data.mdb")
    // Nobody has permission to write to a frozen data file, so its readers need no locks at all.
    let isFrozen = !wantsToWrite && (file?.permissions ?? 0) & 0o222 == 0
    var lockFile: LockFile?
    do {
      if wantsToWrite || mayLock && !isFrozen { lockFile = try LockFile(in: path) }
    } catch let error as ArchiveError where error.isLackOfSpace && access != .creating {
      // A store on a full disk can still be read, without a slot in the reader table.
    }
    let isWritable = wantsToWrite && lockFile != nil
    readsWithoutSlot = lockFile == nil && !isFrozen
    self.lockFile = lockFile
    var created: OpaquePointer?
    try check(mdb_env_create(&created), "open \(path)")
    guard let created else { return nil }
    handle = created
    self.path = path
    self.isWritable = isWritable
    self.presence = presence
    self.dataFile = dataFile
    let flags = isWritable ? 0 : MDB_RDONLY | (lockFile == nil ? MDB_NOLOCK : 0)
    try check(mdb_env_set_maxreaders(handle, UInt32(LockFile.maxReaders)), "open \(path)")
    try check(mdb_env_set_mapsize(handle, Self.mapSize(holding: file?.size ?? 0, mapped: 0) ?? 1 << 20), "open \(path)")
    // The first process to open the environment resets the lock file. If it is killed halfway, a process that is
    // waiting inside `mdb_env_open` would trust that file, and overwrite the latest commit. So only one process at a
    // time may enter `mdb_env_open`.
    try self.dataFile.whileLocked(shared: false) {
      let isNew = try Header.areMissing(from: self.dataFile)
      if isNew, isWritable { try emptyDataFile() }
      let status = mdb_env_open(handle, path, UInt32(flags | MDB_NOTLS), 0o600)
      // Empty a new file whose first pages were only partly written, or it would look like a damaged store for ever.
      if status != MDB_SUCCESS, isNew, isWritable {
        let error = explainingShortWrite(ArchiveError(lmdb: status, while: "create \(path)"))
        try emptyDataFile()
        throw error
      }
      // Recognise a file of LMDB 1.0. Its page header is longer, which puts the magic number at offset 24.
      if status == MDB_INVALID,
        try OpenFile(existing: path + "/data.mdb").read(4, at: 24) == Data([0xDE, 0xC0, 0xEF, 0xBE])
      {
        throw ArchiveError(
          .tooNew, "\(path) is a store of LMDB 1.0, whose file format differs",
          remedy: "Export it with the mdb_dump of LMDB 1.0, and import it with the mdb_load of 0.9.")
      }
      try check(status, "open \(path)")
      try lockFile?.holdTable()
    }
    try prepare()
    try lockFile?.holdSlots()
    if isWritable { try Files.syncDirectory(path) }
  }

  deinit {
    // Close under the lock that opening takes. On closing, LMDB 0.9.27 to 0.9.31 destroy the mutexes that a process
    // which is opening the environment may be about to use.
    do {
      try dataFile.whileLocked(shared: false) { mdb_env_close(handle) }
    } catch {
      // Locking failed, so close without the lock. At worst, that makes another process fail to open the environment.
      mdb_env_close(handle)
    }
  }

  /// Whether a directory has a data file that has been set up.
  static func exists(in path: String) throws -> Bool {
    guard let file = try OpenFile.reading(path + "/data.mdb") else { return false }
    return try !Header.areMissing(from: file)
  }

  private func emptyDataFile() throws {
    try systemCall("empty \(path)/data.mdb") { truncate(path + "/data.mdb", 0) }
  }

  /// Whether the files on disk are still those that were opened: not removed, moved, replaced or overwritten.
  ///
  /// Once this is false, reads would be out of date, and nobody who opens the store later would find what is written.
  var isInPlace: Bool {
    get throws {
      guard try dataFile.isInPlace, try lockFile?.isInPlace != false else { return false }
      let earlier = progress.withLock { $0 }
      let size = try dataFile.status().size
      // Check the length first. The commit number is read through the map, which would crash on a truncated file.
      guard size >= earlier.size else { return false }
      let commit = try info().me_last_txnid
      guard commit >= earlier.commit else { return false }
      noteProgress(size: size, commit: commit)
      return true
    }
  }

  /// Begins a read transaction, by renewing `reader` if there is one. Otherwise it begins a new transaction and stores
  /// that in `reader`. Throws if the files have been replaced.
  @inline(__always)
  func beginReading(reusing reader: inout Transaction?) throws -> Transaction {
    try placeCheck.check(checkIsInPlace)
    if let reader {
      try reader.renew()
      return reader
    }
    let transaction = try begin(flags: MDB_RDONLY)
    reader = transaction
    return transaction
  }

  /// If `readsWithoutSlot`, takes a lock that blocks commits for as long as the result lives. Otherwise returns nil.
  @inline(__always)
  func lockOutWriters() throws -> HeldLock? {
    readsWithoutSlot ? try HeldLock(on: path + "/data.mdb", shared: true) : nil
  }

  /// The ``Marks`` of the commit that a read transaction sees. They are cached until a reader sees another commit.
  @inline(__always)
  func marks(in transaction: Transaction) throws -> Marks {
    let commit = transaction.commitNumber
    let last = lastMarks.load(ordering: .relaxed)
    if last >> 2 == commit, let known = Marks(rawValue: last & 3) { return known }
    let marks = try transaction.marks()
    lastMarks.store(commit << 2 | marks.rawValue, ordering: .relaxed)
    return marks
  }

  /// Runs `body` in a write transaction and commits it. Only one thread at a time may call this.
  func write<Result>(isDurable: Bool, _ body: (Transaction) throws -> Result) throws -> Result {
    try checkIsInPlace()
    // Free the slots of killed readers on every 32nd write, since such a slot keeps old pages from being reused.
    if commitCount.isMultiple(of: 32) { try clearStaleReaders() }
    commitCount &+= 1
    try check(mdb_env_set_flags(handle, UInt32(MDB_NOMETASYNC), isDurable ? 0 : 1), "configure \(path)")
    let transaction = try begin(flags: 0)
    let commit = transaction.commitNumber
    let result: Result
    do {
      // A transaction's number comes from the lock file. If the data file's last commit is not the one before it, a
      // copy has been written over the data file.
      guard try info().me_last_txnid == commit - 1 else { throw ArchiveError.displaced(path) }
      // Refuse a later release's layout before the first write. Opening cannot do that: it reads no data page, so that
      // a damaged file can be opened and pinned while it is inspected.
      if !knowsLayout { _ = try transaction.hasRecords() }
      knowsLayout = true
      result = try body(transaction)
      // Call `flock` directly, since `OpenFile.whileLocked` can be cancelled and it is too late to cancel this write.
      try systemCall("lock \(path)") { flock(dataFile.descriptor, LOCK_EX) }
      // Check again, since the waits for LMDB's write lock and for the lock above may have been long.
      try checkIsInPlace()
    } catch {
      flock(dataFile.descriptor, LOCK_UN)
      transaction.abort()
      throw (error as? ArchiveError).map(explainingShortWrite) ?? error
    }
    let status = mdb_txn_commit(transaction.handle)
    // Ask LMDB for the latest number instead of using `commit`, since a transaction without changes makes no commit.
    if status == MDB_SUCCESS, let latest = try? info().me_last_txnid { noteProgress(size: 0, commit: latest) }
    flock(dataFile.descriptor, LOCK_UN)
    DirectoryHints.touch(dataFile)
    #if canImport(Darwin)
      // On Apple platforms LMDB 0.9.24 leaves a commit in the drive's cache, so flush it.
      if status == MDB_SUCCESS, isDurable { try afterCommitPoint { try OpenFile(existing: path + "/data.mdb").sync() } }
    #endif
    guard status != MDB_SUCCESS else { return result }
    var error = ArchiveError(lmdb: status, while: "commit to \(path)")
    // LMDB puts the environment into its panic state if, and only if, writing the commit's meta page has failed. Only
    // then can a failed commit have taken effect.
    guard hasGivenUp else { throw explainingShortWrite(error) }
    error.kind = .outcomeUnknown
    throw error
  }

  /// The size to which the map should grow. Throws if the address space has no room for a larger map, which must be
  /// known beforehand because a remap that fails loses the old map too.
  func nextMapSize() throws -> Int {
    try clearStaleReaders()
    let used = max(try FileStatus(of: path + "/data.mdb")?.size ?? 0, mapSize)
    if let size = Self.mapSize(holding: used, mapped: mapSize) { return size }
    var error = ArchiveError(errno: ENOMEM, while: "enlarge the map of \(path)")
    error.remedy = "Raise the limit on the process's address space."
    throw error
  }

  func resizeMap(to size: Int) throws {
    try check(mdb_env_set_mapsize(handle, size), "enlarge the map of \(path)")
    mapSize = try info().me_mapsize
  }

  func writeCompactCopy(to file: borrowing OpenFile) throws {
    let lock = try lockOutWriters()
    defer { withExtendedLifetime(lock) {} }
    try checkIsInPlace()
    try check(mdb_env_copyfd2(handle, file.descriptor, UInt32(MDB_CP_COMPACT)), "copy \(path)")
  }

  private func checkIsInPlace() throws {
    guard try isInPlace else { throw ArchiveError.displaced(path) }
  }

  private func noteProgress(size: Int, commit: Int) {
    progress.withLock { $0 = (max($0.size, size), max($0.commit, commit)) }
  }

  /// Replaces an `EIO` error with one for lack of space, if that was the real cause.
  ///
  /// LMDB reports a write that fits only in part as `EIO`. Trying to allocate 64 KiB more shows whether the disk is
  /// full.
  private func explainingShortWrite(_ error: ArchiveError) -> ArchiveError {
    guard error.isErrno(EIO) else { return error }
    do {
      let size = try dataFile.status().size
      try OpenFile.updating(path + "/data.mdb")?.claimSpace(for: size..<size + 65_536)
      return error
    } catch let refusal {
      return (refusal as? ArchiveError).flatMap { $0.isLackOfSpace ? $0 : nil } ?? error
    }
  }

  /// Chooses the size of a map for `size` bytes of data, to replace one of `mapped` bytes. Returns nil if none fits.
  ///
  /// The result is about twice `size` and at least 64 MiB, or less if that would not leave the process 64 MiB of
  /// address space. A large map costs no disk space, since the file grows only as it is used.
  private static func mapSize(holding size: Int, mapped: Int) -> Int? {
    let megabytes = min(size >> 20, .max >> 23) + 1
    return sequence(first: max(64 - megabytes, megabytes)) { $0 > 1 ? $0 / 2 : nil }.lazy.map { (megabytes + $0) << 20 }
      .first {
        let length = $0 - mapped + 64 << 20
        let probe = mmap(nil, length, PROT_NONE, MAP_PRIVATE | MAP_ANON, -1, 0)
        return probe != MAP_FAILED && munmap(probe, length) == 0
      }
  }

  private static func mayWrite(_ path: String) -> Bool { faccessat(AT_FDCWD, path, W_OK, AT_EACCESS) == 0 }

  /// Whether LMDB has marked the environment as fatally broken, so that every new transaction fails with `MDB_PANIC`.
  private var hasGivenUp: Bool {
    var probe: OpaquePointer?
    let status = mdb_txn_begin(handle, nil, UInt32(MDB_RDONLY), &probe)
    if status == MDB_SUCCESS { mdb_txn_abort(probe) }
    return status == MDB_PANIC
  }

  /// Finishes opening: checks that the lock file and the data file agree, and opens the unnamed database.
  private func prepare() throws {
    mapSize = try info().me_mapsize
    var descriptor: mdb_filehandle_t = -1
    try check(mdb_env_get_fd(handle, &descriptor), "open \(path)")
    try systemCall("configure \(path)") { fcntl(descriptor, F_SETFD, FD_CLOEXEC) }
    try clearStaleReaders()
    let lock = try lockOutWriters()
    let lastCommit = try info().me_last_txnid
    let transaction = try begin(flags: MDB_RDONLY)
    defer { withExtendedLifetime(lock) { transaction.abort() } }
    // LMDB's own tools do not take our lock for opening, so one that was killed can leave the lock file half reset. A
    // commit reaches the lock file just after the data file, so being one commit behind is normal.
    guard mdb_txn_id(transaction.handle) + 1 >= lastCommit else {
      throw ArchiveError(.storage, "another program was killed while it opened \(path)", remedy: "Try again.")
    }
    guard try info().me_last_txnid >= mdb_txn_id(transaction.handle) else {
      throw ArchiveError(
        .storage, "\(path) was overwritten while another process has it open", remedy: "Stop that process first.")
    }
    try checkNotTruncated(path + "/data.mdb")
    try check(mdb_dbi_open(transaction.handle, nil, 0, &table), "open \(path)")
    var flags: UInt32 = 0
    try check(mdb_dbi_flags(transaction.handle, table, &flags), "open \(path)")
    guard flags == 0 else {
      throw ArchiveError(.configuration, "\(path) is another program's LMDB database, with its own key order")
    }
  }

  private func begin(flags: Int32) throws -> Transaction {
    var transaction: OpaquePointer?
    var status = mdb_txn_begin(handle, nil, UInt32(flags), &transaction)
    if status == MDB_READERS_FULL {
      try clearStaleReaders()
      status = mdb_txn_begin(handle, nil, UInt32(flags), &transaction)
    }
    // LMDB tells readers apart by their process identifiers, and gives EAGAIN if another process has locked ours.
    guard status != EAGAIN else {
      throw ArchiveError(
        .configuration, "a process with the same identifier has \(path) open, which happens across containers",
        remedy: "Let them share a PID namespace, or use another backend.", nativeCode: "\(status)")
    }
    guard status == MDB_SUCCESS, let transaction else {
      throw ArchiveError(lmdb: status, while: "begin a transaction on \(path)")
    }
    return Transaction(handle: transaction, table: table)
  }

  private func clearStaleReaders() throws { try check(mdb_reader_check(handle, nil), "check the readers of \(path)") }

  private func info() throws -> MDB_envinfo {
    var info = MDB_envinfo()
    try check(mdb_env_info(handle, &info), "examine \(path)")
    return info
  }
}
