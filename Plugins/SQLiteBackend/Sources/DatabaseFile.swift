#if SQLite
  import ArchiveBackendKit

  /// The database at a store's path. It creates the file, opens connections for the ``ConnectionPool``, and locks out
  /// other writers.
  struct DatabaseFile: Sendable {
    let path: String
    private let namedPath: String
    private let settings: StoreSettings
    let busySeconds: Int

    init(_ settings: StoreSettings) throws {
      // Resolve symbolic links, since SQLite puts its `-wal` and `-shm` files beside a link's target.
      namedPath = try settings.path()
      path = try Files.resolvingLinks(namedPath)
      self.settings = settings
      busySeconds = try settings.integer("busy_timeout", in: 0...86_400) ?? 5
      guard try FileStatus(of: path)?.isRegular != false else {
        throw ArchiveError(.configuration, "\(path) is not a file", remedy: "Name a file, as in sqlite:///dir/app.db.")
      }
    }

    /// Whether the store's URL goes through a symbolic link that has since been pointed elsewhere.
    var isRelinked: Bool { get throws { try namedPath != path && Files.resolvingLinks(namedPath) != path } }

    /// Opens and configures a connection. Returns nil if nothing was ever saved.
    func open(forWriting: Bool) throws -> OpenDatabase? {
      guard try exists else { return nil }
      let mayWrite = !settings.isReadOnly && access(path, W_OK) == 0
      let connection = try Connection(
        path: path, mode: settings.isReadOnly ? .readOnly : .readWrite, busySeconds: busySeconds)
      let header = try Header(of: connection)
      try check(header)
      if !mayWrite, try hasStrayLog(connection) { return try openImmutable() }
      do {
        connection.keepLogFiles()
        // Even a read-only connection would otherwise empty a log that holds no commit.
        if settings.isReadOnly { connection.abandonLog() }
        // A restored backup is not in WAL mode, and without that mode a snapshot would block writers.
        if !header.usesLog, mayWrite { try startLog(of: connection) }
        try configure(connection)
        return try OpenDatabase(connection, limits: settings.limits)
      } catch let error as ArchiveError where !forWriting && error.mayMeanUnwritableFolder {
        guard try !Header(of: connection).needsLog(at: path), try !Files.exists(path + "-journal") else { throw error }
        return try openImmutable()
      }
    }

    /// Opens a connection that needs no `-wal` and `-shm` files, for where those cannot be created or replaced, as
    /// among an app's resources or on a full disk.
    private func openImmutable() throws -> OpenDatabase {
      let status = try FileStatus(of: path)
      let connection = try Connection(path: path, mode: .immutable, busySeconds: 0)
      try configure(connection)
      guard let status else { throw ArchiveError.displaced(path) }
      return try OpenDatabase(connection, limits: settings.limits, immutableStatus: status)
    }

    private func check(_ header: Header) throws {
      guard header.isSQLite else {
        // A database consists of whole pages, so a file of another length is probably no database rather than a damaged
        // one.
        guard try header.isOurs || FileStatus(of: path)?.size.isMultiple(of: 4096) == true else {
          throw ArchiveError(.configuration, "\(path) is no SQLite database", remedy: "Check the URL.")
        }
        throw ArchiveError(
          .corrupt, "\(path) is no SQLite database, or its start is damaged",
          remedy: "Check the URL, or restore a backup.")
      }
      guard header.isOurs else {
        throw ArchiveError(.configuration, "\(path) is another program's SQLite database", remedy: "Name a new file.")
      }
    }

    /// Applies the settings of a connection. Its cache of 8 MiB holds the inner pages and the keys of some 200,000
    /// values, so that loading one of them reads one page.
    private func configure(_ connection: Connection) throws {
      try connection.run(
        """
        PRAGMA synchronous = \(settings.isDurable ? "FULL" : "NORMAL"); PRAGMA fullfsync = ON; PRAGMA trusted_schema = OFF;
        PRAGMA cell_size_check = ON; PRAGMA journal_size_limit = 8388608; PRAGMA cache_size = -8192
        """)
    }

    /// Switches the database to WAL mode.
    private func startLog(of connection: Connection) throws {
      try whileLocked { _ in
        if try hasStrayLog(connection) {
          // Rename the stray log instead of deleting it, since it can hold the last saves of the database that was
          // replaced.
          try Files.move(path + "-wal", to: path + "-wal-replaced")
          try Files.removeIfPresent(path + "-shm")
        }
        try connection.run("PRAGMA journal_mode = WAL")
      }
    }

    /// Whether a backup has replaced a database whose log is still there. SQLite would replay that log into the backup.
    private func hasStrayLog(_ connection: Connection) throws -> Bool {
      // Look at the log first. A header is set to WAL mode before its log is written, so a new log is never taken for a
      // stray.
      try FileStatus(of: path + "-wal")?.size ?? 0 > 0 && !Header(of: connection).usesLog
    }

    /// Creates the database unless it exists. It is built under another name and renamed, so nobody sees it half set
    /// up.
    func create() throws {
      try Files.makeDirectory(Files.parent(of: path))
      try whileLocked { _ in
        guard try !exists else { return }
        // Remove leftovers, above all the log of a deleted database, which would be replayed into the new one.
        for suffix in ["-new", "-new-wal", "-new-shm", "-wal", "-shm"] { try Files.removeIfPresent(path + suffix) }
        let temporary = path + "-new"
        // Close this descriptor at once. Closing it after the move would drop the POSIX locks that SQLite holds for
        // this process.
        _ = try Files.create(temporary, like: path)
        try Files.removing(temporary) {
          try Connection(path: temporary, mode: .readWrite, busySeconds: 0).run(Table.creation)
          try Files.sync([temporary])
          try Files.move(temporary, to: path)
        }
        try Files.syncDirectory(Files.parent(of: path))
      }
    }

    /// Runs `body` under the writers' lock, which is on the file `<database>-lock`.
    ///
    /// Up to 3.51.2, SQLite can lose commits when a checkpoint races another connection's write. ArchiveKit's writes
    /// and checkpoints hold this lock, so they never race.
    func whileLocked<Result>(_ body: (borrowing OpenFile) throws -> Result) throws -> Result {
      let lock = try OpenFile.lockFile(path + "-lock", like: path)
      return try lock.whileLocked(shared: false) { try body(lock) }
    }

    /// Sets aside 64 KiB of disk space in the lock file, or frees it.
    ///
    /// Even removing values needs room in the log, and freeing this space provides that on a full disk.
    func setReserve(isHeld: Bool) throws {
      let lock = try FileHandle(forWritingTo: URL(filePath: path + "-lock"))
      try lock.truncate(atOffset: isHeld ? lock.seekToEnd() : 0)
      if isHeld, case let missing = 65_536 - Int(try lock.offset()), missing > 0 {
        try lock.write(contentsOf: Data(count: missing))
      }
    }

    /// Whether the database has been created. An empty file, as `mktemp` leaves it, counts as not created.
    ///
    /// It throws `corrupt` if the file is empty although the store has been written to.
    var exists: Bool {
      get throws {
        guard let size = try FileStatus(of: path)?.size else { return false }
        // A lock file that is not empty holds the reserved space, which proves that there has been a write. That write
        // may have just created the database, so read the size again.
        guard size == 0, try FileStatus(of: path + "-lock")?.size ?? 0 > 0 else { return size > 0 }
        let latestSize = try FileStatus(of: path)?.size
        guard latestSize == 0 else { return latestSize != nil }
        throw ArchiveError(
          .corrupt, "\(path) held a database, and is empty now",
          remedy: "Restore a backup. To start anew, remove it or \(path)-lock."
        )
      }
    }
  }
#endif
