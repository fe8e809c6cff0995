#if SQLite
  import ArchiveBackendKit

  /// One entry of the ``ConnectionPool``: a connection with its ``Table``, and the identities of the files that it
  /// opened.
  final class OpenDatabase {
    let table: Table
    let footprint: Footprint
    /// For an immutable connection, which reads without locks, the file's status when it was opened. Otherwise nil.
    private let immutableStatus: FileStatus?
    private let usesLog: Bool
    private var hasSyncedFolder = false

    /// The caller must have checked that the database is ArchiveKit's, by its ``Header``.
    init(_ connection: Connection, limits: ArchiveLimits, immutableStatus: FileStatus? = nil) throws {
      table = try Table(connection, limits: limits)
      self.immutableStatus = immutableStatus
      usesLog = try immutableStatus == nil && Header(of: connection).usesLog
      footprint = try Footprint(of: (usesLog ? ["", "-wal", "-shm"] : [""]).map { connection.path + $0 })
    }

    /// On closing, SQLite checkpoints the log into the database. This prevents the checkpoint if the database has been
    /// overwritten or the log replaced, since it would then undo a restore or the commits of the newer log. A log that
    /// was merely deleted is still checkpointed, since it holds the latest saves.
    deinit {
      let log = path + "-wal"
      let isLogValid = try? !isOverwritten && [nil, footprint.identities[log]].contains(FileStatus.Identity.of(log))
      if usesLog, isLogValid != true { table.connection.abandonLog() }
    }

    var isImmutable: Bool { immutableStatus != nil }

    /// Whether the files on disk are still those that were opened: not removed, moved, replaced or overwritten.
    var isInPlace: Bool { get throws { try footprint.isInPlace && !isOverwritten } }

    /// Whether this is an immutable connection, and someone has written since it was opened.
    var isOutdated: Bool {
      get throws {
        guard let immutableStatus else { return false }
        return try FileStatus(of: path) != immutableStatus || Header(of: table.connection).needsLog(at: path)
      }
    }

    /// Syncs the folder before this connection's first commit, so that the log file survives a power cut.
    ///
    /// SQLite syncs the folder too, but ignores a failure.
    func syncFolderOnce() throws {
      guard !hasSyncedFolder else { return }
      try Files.syncDirectory(Files.parent(of: path))
      hasSyncedFolder = true
    }

    private var path: String { table.connection.path }

    /// Whether a backup has been copied over the file. Its header gives it away, since a backup is not in WAL mode.
    private var isOverwritten: Bool { get throws { try usesLog && !Header(of: table.connection).usesLog } }
  }

  /// The identities (device and inode) of the files at some paths, by which to notice that one is removed or replaced.
  struct Footprint {
    private(set) var identities: [String: FileStatus.Identity] = [:]

    init() {}

    init(of paths: [String]) throws {
      for path in paths { identities[path] = try FileStatus.Identity.of(path) }
    }

    var isInPlace: Bool { get throws { try identities.allSatisfy { try FileStatus.Identity.of($0) == $1 } } }

    /// The part of this footprint that concerns one file.
    func only(_ path: String) -> Footprint {
      var part = Footprint()
      part.identities[path] = identities[path]
      return part
    }
  }

  /// The first bytes of a database file (sqlite.org/fileformat.html).
  struct Header {
    private let bytes: [UInt8]

    init(of connection: Connection) throws { bytes = try connection.header() }

    var isSQLite: Bool { bytes.starts(with: "SQLite format 3\0".utf8) }
    var isOurs: Bool { bytes[68..<72].reduce(0) { $0 << 8 | Int($1) } == Table.applicationID }
    /// Whether the database is in WAL mode.
    var usesLog: Bool { bytes[18] == 2 }

    /// Whether some commits may be only in the log.
    func needsLog(at path: String) throws -> Bool { try usesLog && FileStatus(of: path + "-wal")?.size ?? 0 > 0 }
  }
#endif
