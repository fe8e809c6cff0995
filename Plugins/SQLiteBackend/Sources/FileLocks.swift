#if SQLite && os(Linux)
  import ArchiveBackendKit
  import CSQLite

  /// One connection's locks on a database and on its WAL index, the file `-shm`. ``LockingFileSystem`` installs them.
  ///
  /// SQLite's own locks are POSIX locks, which a process loses when it closes any descriptor of the file, as an app
  /// does that reads or copies it. The next program would then think itself the only user, and delete the log or
  /// overwrite what a snapshot still needs. This class takes open file description (OFD) locks instead, which survive
  /// that. It locks the same bytes as SQLite (sqlite.org/walformat.html), so other programs see no difference.
  final class FileLocks {
    private static var pendingByte: Range<Int> { 0x4000_0000..<0x4000_0001 }
    private static var reservedByte: Range<Int> { 0x4000_0001..<0x4000_0002 }
    private static var sharedBytes: Range<Int> { 0x4000_0002..<0x4000_0200 }
    private static var firstIndexByte: Int { 120 }
    /// While any connection has this byte locked, the WAL index is in use and must not be emptied.
    private static var presenceByte: Range<Int> { 128..<129 }

    /// Set this to keep the connection from checkpointing when it closes, for which SQLite needs the exclusive lock.
    var refusesExclusiveLock = false
    private let path: String
    private let database: OpenFile
    private var index: OpenFile?
    private var level = SQLITE_LOCK_NONE

    init(path: String) throws {
      self.path = path
      database = try Self.open(path)
    }

    /// Raises the database lock to a `SQLITE_LOCK_` level. Returns false if another connection's lock is in the way.
    func lock(_ wanted: Int32) throws -> Bool {
      guard wanted > level else { return true }
      switch wanted {
      case SQLITE_LOCK_SHARED:
        let isAdmitted = try database.setLock(F_RDLCK, on: Self.pendingByte)
        guard isAdmitted else { return false }
        let isShared = try database.setLock(F_RDLCK, on: Self.sharedBytes)
        try database.setLock(F_UNLCK, on: Self.pendingByte)
        guard isShared else { return false }
      case SQLITE_LOCK_RESERVED:
        let isReserved = try database.setLock(F_WRLCK, on: Self.reservedByte)
        guard isReserved else { return false }
      default:
        guard !refusesExclusiveLock else { return false }
        let isPending = try database.setLock(F_WRLCK, on: Self.pendingByte)
        guard isPending else { return false }
        level = SQLITE_LOCK_PENDING
        let isExclusive = try database.setLock(F_WRLCK, on: Self.sharedBytes)
        guard isExclusive else { return false }
      }
      level = wanted
      return true
    }

    func unlock(downTo wanted: Int32) throws {
      guard wanted < level else { return }
      try database.setLock(wanted == SQLITE_LOCK_SHARED ? F_RDLCK : F_UNLCK, on: Self.sharedBytes)
      try database.setLock(F_UNLCK, on: Self.pendingByte.lowerBound..<Self.reservedByte.upperBound)
      level = wanted
    }

    func isReserved() throws -> Bool { try level > SQLITE_LOCK_SHARED || database.isLockedByOthers(Self.reservedByte) }

    /// Opens the WAL index, and marks it as in use if SQLite could set it up. Call it after SQLite has opened that
    /// file.
    func openIndex(isSetUp: Bool) throws {
      if index == nil { index = try Self.open(path + "-shm") }
      if isSetUp { try index?.setLock(F_RDLCK, on: Self.presenceByte) }
    }

    func lockIndex(slots: Range<Int>, flags: Int32) throws -> Bool {
      let type = flags & SQLITE_SHM_UNLOCK != 0 ? F_UNLCK : flags & SQLITE_SHM_SHARED != 0 ? F_RDLCK : F_WRLCK
      let bytes = Self.firstIndexByte + slots.lowerBound..<Self.firstIndexByte + slots.upperBound
      do {
        return try index?.setLock(type, on: bytes) == true
      } catch let error as ArchiveError where error.isErrno(EBADF) {
        // The file is open for reading only, since this user may not write to it, so it cannot be locked exclusively.
        return false
      }
    }

    /// Releases the locks on the WAL index and closes it. Closing alone might not release them, since a child process
    /// that is being started shares the descriptor for a moment.
    func closeIndex() throws {
      defer { index = nil }
      try index?.setLock(F_UNLCK, on: Self.firstIndexByte..<Self.presenceByte.upperBound)
    }

    /// Opens a file for writing, which an exclusive lock needs, or else for reading if writing is not permitted.
    private static func open(_ path: String) throws -> OpenFile {
      do {
        guard let file = try OpenFile.updating(path) else { throw ArchiveError.displaced(path) }
        return file
      } catch let error as ArchiveError where error.isErrno(EACCES, EPERM, EROFS) {
        return try OpenFile(existing: path)
      }
    }
  }
#endif
