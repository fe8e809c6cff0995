#if SQLite && os(Linux)
  import ArchiveBackendKit
  import CSQLite

  /// One connection's locks on a database and on its log's index, the file `-shm`.
  ///
  /// These are the bytes that every SQLite locks (sqlite.org/walformat.html), so other programs see no difference. But
  /// SQLite's own are POSIX locks, which an app loses by reading or copying its files. The next program would then take
  /// itself for the only user, and delete the log or overwrite what a snapshot still needs.
  final class FileLocks {
    private static var pendingByte: Range<Int> { 0x4000_0000..<0x4000_0001 }
    private static var reservedByte: Range<Int> { 0x4000_0001..<0x4000_0002 }
    private static var sharedBytes: Range<Int> { 0x4000_0002..<0x4000_0200 }
    private static var firstIndexByte: Int { 120 }
    /// While anyone holds this, the index is in use and must not be emptied.
    private static var presenceByte: Range<Int> { 128..<129 }

    /// Set for a connection that must not move its log into the database when it closes.
    var refusesExclusiveLock = false
    private let path: String
    private let database: OpenFile
    private var index: OpenFile?
    private var level = SQLITE_LOCK_NONE

    init(path: String) throws {
      self.path = path
      database = try Self.open(path)
    }

    func lock(_ wanted: Int32) throws -> Bool {
      guard wanted > level else { return true }
      switch wanted {
      case SQLITE_LOCK_SHARED:
        guard try database.setLock(F_RDLCK, on: Self.pendingByte) else { return false }
        let isShared = try database.setLock(F_RDLCK, on: Self.sharedBytes)
        try database.setLock(F_UNLCK, on: Self.pendingByte)
        guard isShared else { return false }
      case SQLITE_LOCK_RESERVED:
        guard try database.setLock(F_WRLCK, on: Self.reservedByte) else { return false }
      default:
        guard !refusesExclusiveLock, try database.setLock(F_WRLCK, on: Self.pendingByte) else { return false }
        level = SQLITE_LOCK_PENDING
        guard try database.setLock(F_WRLCK, on: Self.sharedBytes) else { return false }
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

    /// Call it once SQLite has opened the index. One that it could not set up must not look as if it were in use.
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
        // This user may only read the index.
        return false
      }
    }

    /// Closing alone would not do: a child process that is being started shares the descriptor for a moment.
    func closeIndex() throws {
      defer { index = nil }
      try index?.setLock(F_UNLCK, on: Self.firstIndexByte..<Self.presenceByte.upperBound)
    }

    /// An exclusive lock needs a file that is open for writing.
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
