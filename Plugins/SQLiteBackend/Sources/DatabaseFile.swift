#if SQLite
  import ArchiveBackendKit

  /// Opens, creates and locks the database.
  struct DatabaseFile: Sendable {
    let path: String
    private let namedPath: String
    private let settings: StoreSettings
    let busySeconds: Int

    init(_ settings: StoreSettings) throws {
      // SQLite names its own files after where a link leads.
      namedPath = try settings.path()
      path = try Files.resolvingLinks(namedPath)
      self.settings = settings
      busySeconds = try settings.integer("busy_timeout", in: 0...86_400) ?? 5
      guard try FileStatus(of: path)?.isRegular != false else {
        throw ArchiveError(.configuration, "\(path) is not a file", remedy: "Name a file, as in sqlite:///dir/app.db.")
      }
    }

    /// Whether the store was named by a link that leads elsewhere by now.
    var isRelinked: Bool { get throws { try namedPath != path && Files.resolvingLinks(namedPath) != path } }

    /// Nil if nothing was ever saved.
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
        // A backup comes without a log, in which state a snapshot would keep writers out.
        if !header.usesLog, mayWrite { try startLog(of: connection) }
        try configure(connection)
        return try OpenDatabase(connection, limits: settings.limits)
      } catch let error as ArchiveError where !forWriting && error.mayMeanUnwritableFolder {
        guard try !Header(of: connection).needsLog(at: path), try !Files.exists(path + "-journal") else { throw error }
        return try openImmutable()
      }
    }

    /// For where the log's files cannot be created, as among an app's resources or on a full disk.
    private func openImmutable() throws -> OpenDatabase {
      let status = try FileStatus(of: path)
      let connection = try Connection(path: path, mode: .immutable, busySeconds: 0)
      try configure(connection)
      guard let status else { throw ArchiveError.displaced(path) }
      return try OpenDatabase(connection, limits: settings.limits, immutableStatus: status)
    }

    private func check(_ header: Header) throws {
      guard header.isSQLite else {
        // A database consists of whole pages.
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

    /// The cache of 8 MB holds the inner pages and the keys of some 200,000 values, so that loading one reads one page.
    private func configure(_ connection: Connection) throws {
      try connection.run(
        """
        PRAGMA synchronous = \(settings.isDurable ? "FULL" : "NORMAL"); PRAGMA fullfsync = ON; PRAGMA trusted_schema = OFF;
        PRAGMA cell_size_check = ON; PRAGMA journal_size_limit = 8388608; PRAGMA cache_size = -8192
        """)
    }

    private func startLog(of connection: Connection) throws {
      try whileLocked { _ in
        if try hasStrayLog(connection) {
          // It is kept, since it can hold the last saves of the database that was replaced.
          try Files.move(path + "-wal", to: path + "-wal-replaced")
          try Files.removeIfPresent(path + "-shm")
        }
        try connection.run("PRAGMA journal_mode = WAL")
      }
    }

    /// Whether a backup has been put in the place of a database whose log is still there. SQLite would replay that.
    private func hasStrayLog(_ connection: Connection) throws -> Bool {
      // In this order, since a database is marked before it gets a log.
      try FileStatus(of: path + "-wal")?.size ?? 0 > 0 && !Header(of: connection).usesLog
    }

    /// The file appears whole, so nobody ever finds one that is half set up.
    func create() throws {
      try Files.makeDirectory(Files.parent(of: path))
      try whileLocked { _ in
        guard try !exists else { return }
        // The log of a database that was deleted would be replayed into this one.
        for suffix in ["-new", "-new-wal", "-new-shm", "-wal", "-shm"] { try Files.removeIfPresent(path + suffix) }
        let temporary = path + "-new"
        // Closing a descriptor after the move would drop the locks that SQLite holds for this process.
        _ = try Files.create(temporary, like: path)
        try Files.removing(temporary) {
          try Connection(path: temporary, mode: .readWrite, busySeconds: 0).run(Table.creation)
          try Files.sync([temporary])
          try Files.move(temporary, to: path)
        }
        try Files.syncDirectory(Files.parent(of: path))
      }
    }

    /// Up to 3.51.2, SQLite can lose commits when a checkpoint races another connection's write. Ours never do.
    func whileLocked<Result>(_ body: (borrowing OpenFile) throws -> Result) throws -> Result {
      let lock = try OpenFile.lockFile(path + "-lock", like: path)
      return try lock.whileLocked(shared: false) { try body(lock) }
    }

    /// Removing values needs room in the log. The lock file holds some back, to be given up on a full disk.
    func setReserve(isHeld: Bool) throws {
      let lock = try FileHandle(forWritingTo: URL(filePath: path + "-lock"))
      try lock.truncate(atOffset: isHeld ? lock.seekToEnd() : 0)
      if isHeld, case let missing = 65_536 - Int(try lock.offset()), missing > 0 {
        try lock.write(contentsOf: Data(count: missing))
      }
    }

    /// An empty file, as `mktemp` leaves it, is a new store. One that has been emptied is not.
    var exists: Bool {
      get throws {
        guard let size = try FileStatus(of: path)?.size else { return false }
        // Only a write puts the reserve into the lock file. The database may just have been created, so look again.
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
