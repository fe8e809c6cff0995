#if Postgres
  import ArchiveCore

  /// A statement's name on a connection, and its text. Keys and values are always parameters.
  struct Statement: Sendable {
    let name: String
    let sql: String
  }

  /// A statement with its parameters in binary form.
  typealias Call = (statement: Statement, parameters: [Data])

  /// The SQL for one table.
  ///
  /// Every writer first takes advisory locks on its keys' stripes, in ascending order. That covers keys that have no
  /// row yet, and rules out deadlocks. All versions must compute the same stripes, so `hash` never changes.
  struct Table: Sendable {
    let quotedName: String
    let creation: String
    let read: Statement
    let contains: Statement
    let list: Statement
    /// Finds the table in a schema of the search path that the role may not use. The server skips these silently.
    let findForbidden: Call
    private let put: Statement
    private let lock: Statement
    private let apply: Statement

    init(_ settings: StoreSettings) throws {
      let name = settings.options["table"] ?? "archives"
      let table = try [settings.options["schema"], name].compactMap(\.self).map(Self.quoted).joined(separator: ".")
      let lockClass = Self.hash(name) >> 1
      let upsert = "ON CONFLICT (key) DO UPDATE SET value = excluded.value"
      quotedName = table
      creation =
        "SELECT pg_advisory_xact_lock(\(lockClass), -1); CREATE TABLE IF NOT EXISTS \(table) (key bytea PRIMARY KEY, value bytea NOT NULL)"
      read = Statement(
        name: "read",
        sql:
          "SELECT CASE WHEN octet_length(value) <= \(settings.limits.maxSize) THEN value END FROM \(table) WHERE key = $1::bytea"
      )
      contains = Statement(name: "contains", sql: "SELECT key FROM \(table) WHERE key = $1::bytea")
      list = Statement(
        name: "list",
        sql: "SELECT key FROM \(table) WHERE key >= $1::bytea AND key < $2::bytea ORDER BY key LIMIT $3::int4")
      let forbidden = """
        SELECT nspname::text FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace
        WHERE relname = $1::text AND NOT has_schema_privilege(relnamespace, 'USAGE') AND nspname::text IN (
          SELECT replace(btrim(entry, ' "'), '$user', current_user)
          FROM unnest(string_to_array(current_setting('search_path'), ',')) AS entry
        ) AND \(settings.options["schema"] == nil)
        """
      findForbidden = (Statement(name: "forbidden", sql: forbidden), [Data(name.utf8)])
      put = Statement(
        name: "put",
        sql:
          "INSERT INTO \(table) (key, value) SELECT $1::bytea, $2::bytea FROM pg_advisory_xact_lock(\(lockClass), $3::int4) \(upsert)"
      )
      lock = Statement(
        name: "lock", sql: "SELECT count(pg_advisory_xact_lock(\(lockClass), stripe)) FROM unnest($1::int4[]) AS stripe"
      )
      apply = Statement(
        name: "apply",
        sql: """
          WITH failed AS (
            SELECT wanted.key FROM unnest($1::bytea[], $2::bytea[]) AS wanted (key, value)
            WHERE (SELECT stored.value FROM \(table) AS stored WHERE stored.key = wanted.key) IS DISTINCT FROM wanted.value LIMIT 1
          ), removed AS (
            DELETE FROM \(table) WHERE key = ANY ($3::bytea[]) AND NOT EXISTS (SELECT FROM failed)
          ), saved AS (
            INSERT INTO \(table) (key, value) SELECT * FROM unnest($4::bytea[], $5::bytea[]) WHERE NOT EXISTS (SELECT FROM failed) \(upsert)
          ) SELECT key FROM failed
          """)
    }

    /// One transaction in one round trip. The last call returns the key of a failed condition, if there is one.
    func calls(for batch: StoreBatch) throws -> [Call] {
      let size =
        batch.changes.reduce(0) { $0 + $1.key.utf8.count + ($1.data?.count ?? 0) + 8 }
        + batch.conditions.reduce(0) { $0 + $1.key.utf8.count + ($1.revision?.token.count ?? 0) + 8 }
      guard size < 1_000_000_000 else {
        throw ArchiveError(.limit, "PostgreSQL takes at most 1 GB in a batch", remedy: "Split the batch.")
      }
      if batch.conditions.isEmpty, batch.changes.count == 1, let data = batch.changes[0].data {
        return [(put, [Data(batch.changes[0].key.utf8), data, Data(int4: Self.stripe(batch.changes[0].key))])]
      }
      let stripes = Set((batch.changes.map(\.key) + batch.conditions.map(\.key)).map(Self.stripe)).sorted()
      let saved = batch.changes.filter { $0.data != nil }
      let columns: [[Data?]] = [
        batch.conditions.map { Data($0.key.utf8) }, batch.conditions.map { $0.revision?.token },
        batch.changes.filter { $0.data == nil }.map { Data($0.key.utf8) }, saved.map { Data($0.key.utf8) },
        saved.map(\.data),
      ]
      return [
        (lock, [Data(array: stripes.map(Data.init(int4:)), ofType: 23)]),
        (apply, columns.map { Data(array: $0, ofType: 17) }),
      ]
    }

    private static func stripe(_ key: String) -> Int { hash(key) % 256 }

    /// 32-bit FNV-1a.
    private static func hash(_ text: String) -> Int {
      Int(text.utf8.reduce(UInt32(2_166_136_261)) { ($0 ^ UInt32($1)) &* 16_777_619 })
    }

    private static func quoted(_ name: String) throws -> String {
      // The server would cut a longer name short, and so merge two tables.
      guard (1...63).contains(name.utf8.count), !name.utf8.contains(0) else {
        throw ArchiveError(.configuration, "a table or schema name has 1 to 63 bytes")
      }
      return "\"" + name.unicodeScalars.map { $0 == "\"" ? "\"\"" : String($0) }.joined() + "\""
    }
  }

  extension Data {
    init(int4 number: Int) { self.init([24, 16, 8, 0].map { UInt8(truncatingIfNeeded: number >> $0) }) }

    /// PostgreSQL's binary form of a one-dimensional array, given the identifier of its element type.
    fileprivate init(array elements: [Data?], ofType type: Int) {
      self.init([1, elements.contains(nil) ? 1 : 0, type, elements.count, 1].flatMap(Data.init(int4:)))
      for element in elements {
        append(Data(int4: element?.count ?? -1))
        if let element { append(element) }
      }
    }
  }
#endif
