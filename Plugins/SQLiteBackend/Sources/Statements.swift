#if SQLite
  /// The frequent statements on one table. Each but the first is prepared when it is needed.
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

    /// Starting a statement costs as much as finding a row, so many rows are handled in groups of this size.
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

    /// Gives the position and the value of each of its keys that has one.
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

    /// Leaves out the keys that are there already. Replacing them would make SQLite keep a journal of the statement.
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
