#if SQLite
  import ArchiveBackendKit

  /// The table of keys and values, on one connection.
  final class Table: StoreSnapshot {
    /// "ArKt".
    static var applicationID: Int { 0x4172_4B74 }
    static var creation: String {
      """
      PRAGMA journal_mode = OFF; PRAGMA application_id = \(applicationID); PRAGMA user_version = 1;
      CREATE TABLE archives (key TEXT NOT NULL PRIMARY KEY, value BLOB NOT NULL); PRAGMA journal_mode = WAL
      """
    }

    let connection: Connection
    private(set) var pageSize = 0
    private let limits: ArchiveLimits
    private let value: String
    private let get: Statement
    private var statements: [String: Statement] = [:]
    private var versionWithoutRecords: UInt32?

    init(_ connection: Connection, limits: ArchiveLimits) throws {
      (self.connection, self.limits) = (connection, limits)
      // Asking for the length reads no value.
      value = "CASE WHEN length(value) <= \(limits.maxSize) OR key < ' ' THEN value END"
      get = try connection.prepare("SELECT \(value) FROM archives WHERE key = ?1")
      pageSize = try number("PRAGMA page_size")
      guard try number("PRAGMA user_version") <= 1 else {
        throw ArchiveError(.tooNew, "\(connection.path) has a later layout", remedy: "Update ArchiveKit.")
      }
    }

    /// Call it after a read. It looks once for each commit.
    func hasRecords() throws -> Bool {
      let version = connection.dataVersion
      guard version != versionWithoutRecords else { return false }
      let hasRecords = try number("SELECT EXISTS (SELECT 1 FROM archives WHERE key < ' ')") == 1
      if !hasRecords { versionWithoutRecords = version }
      return hasRecords
    }

    func read(_ key: String) throws -> StoredValue? {
      var found: StoredValue?
      try get.run(text: key) { row in
        found = try stored(row.data(), forKey: key)
        return false
      }
      return found
    }

    func contains(_ key: String) throws -> Bool { try number("SELECT count(*) FROM archives WHERE key = ?1", key) > 0 }

    func keys(in scan: KeyScan) throws -> [String] {
      var keys: [String] = []
      try walk(scan, columns: "key") { key, _ in
        keys.append(key)
        return true
      }
      return keys
    }

    func scan(_ scan: KeyScan, visit: (String, StoredValue) throws -> Bool) throws {
      try walk(scan, columns: "key, " + value) { try visit($0, stored($1.data(1), forKey: $0)) }
    }

    func count(in scan: KeyScan) throws -> Int {
      var count = 0
      try statement("SELECT count(*) FROM archives WHERE key >= ?1 AND key < ?2").run(between: scan) { row in
        count = row.number()
        return false
      }
      return count
    }

    func apply(_ changes: [StoreBatch.Change]) throws {
      let put = try statement(
        "INSERT INTO archives VALUES (?1, ?2) ON CONFLICT (key) DO UPDATE SET value = excluded.value")
      let remove = try statement("DELETE FROM archives WHERE key = ?1")
      for change in changes { try (change.data == nil ? remove : put).run(text: change.key, blob: change.data) }
    }

    func problems() throws -> [ArchiveError] {
      var problems: [ArchiveError] = []
      try statement("PRAGMA integrity_check(20)").run { row in
        guard let text = row.text(), text != "ok" else { return true }
        problems.append(
          ArchiveError(.corrupt, "\(connection.path): \(text)", remedy: "Copy the store, or restore a backup."))
        return true
      }
      return problems
    }

    /// Ends the transaction, if there is one. False if it is still open.
    @discardableResult
    func rollBack() -> Bool { !connection.isInTransaction || (try? number("ROLLBACK")) != nil }

    /// Runs a statement, and returns the first number that it gives.
    @discardableResult
    func number(_ sql: String, _ parameter: String? = nil) throws -> Int {
      var number = 0
      try statement(sql).run(text: parameter) { row in
        number = row.number()
        return true
      }
      return number
    }

    private func walk(_ scan: KeyScan, columns: String, visit: (String, Statement) throws -> Bool) throws {
      var remaining = scan.limit
      guard remaining > 0 else { return }
      let sql =
        "SELECT \(columns) FROM archives WHERE key >= ?1 AND key < ?2 ORDER BY key \(scan.isDescending ? "DESC" : "ASC")"
      try statement(sql).run(between: scan) { row in
        guard let key = row.text(), scan.contains(key) else { return true }
        remaining -= 1
        return try visit(key, row) && remaining > 0
      }
    }

    private func stored(_ data: Data?, forKey key: String) throws -> StoredValue {
      guard let data else { throw limits.sizeError(forKey: key) }
      return StoredValue(data)
    }

    private func statement(_ sql: String) throws -> Statement {
      if let known = statements[sql] { return known }
      let statement = try connection.prepare(sql)
      statements[sql] = statement
      return statement
    }
  }
#endif
