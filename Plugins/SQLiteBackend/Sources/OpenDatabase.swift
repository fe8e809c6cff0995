#if SQLite
  import ArchiveBackendKit

  /// A connection's table, and the files that it was opened on.
  final class OpenDatabase {
    let table: Table
    let footprint: Footprint
    /// The file as it was, for a connection that reads it without locks.
    private let immutableStatus: FileStatus?
    private let usesLog: Bool
    private var hasSyncedFolder = false

    /// `connection` must have found ``Table``'s header.
    init(_ connection: Connection, limits: ArchiveLimits, immutableStatus: FileStatus? = nil) throws {
      table = try Table(connection, limits: limits)
      self.immutableStatus = immutableStatus
      usesLog = try immutableStatus == nil && Header(of: connection).usesLog
      footprint = try Footprint(of: (usesLog ? ["", "-wal", "-shm"] : [""]).map { connection.path + $0 })
    }

    /// On closing, SQLite moves the log into the database. That would undo a restore, or what another log has brought.
    /// A log that was merely deleted is still wanted, since it holds the latest saves.
    deinit {
      let log = path + "-wal"
      let isLogValid = try? !isOverwritten && [nil, footprint.identities[log]].contains(FileStatus.Identity.of(log))
      if usesLog, isLogValid != true { table.connection.abandonLog() }
    }

    var isImmutable: Bool { immutableStatus != nil }

    /// False once a file has been removed, moved, replaced or overwritten.
    var isInPlace: Bool { get throws { try footprint.isInPlace && !isOverwritten } }

    /// Whether someone has written since a connection without locks was opened.
    var isOutdated: Bool {
      get throws {
        guard let immutableStatus else { return false }
        return try FileStatus(of: path) != immutableStatus || Header(of: table.connection).needsLog(at: path)
      }
    }

    /// Makes sure that the log's name is on disk, before a commit depends on it. SQLite ignores it if its own sync fails.
    func syncFolderOnce() throws {
      guard !hasSyncedFolder else { return }
      try Files.syncDirectory(Files.parent(of: path))
      hasSyncedFolder = true
    }

    private var path: String { table.connection.path }

    /// A backup that is copied over the file shows in the header, since it uses no log.
    private var isOverwritten: Bool { get throws { try usesLog && !Header(of: table.connection).usesLog } }
  }

  /// Which files had some paths.
  struct Footprint {
    private(set) var identities: [String: FileStatus.Identity] = [:]

    init() {}

    init(of paths: [String]) throws {
      for path in paths { identities[path] = try FileStatus.Identity.of(path) }
    }

    var isInPlace: Bool { get throws { try identities.allSatisfy { try FileStatus.Identity.of($0) == $1 } } }
  }

  /// The first bytes of a database file (sqlite.org/fileformat.html).
  struct Header {
    private let bytes: [UInt8]

    init(of connection: Connection) throws { bytes = try connection.header() }

    var isSQLite: Bool { bytes.starts(with: "SQLite format 3\0".utf8) }
    var isOurs: Bool { bytes[68..<72].reduce(0) { $0 << 8 | Int($1) } == Table.applicationID }
    var usesLog: Bool { bytes[18] == 2 }

    /// Whether some commits may be only in the log.
    func needsLog(at path: String) throws -> Bool { try usesLog && FileStatus(of: path + "-wal")?.size ?? 0 > 0 }
  }
#endif
