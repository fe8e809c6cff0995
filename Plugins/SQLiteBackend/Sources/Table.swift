#if SQLite
  import ArchiveBackendKit

  /// Reads and writes the store's keys and values through one ``Connection``, in whichever transaction that has open.
  ///
  /// Values and most reserved records are in the SQL table `archives`. Packed records, the many small ones such as
  /// index entries, are in the table `records`, which is created with the first packed record. That table has no row
  /// ids, and so stores each key only once.
  final class Table: StoreSnapshot {
    /// The number in the database's header that marks it as ArchiveKit's: "ArKt" in ASCII.
    static var applicationID: Int { 0x4172_4B74 }
    static var creation: String {
      """
      PRAGMA journal_mode = OFF; PRAGMA application_id = \(applicationID); PRAGMA user_version = 1;
      CREATE TABLE archives (key TEXT NOT NULL PRIMARY KEY, value BLOB NOT NULL); PRAGMA journal_mode = WAL
      """
    }

    /// Creates the table `records`. The new `user_version` makes release 1.1 refuse the store, rather than overlook the
    /// deadlines in that table.
    private static var recordsCreation: String {
      "CREATE TABLE records (key TEXT NOT NULL PRIMARY KEY, value BLOB NOT NULL) WITHOUT ROWID; PRAGMA user_version = 2"
    }

    let connection: Connection
    private(set) var pageSize = 0
    private let limits: ArchiveLimits
    private let archives: Statements
    private var knownRecords: Statements?
    /// Whether the open transaction has created the SQL table `records`, which a rollback would take away again.
    private var hasCreatedRecords = false
    private var statements: [String: Statement] = [:]
    /// The connection's `dataVersion` at which the store was last found to have no reserved records.
    private var versionWithoutRecords: UInt32?
    /// The connection's `dataVersion` at which the store was last found to have no `ReservedKey.moveMark`.
    private var versionWithoutMoveMark: UInt32?
    /// The reserved record that `readLatest` last read together with one value, and the `dataVersion` at which it did.
    private var cachedRecord: (key: String, value: StoredValue?, version: UInt32)?

    /// The fewest rows for which a group statement is used. Fewer are handled one by one.
    private static var smallestGroup: Int { 8 }
    /// The size of the largest value that is written in a group. Grouping copies the values, which pays only for small
    /// ones.
    private static var largestGroupedValue: Int { 4096 }

    init(_ connection: Connection, limits: ArchiveLimits) throws {
      self.connection = connection
      self.limits = limits
      // Select NULL for a user's value that is over the size limit. `length` does not load the value, and reserved
      // keys, which sort before a space, have no such limit.
      let value = "CASE WHEN length(value) <= \(limits.maxSize) OR key < ' ' THEN value END"
      archives = try Statements(of: "archives", value: value, on: connection)
      pageSize = try number("PRAGMA page_size")
      guard try number("PRAGMA user_version") <= 2 else {
        throw ArchiveError(.tooNew, "\(connection.path) has a later layout", remedy: "Update ArchiveKit.")
      }
    }

    /// Whether the store has reserved records. Call it after a read, with the connection's `dataVersion`.
    ///
    /// A negative answer is cached until that version changes.
    func hasRecords(atVersion version: UInt32) throws -> Bool {
      guard version != versionWithoutRecords else { return false }
      let hasRecords = try records() != nil || number("SELECT EXISTS (SELECT 1 FROM archives WHERE key < ' ')") == 1
      if !hasRecords { versionWithoutRecords = version }
      return hasRecords
    }

    func isKnownToLackMoveMark(atVersion version: UInt32) -> Bool { version == versionWithoutMoveMark }

    func lookForMoveMark() throws -> Bool {
      let hasMark = try read(ReservedKey.moveMark) != nil
      if !hasMark { versionWithoutMoveMark = connection.dataVersion }
      return hasMark
    }

    func read(_ key: String) throws -> StoredValue? {
      var found: StoredValue?
      try table(isPacked: ReservedKey.isPacked(key))?.get.run(text: key) { row in
        found = try stored(row.data(), forKey: key)
        return false
      }
      return found
    }

    func read(_ keys: [String]) throws -> [StoredValue?] {
      var values = [StoredValue?](repeating: nil, count: keys.count)
      var parameters = Parameters()
      var start = 0
      while start < keys.count {
        let isPacked = ReservedKey.isPacked(keys[start])
        let group = keys[start...].prefix(Statements.groupSize).prefix { ReservedKey.isPacked($0) == isPacked }
        start = group.endIndex
        guard group.count >= Self.smallestGroup else {
          for position in group.indices { values[position] = try read(keys[position]) }
          continue
        }
        parameters.removeAll()
        for key in group { parameters.append(text: key) }
        try table(isPacked: isPacked)?.getGroup.run(with: parameters) { row in
          let position = group.startIndex + row.number()
          values[position] = try stored(row.data(1), forKey: keys[position])
          return true
        }
      }
      return values
    }

    /// Reads some keys from one state, the latest. It may leave a read transaction open.
    func readLatest(_ keys: [String]) throws -> [StoredValue?] {
      // Each load asks for its key and for the store's catalog. Until the next commit, reuse the catalog that was read
      // before.
      if keys.count == 2, let cachedRecord, cachedRecord.key == keys[1] {
        let value = try read(keys[0])
        if connection.dataVersion == cachedRecord.version { return [value, cachedRecord.value] }
      }
      try beginUnlessInTransaction()
      let values = try read(keys)
      if keys.count == 2, ReservedKey.contains(keys[1]) { cachedRecord = (keys[1], values[1], connection.dataVersion) }
      return values
    }

    func contains(_ key: String) throws -> Bool {
      guard let table = try table(isPacked: ReservedKey.isPacked(key)) else { return false }
      return try number("SELECT count(*) FROM \(table.name) WHERE key = ?1", key) > 0
    }

    func keys(in scan: KeyScan) throws -> [String] {
      var keys: [String] = []
      try walk(scan, withValues: false) { key, _ in
        keys.append(key)
        return true
      }
      return keys
    }

    func scan(_ scan: KeyScan, visit: (String, StoredValue) throws -> Bool) throws {
      try walk(scan, withValues: true) { try visit($0, stored($1.data(1), forKey: $0)) }
    }

    func count(in scan: KeyScan) throws -> Int {
      var count = 0
      for (part, isPacked) in scan.partsByPacking {
        guard let table = try table(isPacked: isPacked) else { continue }
        try statement("SELECT count(*) FROM \(table.name) WHERE key >= ?1 AND key < ?2").run(between: part) { row in
          count += row.number()
          return false
        }
      }
      return count
    }

    func apply(_ changes: [StoreBatch.Change]) throws {
      var parameters = Parameters()
      var seemNew = true
      var rest = changes[...]
      while let first = rest.first {
        let isPacked = ReservedKey.isPacked(first.key)
        let table = try isPacked ? createdRecords() : archives
        let group = rest.prefix(seemNew ? Statements.groupSize : 0).prefix {
          ReservedKey.isPacked($0.key) == isPacked && $0.data?.count ?? .max <= Self.largestGroupedValue
        }
        guard group.count >= Self.smallestGroup else {
          try (first.data == nil ? table.remove : table.put).run(text: first.key, blob: first.data)
          rest.removeFirst()
          continue
        }
        parameters.removeAll()
        for position in group.indices {
          parameters.append(text: changes[position].key)
          parameters.append(blob: changes[position].data ?? Data())
        }
        try table.addGroup.run(with: parameters)
        // If some of the keys already existed, write this group again one row at a time, and all later changes too.
        seemNew = connection.changedRowCount == group.count
        if seemNew { rest.removeFirst(group.count) }
      }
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

    /// Checks that each of the 5,000 rows after row id `start` can be found by its key. Listings use the index of the
    /// keys, and would miss a row that cannot.
    ///
    /// - Returns: The last row id that was checked, or zero if there were no more rows, and whether all rows were
    ///   found.
    func checkRows(after start: Int) throws -> (lastRow: Int, areListed: Bool) {
      let sql = """
        SELECT max(id), sum((SELECT rowid FROM archives WHERE key = name) IS NOT id) FROM (
          SELECT rowid AS id, key AS name FROM archives NOT INDEXED WHERE rowid > CAST(?1 AS INTEGER) ORDER BY rowid LIMIT 5000
        )
        """
      var step = (lastRow: start, areListed: true)
      try statement(sql).run(text: "\(start)") { row in
        step = (row.number(), row.number(1) == 0)
        return false
      }
      return step
    }

    func beginUnlessInTransaction() throws { if !connection.isInTransaction { try number("BEGIN") } }

    /// Rolls back the open transaction, if there is one. Returns false if that fails and the transaction is still open.
    @discardableResult
    func rollBack() -> Bool {
      if hasCreatedRecords { knownRecords = nil }
      hasCreatedRecords = false
      return !connection.isInTransaction || (try? number("ROLLBACK")) != nil
    }

    /// Runs a statement, and returns the first column of its last row as an integer, or zero if it gives no rows.
    @discardableResult
    func number(_ sql: String, _ parameter: String? = nil) throws -> Int {
      var number = 0
      try statement(sql).run(text: parameter) { row in
        number = row.number()
        return true
      }
      return number
    }

    private func walk(_ scan: KeyScan, withValues: Bool, visit: (String, Statement) throws -> Bool) throws {
      var remaining = scan.limit
      for (part, isPacked) in scan.partsByPacking {
        guard remaining > 0, let table = try table(isPacked: isPacked) else { continue }
        try table.listing(withValues: withValues, descending: scan.isDescending).run(between: part) { row in
          guard let key = row.text(), part.contains(key) else { return true }
          remaining = try visit(key, row) ? remaining - 1 : 0
          return remaining > 0
        }
      }
    }

    /// The statements for the table that holds a key. Nil for a packed key while the table `records` does not exist.
    private func table(isPacked: Bool) throws -> Statements? { try isPacked ? records() : archives }

    private func records() throws -> Statements? {
      if knownRecords == nil, try number("PRAGMA user_version") >= 2 {
        knownRecords = try Statements(of: "records", value: "value", on: connection)
      }
      return knownRecords
    }

    private func createdRecords() throws -> Statements {
      if let records = try records() { return records }
      hasCreatedRecords = true
      try connection.run(Self.recordsCreation)
      let records = try Statements(of: "records", value: "value", on: connection)
      knownRecords = records
      return records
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
