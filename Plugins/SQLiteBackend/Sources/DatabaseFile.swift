#if SQLite
  import ArchiveBackendKit

  /// Opens, creates and locks the database.
  struct DatabaseFile: Sendable {
    let path: String
    private let settings: StoreSettings
    private let busySeconds: Int

    init(_ settings: StoreSettings) throws {
      // SQLite names its own files after where a link leads.
      (path, self.settings) = (try Files.resolvingLinks(settings.path()), settings)
      busySeconds = try settings.integer("busy_timeout", in: 0...86_400) ?? 5
      guard try FileStatus(of: path)?.isRegular != false else {
        throw ArchiveError(.configuration, "\(path) is not a file", remedy: "Name a file, as in sqlite:///dir/app.db.")
      }
    }

    /// Nil if nothing was ever saved.
    func open() throws -> Table? {
      guard try exists else { return nil }
      let connection = try Connection(path: path, isReadOnly: settings.isReadOnly, busySeconds: busySeconds)
      let header = try connection.header()
      guard header.starts(with: "SQLite format 3\0".utf8) else {
        throw ArchiveError(
          .corrupt, "\(path) is no SQLite database, or its start is damaged",
          remedy: "Check the URL, or restore a backup.")
      }
      guard header[68..<72].reduce(0, { $0 << 8 | Int($1) }) == Table.applicationID else {
        throw ArchiveError(.configuration, "\(path) is another program's SQLite database", remedy: "Name a new file.")
      }
      connection.keepLogFiles()
      try connection.run(
        """
        PRAGMA synchronous = \(settings.isDurable ? "FULL" : "NORMAL"); PRAGMA fullfsync = ON; PRAGMA trusted_schema = OFF;
        PRAGMA cell_size_check = ON; PRAGMA journal_size_limit = 8388608
        """)
      // A backup comes without a log, in which state a snapshot would keep writers out.
      if header[18] != 2, !settings.isReadOnly, access(path, W_OK) == 0 {
        try whileLocked { _ in try connection.run("PRAGMA journal_mode = WAL") }
      }
      return try Table(connection, limits: settings.limits)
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
          try Connection(path: temporary, isReadOnly: false, busySeconds: 0).run(Table.creation)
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

    var exists: Bool { get throws { try FileStatus(of: path)?.size ?? 0 > 0 } }
  }
#endif
