#if SQLite && os(Linux)
  import ArchiveBackendKit
  import CSQLite

  /// An SQLite virtual file system (VFS) that is the standard `unix` one, with ``FileLocks`` in place of its locking.
  ///
  /// It is not the default VFS. Only ``Connection`` asks for it by name, so other users of SQLite in the process are
  /// unaffected.
  enum LockingFileSystem {
    private typealias File = UnsafeMutablePointer<sqlite3_file>

    /// Our data for an open database file, stored right after the `unix` VFS's own in the memory that SQLite allocates.
    private struct Extension {
      var methods: sqlite3_io_methods
      let original: UnsafePointer<sqlite3_io_methods>
      let locks: Unmanaged<FileLocks>
    }

    /// The name of the VFS, which is registered on first use. Nil if that fails, or this SQLite has no `unix` VFS.
    static let name: String? = {
      guard var copy = unix?.pointee else { return nil }
      copy.zName = UnsafePointer(strdup("archivekit"))
      copy.szOsFile = Int32(extensionOffset + MemoryLayout<Extension>.size)
      copy.xOpen = { _, path, file, flags, grantedFlags in LockingFileSystem.open(path, file, flags, grantedFlags) }
      // Never freed, since the VFS stays registered for the life of the process.
      let registered = UnsafeMutablePointer<sqlite3_vfs>.allocate(capacity: 1)
      registered.initialize(to: copy)
      return sqlite3_vfs_register(registered, 0) == SQLITE_OK ? "archivekit" : nil
    }()

    /// The size of the `unix` VFS's data for a file, rounded up so that the `Extension` after it is aligned.
    private static let extensionOffset = (Int(unix?.pointee.szOsFile ?? 0) + 15) / 16 * 16
    /// Serialises the opening and closing of WAL indexes. Until our lock on a newly opened index is in place, only
    /// SQLite's POSIX lock protects it, and another thread that closed the index meanwhile would drop that.
    private static let indexOpening = NSLock()

    private static var unix: UnsafeMutablePointer<sqlite3_vfs>? { sqlite3_vfs_find("unix") }

    /// The locks of an open database file, or nil if another VFS has opened it.
    static func locks(of file: UnsafeMutablePointer<sqlite3_file>) -> FileLocks? {
      let own = UnsafeRawPointer(extended(file))
      return UnsafeRawPointer(file.pointee.pMethods) == own ? extended(file).pointee.locks.takeUnretainedValue() : nil
    }

    private static func extended(_ file: File) -> UnsafeMutablePointer<Extension> {
      (UnsafeMutableRawPointer(file) + extensionOffset).assumingMemoryBound(to: Extension.self)
    }

    private static func open(
      _ path: UnsafePointer<CChar>?, _ file: File?, _ flags: Int32, _ grantedFlags: UnsafeMutablePointer<Int32>?
    ) -> Int32 {
      let status = unix?.pointee.xOpen(unix, path, file, flags, grantedFlags) ?? SQLITE_CANTOPEN
      guard status == SQLITE_OK, flags & SQLITE_OPEN_MAIN_DB != 0, let path, let file,
        let original = file.pointee.pMethods
      else { return status }
      do {
        let locks = try FileLocks(path: String(cString: path))
        extended(file).initialize(
          to: Extension(methods: replacingLocks(in: original.pointee), original: original, locks: .passRetained(locks)))
      } catch {
        _ = original.pointee.xClose(file)
        file.pointee.pMethods = nil
        errno = code(of: error)
        return SQLITE_CANTOPEN
      }
      file.pointee.pMethods = UnsafeRawPointer(extended(file)).assumingMemoryBound(to: sqlite3_io_methods.self)
      return SQLITE_OK
    }

    private static func replacingLocks(in original: sqlite3_io_methods) -> sqlite3_io_methods {
      var methods = original
      methods.xLock = { file, level in
        LockingFileSystem.call(on: file) { locks, _ in try locks.lock(level) ? SQLITE_OK : SQLITE_BUSY }
      }
      methods.xUnlock = { file, level in
        LockingFileSystem.call(on: file) { locks, _ in
          try locks.unlock(downTo: level)
          return SQLITE_OK
        }
      }
      methods.xCheckReservedLock = { file, answer in
        LockingFileSystem.call(on: file) { locks, _ in
          answer?.pointee = try locks.isReserved() ? 1 : 0
          return SQLITE_OK
        }
      }
      methods.xShmLock = { file, first, count, flags in
        LockingFileSystem.call(on: file) { locks, _ in
          try locks.lockIndex(slots: Int(first)..<Int(first + count), flags: flags) ? SQLITE_OK : SQLITE_BUSY
        }
      }
      methods.xShmMap = { LockingFileSystem.mapIndex($0, region: $1, size: $2, extends: $3, address: $4) }
      methods.xShmUnmap = { LockingFileSystem.unmapIndex($0, deletes: $1) }
      methods.xClose = { LockingFileSystem.close($0) }
      return methods
    }

    private static func mapIndex(
      _ file: File?, region: Int32, size: Int32, extends: Int32,
      address: UnsafeMutablePointer<UnsafeMutableRawPointer?>?
    ) -> Int32 {
      call(on: file) { locks, original in
        try indexOpening.withLock {
          let status = original.xShmMap(file, region, size, extends, address)
          guard status == SQLITE_OK || status & 0xFF == SQLITE_READONLY else { return status }
          try locks.openIndex(isSetUp: status == SQLITE_OK || status == SQLITE_READONLY)
          return status
        }
      }
    }

    private static func unmapIndex(_ file: File?, deletes: Int32) -> Int32 {
      call(on: file) { locks, original in
        try indexOpening.withLock {
          let status = original.xShmUnmap(file, deletes)
          try locks.closeIndex()
          return status
        }
      }
    }

    private static func close(_ file: File?) -> Int32 {
      guard let file else { return SQLITE_MISUSE }
      let own = extended(file).pointee
      defer { own.locks.release() }
      _ = file.pointee.pMethods.pointee.xUnlock(file, SQLITE_LOCK_NONE)
      file.pointee.pMethods = own.original
      return own.original.pointee.xClose(file)
    }

    /// Runs `body` with a file's locks and original methods. A Swift error cannot pass through C, so one that is thrown
    /// becomes `SQLITE_IOERR`, with its code in `errno`.
    @inline(__always)
    private static func call(on file: File?, _ body: (FileLocks, sqlite3_io_methods) throws -> Int32) -> Int32 {
      guard let file else { return SQLITE_MISUSE }
      do {
        return try body(extended(file).pointee.locks.takeUnretainedValue(), extended(file).pointee.original.pointee)
      } catch {
        errno = code(of: error)
        return SQLITE_IOERR
      }
    }

    private static func code(of error: any Error) -> Int32 {
      (error as? ArchiveError)?.nativeCode.flatMap { Int32($0) } ?? EIO
    }
  }
#endif
