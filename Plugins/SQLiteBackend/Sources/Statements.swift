#if SQLite
  /// The frequent statements on one table. Each but the first is prepared when it is needed.
  final class Statements {
    let name: String
    let get: Statement
    /// The expression that gives a row's value.
    private let value: String
    private let connection: Connection
    private var prepared = [Statement?](repeating: nil, count: 6)

    init(of name: String, value: String, on connection: Connection) throws {
      self.name = name
      self.value = value
      self.connection = connection
      get = try connection.prepare("SELECT \(value) FROM \(name) WHERE key = ?1")
    }

    var put: Statement {
      get throws {
        try statement(
          at: 0, "INSERT INTO \(name) VALUES (?1, ?2) ON CONFLICT (key) DO UPDATE SET value = excluded.value")
      }
    }

    var remove: Statement { get throws { try statement(at: 1, "DELETE FROM \(name) WHERE key = ?1") } }

    func listing(withValues: Bool, descending: Bool) throws -> Statement {
      try statement(
        at: 2 + (withValues ? 2 : 0) + (descending ? 1 : 0),
        """
        SELECT key\(withValues ? ", " + value : "") FROM \(name) WHERE key >= ?1 AND key < ?2
        ORDER BY key \(descending ? "DESC" : "ASC")
        """)
    }

    private func statement(at slot: Int, _ sql: @autoclosure () -> String) throws -> Statement {
      if let known = prepared[slot] { return known }
      let statement = try connection.prepare(sql())
      prepared[slot] = statement
      return statement
    }
  }
#endif
