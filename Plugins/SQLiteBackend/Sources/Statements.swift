#if SQLite
  /// The prepared statements with which ``Table`` reads and writes one SQL table, either `archives` or `records`.
  ///
  /// `get` is prepared at once, and each of the others on first use.
  final class Statements {
    private enum Slot: Int, CaseIterable {
      case put, remove, getGroup, addGroup, keysUp, keysDown, entriesUp, entriesDown
    }

    let name: String
    let get: Statement
    /// The expression that gives a row's value.
    private let value: String
    private let connection: Connection
    private var prepared = [Statement?](repeating: nil, count: Slot.allCases.count)

    /// The number of rows that `getGroup` and `addGroup` handle at once. Starting a statement costs as much as finding
    /// a row, so grouping rows saves time.
    static var groupSize: Int { 50 }

    init(of name: String, value: String, on connection: Connection) throws {
      self.name = name
      self.value = value
      self.connection = connection
      get = try connection.prepare("SELECT \(value) FROM \(name) WHERE key = ?1")
    }

    var put: Statement {
      get throws {
        try statement(
          at: .put, "INSERT INTO \(name) VALUES (?1, ?2) ON CONFLICT (key) DO UPDATE SET value = excluded.value")
      }
    }

    var remove: Statement { get throws { try statement(at: .remove, "DELETE FROM \(name) WHERE key = ?1") } }

    /// Looks up a group of keys. For each that exists, it gives the key's position in the group and the value.
    var getGroup: Statement {
      get throws {
        try statement(
          at: .getGroup,
          """
          SELECT wanted.column1, \(value) FROM (VALUES \(Self.rows { "\($0), ?" })) AS wanted
          CROSS JOIN \(name) ON key = wanted.column2
          """)
      }
    }

    /// Inserts a group of rows, and skips keys that already exist. Replacing those would make SQLite keep a statement
    /// journal.
    var addGroup: Statement {
      get throws { try statement(at: .addGroup, "INSERT OR IGNORE INTO \(name) VALUES \(Self.rows { _ in "?, ?" })") }
    }

    func listing(withValues: Bool, descending: Bool) throws -> Statement {
      try statement(
        at: withValues ? (descending ? .entriesDown : .entriesUp) : (descending ? .keysDown : .keysUp),
        """
        SELECT key\(withValues ? ", " + value : "") FROM \(name) WHERE key >= ?1 AND key < ?2
        ORDER BY key \(descending ? "DESC" : "ASC")
        """)
    }

    private static func rows(_ row: (Int) -> String) -> String {
      (0..<groupSize).map { "(\(row($0)))" }.joined(separator: ", ")
    }

    private func statement(at slot: Slot, _ sql: @autoclosure () -> String) throws -> Statement {
      if let known = prepared[slot.rawValue] { return known }
      let statement = try connection.prepare(sql())
      prepared[slot.rawValue] = statement
      return statement
    }
  }
#endif
