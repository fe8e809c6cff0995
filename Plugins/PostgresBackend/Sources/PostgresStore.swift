#if Postgres
  import ArchiveCore
  import StoreSupport

  /// A table with a row per key. This decides what is tried again: reads, and writes that are known to have failed.
  final class PostgresStore: ArchiveStore {
    private let table: Table
    private let pool: ConnectionPool
    /// Set if the table must exist.
    private let missingTable: ArchiveError?
    private let limits: ArchiveLimits

    init(settings: StoreSettings) throws {
      let (table, server) = try (Table(settings), ServerSettings(settings))
      let missing = settings.mustExist ? settings.missingStore("the table \(table.quotedName)") : nil
      (self.table, limits, missingTable) = (table, settings.limits, missing)
      pool = ConnectionPool(
        size: try settings.integer("pool_size", in: 1...1000) ?? 10,
        waitSeconds: try settings.integer("pool_timeout", in: 1...86_400) ?? 30
      ) {
        let connection = try Connection(server)
        try Self.check(table, on: connection, missing: missing)
        return connection
      }
      if settings.mustExist { try pool.use { _ in } }
    }

    func read(_ key: String) throws -> StoredValue? {
      guard let row = try run([(table.read, [Data(key.utf8)])], writes: false).first else { return nil }
      guard let row else { throw limits.sizeError }
      return StoredValue(row)
    }

    func contains(_ key: String) throws -> Bool {
      try !run([(table.contains, [Data(key.utf8)])], writes: false).isEmpty
    }

    func keys(in range: KeyRange) throws -> [String] {
      let prefix = Data(range.prefix.utf8)
      var start = range.after.flatMap { $0.precedesInBytes(range.prefix) ? nil : Data($0.utf8) + [0] } ?? prefix
      var keys: [String] = []
      while keys.count < range.limit {
        // UTF-8 has no byte 0xFF. Short pages keep each statement within its time.
        let wanted = min(range.limit - keys.count, 50_000)
        let rows = try run([(table.list, [start, prefix + [0xFF], Data(int4: wanted)])], writes: false).compactMap(
          \.self)
        keys += rows.compactMap { String(validating: $0, as: UTF8.self) }.filter(range.contains)
        guard rows.count == wanted, let last = rows.last else { break }
        start = last + [0]
      }
      return keys
    }

    func apply(_ batch: StoreBatch) throws {
      guard let failed = try run(table.calls(for: batch), writes: true).first else { return }
      throw batch.conditions.first { Data($0.key.utf8) == failed }?.conflict
        ?? ArchiveError(.conflict, "a condition did not hold")
    }

    func close() { pool.close() }

    private func run(_ calls: [Call], writes: Bool) throws -> [Data?] {
      var attempts = 0
      while true {
        attempts += 1
        do {
          return try pool.use { connection in
            do {
              return try connection.run(calls)
            } catch let failure as ServerFailure where failure.state == "42P01" {
              guard try connection.run([table.findForbidden]).isEmpty else {
                throw ArchiveError(
                  .storage, "the table \(table.quotedName) is in a schema that this role may not use",
                  remedy: "Grant the role USAGE on that schema.", nativeCode: "42501")
              }
              if let missingTable { throw missingTable }
              guard writes else { return [] }
              try createTable(on: connection)
              return try connection.run(calls)
            }
          }
        } catch let failure as ServerFailure {
          // A server that refuses writes has been demoted, and a new connection looks for its successor.
          let isDemoted = failure.state == "25006"
          if failure.isConnectionLost || isDemoted { pool.dropIdleConnections() }
          if writes, failure.mayHaveCommitted { throw failure.asError(.outcomeUnknown) }
          guard attempts < 3, isDemoted || (failure.isConnectionLost && !failure.isTimeout) else {
            throw failure.asError(.storage)
          }
        }
      }
    }

    private func createTable(on connection: Connection) throws {
      do {
        try connection.run(script: table.creation)
      } catch let failure as ServerFailure where ["42P07", "42710", "23505"].contains(failure.state) {
        // Someone who does not take our lock has just created it.
      }
    }

    /// This layout has no marker. A later one announces itself in the table's comment.
    private static func check(_ table: Table, on connection: Connection, missing: ArchiveError?) throws {
      let sql = "SELECT obj_description(oid, 'pg_class') FROM pg_class WHERE oid = to_regclass($1::text)"
      let rows = try connection.run([(Statement(name: "format", sql: sql), [Data(table.quotedName.utf8)])])
      if rows.isEmpty, let missing { throw missing }
      if rows.first??.starts(with: "ArchiveKit format".utf8) == true {
        throw ArchiveError(.tooNew, "the table \(table.quotedName) has a later layout", remedy: "Update ArchiveKit.")
      }
    }
  }
#endif
