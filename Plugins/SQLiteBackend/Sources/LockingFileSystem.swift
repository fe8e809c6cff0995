#if SQLite && os(Linux)
  import ArchiveBackendKit
  import CSQLite

  /// SQLite's file system for Unix, with ``FileLocks`` in place of its own. Only our connections ask for it by name.
  enum LockingFileSystem {
    private typealias File = UnsafeMutablePointer<sqlite3_file>

    /// What follows SQLite's own part of an open database file.
    private struct Extension {
      var methods: sqlite3_io_methods
      let original: UnsafePointer<sqlite3_io_methods>
      let locks: Unmanaged<FileLocks>
    }

    /// Registers the file system on first use. Nil if this SQLite has none for Unix.
    static let name: String? = {
      guard var copy = unix?.pointee else { return nil }
      copy.zName = UnsafePointer(strdup("archivekit"))
      copy.szOsFile = Int32(extensionOffset + MemoryLayout<Extension>.size)
      copy.xOpen = { _, path, file, flags, grantedFlags in LockingFileSystem.open(path, file, flags, grantedFlags) }
      // It stays registered for the life of the process.
      let registered = UnsafeMutablePointer<sqlite3_vfs>.allocate(capacity: 1)
      registered.initialize(to: copy)
      return sqlite3_vfs_register(registered, 0) == SQLITE_OK ? "archivekit" : nil
    }()

    /// Rounded up, so that the extension is aligned.
    private static let extensionOffset = (Int(unix?.pointee.szOsFile ?? 0) + 15) / 16 * 16
    /// SQLite holds an index by a POSIX lock until ours is in place. Closing the index meanwhile would drop that.
    private static let indexOpening = NSLock()

    private static var unix: UnsafeMutablePointer<sqlite3_vfs>? { sqlite3_vfs_find("unix") }

    /// Nil for a file that another file system has opened.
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

    /// No error can pass through C, so SQLite gets its `errno`.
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
