#if SQLite
  import ArchiveBackendKit
  import CSQLite

  /// A thin wrapper of an `sqlite3` handle, for use by one thread at a time. ``Table`` has the SQL that runs on it.
  final class Connection {
    enum Mode {
      case readWrite, readOnly
      /// Reads only the database file, without locks and without the log. Results are correct only while nobody writes.
      case immutable
    }

    let path: String
    private let handle: OpaquePointer

    /// Opens a handle. This neither reads nor creates the file.
    init(path: String, mode: Mode, busySeconds: Int) throws {
      var opened: OpaquePointer?
      var flags = (mode == .readWrite ? SQLITE_OPEN_READWRITE : SQLITE_OPEN_READONLY) | SQLITE_OPEN_NOMUTEX
      var name = path
      if mode == .immutable {
        flags |= SQLITE_OPEN_URI
        name = "file:\(path.addingPercentEncoding(withAllowedCharacters: .alphanumerics) ?? path)?immutable=1"
      }
      #if os(Linux)
        let status = sqlite3_open_v2(name, &opened, flags, LockingFileSystem.name)
      #else
        let status = sqlite3_open_v2(name, &opened, flags, nil)
      #endif
      guard let opened else { throw ArchiveError(errno: ENOMEM, while: "open \(path)") }
      self.path = path
      handle = opened
      try check(status)
      sqlite3_extended_result_codes(handle, 1)
      waitForLocks(seconds: busySeconds)
    }

    /// Closes the connection. `sqlite3_close_v2` puts the closing off until the connection's last statement has been
    /// finalised.
    deinit { sqlite3_close_v2(handle) }

    var isInTransaction: Bool { sqlite3_get_autocommit(handle) == 0 }

    /// How many rows the last statement has written.
    var changedRowCount: Int { Int(sqlite3_changes(handle)) }

    /// A number that changes with each commit that this connection has made or seen.
    var dataVersion: UInt32 { control(SQLITE_FCNTL_DATA_VERSION, 0 as UInt32).value }

    /// Sets how long statements wait for a locked database. They poll every 5 ms, and stop if the call is cancelled.
    func waitForLocks(seconds: Int) {
      sqlite3_busy_handler(
        handle,
        { seconds, attempt in
          guard attempt < Int(bitPattern: seconds) * 200, StoreCall.current?.isCancelled != true else { return 0 }
          usleep(5000)
          return 1
        }, UnsafeMutableRawPointer(bitPattern: seconds))
    }

    /// Keeps the connection from checkpointing its log into the database when it closes.
    func abandonLog() {
      #if os(Linux)
        databaseFile.flatMap(LockingFileSystem.locks)?.refusesExclusiveLock = true
      #else
        _ = archivekit_skip_checkpoint_on_close(handle)
      #endif
    }

    /// The first 100 bytes of the file. This takes no lock and touches no journal, so another program's file stays as
    /// it is.
    ///
    /// It reads through SQLite's descriptor, since closing one of our own would drop the POSIX locks of all connections
    /// in the process.
    func header() throws -> [UInt8] {
      var bytes = [UInt8](repeating: 0, count: 100)
      let file = databaseFile
      let status = file?.pointee.pMethods?.pointee.xRead(file, &bytes, 100, 0) ?? SQLITE_CANTOPEN
      let shortRead = SQLITE_IOERR | 2 << 8
      if status != shortRead { try check(status) }
      return bytes
    }

    /// Makes closing leave the `-wal` and `-shm` files in place, since a user who may only read cannot create them.
    func keepLogFiles() { _ = control(SQLITE_FCNTL_PERSIST_WAL, 1 as Int32) }

    /// Allocates disk space so that the database file can hold `size` bytes.
    func allocate(_ size: Int) throws {
      _ = control(SQLITE_FCNTL_CHUNK_SIZE, 32_768 as Int32)
      let status = control(SQLITE_FCNTL_SIZE_HINT, Int64(size)).status
      // Reset the chunk size. SQLite would also round up to it when it shortens the file, and so keep old pages past
      // the end.
      _ = control(SQLITE_FCNTL_CHUNK_SIZE, 0 as Int32)
      // SQLite allocates with posix_fallocate, which does not set errno, so without one assume a full disk.
      if status != SQLITE_OK { throw ArchiveError(errno: lastErrno(of: handle) ?? ENOSPC, while: "enlarge \(path)") }
    }

    func run(_ script: String) throws { try check(sqlite3_exec(handle, script, nil, nil, nil)) }

    func prepare(_ sql: String) throws -> Statement {
      var statement: OpaquePointer?
      try check(sqlite3_prepare_v3(handle, sql, -1, UInt32(SQLITE_PREPARE_PERSISTENT), &statement, nil))
      return Statement(statement, path: path)
    }

    private var databaseFile: UnsafeMutablePointer<sqlite3_file>? {
      control(SQLITE_FCNTL_FILE_POINTER, nil as UnsafeMutablePointer<sqlite3_file>?).value
    }

    private func control<Value: BitwiseCopyable>(_ operation: Int32, _ value: Value) -> (status: Int32, value: Value) {
      var value = value
      return (withUnsafeMutablePointer(to: &value) { sqlite3_file_control(handle, nil, operation, $0) }, value)
    }

    private func check(_ status: Int32) throws {
      if status != SQLITE_OK { throw failure(status, of: handle, at: path) }
    }
  }

  /// A thin wrapper of a prepared `sqlite3_stmt`. While it runs, it also gives the columns of the current row.
  final class Statement {
    private let handle: OpaquePointer?
    private let path: String

    fileprivate init(_ handle: OpaquePointer?, path: String) {
      self.handle = handle
      self.path = path
    }

    deinit { sqlite3_finalize(handle) }

    /// Runs the statement with `text` as parameter 1 and `blob` as parameter 2, and visits its rows until `visit`
    /// returns false.
    @inline(__always)
    func run(text: String? = nil, blob: Data? = nil, visit: (Statement) throws -> Bool = { _ in true }) throws {
      guard var text else {
        try run(blob: blob, visit: visit)
        return
      }
      try text.withUTF8 { bytes in
        defer { sqlite3_bind_null(handle, 1) }
        try bind(UnsafeRawBufferPointer(bytes), at: 1, copying: false)
        try run(blob: blob, visit: visit)
      }
    }

    @inline(__always)
    private func run(blob: Data?, visit: (Statement) throws -> Bool) throws {
      guard let blob else {
        try step(visit)
        return
      }
      try blob.withUnsafeBytes { bytes in
        defer { sqlite3_bind_null(handle, 2) }
        try bind(blob: bytes, at: 2)
        try step(visit)
      }
    }

    /// Runs the statement with `parameters`, and NULL for any further ones, and visits its rows until `visit` returns
    /// false.
    func run(with parameters: Parameters, visit: (Statement) throws -> Bool = { _ in true }) throws {
      try parameters.bytes.withUnsafeBytes { bytes in
        defer { sqlite3_clear_bindings(handle) }
        for (position, part) in zip((1 as Int32)..., parameters.parts) {
          let content = UnsafeRawBufferPointer(rebasing: bytes[part.range])
          try part.isText ? bind(content, at: position, copying: false) : bind(blob: content, at: position)
        }
        try step(visit)
      }
    }

    /// Runs the statement with the bounds of `scan` as parameters 1 and 2. They are compared as bytes, and need not be
    /// UTF-8.
    func run(between scan: KeyScan, visit: (Statement) throws -> Bool) throws {
      try scan.lowerBound.withUnsafeBytes { try bind($0, at: 1, copying: true) }
      try scan.upperBound.withUnsafeBytes { try bind($0, at: 2, copying: true) }
      try step(visit)
    }

    func number(_ column: Int32 = 0) -> Int { Int(clamping: sqlite3_column_int64(handle, column)) }

    /// A copy of a column's bytes in the current row, or nil for NULL.
    @inline(__always)
    func data(_ column: Int32 = 0) -> Data? {
      guard sqlite3_column_type(handle, column) != SQLITE_NULL else { return nil }
      return sqlite3_column_blob(handle, column).map {
        Data(bytes: $0, count: Int(sqlite3_column_bytes(handle, column)))
      } ?? Data()
    }

    /// A column of the current row as a string, or nil if it is not valid UTF-8.
    func text(_ column: Int32 = 0) -> String? {
      let start = sqlite3_column_text(handle, column)
      let bytes = UnsafeBufferPointer(start: start, count: Int(sqlite3_column_bytes(handle, column)))
      // ASCII is always valid, and `String(decoding:)` is much faster than `String(validating:)`.
      return bytes.allSatisfy { $0 < 0x80 }
        ? String(decoding: bytes, as: UTF8.self) : String(validating: bytes, as: UTF8.self)
    }

    private func bind(_ text: UnsafeRawBufferPointer, at position: Int32, copying: Bool) throws {
      let transient = unsafeBitCast(-1, to: sqlite3_destructor_type.self)
      let start = text.baseAddress?.assumingMemoryBound(to: CChar.self)
      try check(sqlite3_bind_text(handle, position, start, Int32(clamping: text.count), copying ? transient : nil))
    }

    private func bind(blob: UnsafeRawBufferPointer, at position: Int32) throws {
      // An empty buffer may have a null pointer, for which SQLite would bind NULL instead of an empty blob.
      guard !blob.isEmpty else {
        try check(sqlite3_bind_zeroblob(handle, position, 0))
        return
      }
      try check(sqlite3_bind_blob64(handle, position, blob.baseAddress, UInt64(blob.count), nil))
    }

    @inline(__always)
    private func step(_ visit: (Statement) throws -> Bool) throws {
      defer { sqlite3_reset(handle) }
      while case let status = sqlite3_step(handle), status != SQLITE_DONE {
        if status != SQLITE_ROW { try check(status) }
        guard try visit(self) else { return }
      }
    }

    private func check(_ status: Int32) throws {
      if status != SQLITE_OK { throw failure(status, of: sqlite3_db_handle(handle), at: path) }
    }
  }

  extension ArchiveError {
    /// Whether this error came from SQLite, with one of these primary result codes.
    func isSQLite(_ codes: Int32...) -> Bool {
      guard let nativeCode, nativeCode.hasPrefix("SQLite "), let status = Int32(nativeCode.dropFirst(7)) else {
        return false
      }
      return codes.contains(status & 0xFF)
    }

    var isBusy: Bool { isSQLite(SQLITE_BUSY) }

    /// Whether the cause may be a lack of permission or disk space to create the `-wal` and `-shm` files.
    var mayMeanUnwritableFolder: Bool {
      isSQLite(SQLITE_READONLY, SQLITE_CANTOPEN, SQLITE_IOERR) || isErrno(EACCES, EPERM, EROFS, ENOENT, ENOSPC, EDQUOT)
    }
  }

  /// The first non-zero `errno` of the three that SQLite keeps: for the log, the database file and the connection.
  private func lastErrno(of connection: OpaquePointer?) -> Int32? {
    let codes = [SQLITE_FCNTL_JOURNAL_POINTER, SQLITE_FCNTL_FILE_POINTER].map { which in
      var file: UnsafeMutablePointer<sqlite3_file>? = nil
      var code: Int32 = 0
      sqlite3_file_control(connection, nil, which, &file)
      _ = file?.pointee.pMethods?.pointee.xFileControl(file, SQLITE_FCNTL_LAST_ERRNO, &code)
      return code
    }
    return (codes + [sqlite3_system_errno(connection)]).first { $0 != 0 }
  }

  private func failure(_ status: Int32, of connection: OpaquePointer?, at path: String) -> any Error {
    let message = "\(path): \(String(cString: sqlite3_errmsg(connection)))"
    let code = "SQLite \(status)"
    switch status & 0xFF {
    case SQLITE_FULL: return ArchiveError(errno: ENOSPC, while: "write to \(path)")
    case SQLITE_IOERR, SQLITE_CANTOPEN:
      return lastErrno(of: connection).map { ArchiveError(errno: $0, while: "use \(path)") }
        ?? ArchiveError(.storage, message, nativeCode: code)
    case SQLITE_CORRUPT, SQLITE_NOTADB, SQLITE_ERROR:
      return ArchiveError(.corrupt, message, remedy: "Restore the store from a backup.", nativeCode: code)
    case SQLITE_BUSY where StoreCall.current?.isCancelled == true: return CancellationError()
    case SQLITE_BUSY:
      return ArchiveError(
        .storage, message, remedy: "Another program holds the lock. Stop it, or raise busy_timeout.", nativeCode: code)
    case SQLITE_READONLY:
      return ArchiveError(.storage, message, remedy: "Check the owner and the permissions.", nativeCode: code)
    case SQLITE_TOOBIG: return ArchiveError(.limit, message, nativeCode: code)
    default: return ArchiveError(.storage, message, nativeCode: code)
    }
  }
#endif
