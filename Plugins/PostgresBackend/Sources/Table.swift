#if Postgres
  import ArchiveBackendKit

  /// A statement's name on a connection, and its text. Keys and values are always parameters.
  struct Statement: Sendable {
    let name: String
    let sql: String

    /// Behind a pooler, a session can hold another client's statements. So the name follows from the text.
    init(_ sql: String) { (name, self.sql) = ("archivekit_" + SHA256.hexDigest(of: sql.utf8).prefix(16), sql) }
  }

  /// A statement with its parameters in binary form.
  typealias Call = (statement: Statement, parameters: [Data])

  /// The SQL for one table.
  ///
  /// Every writer first takes advisory locks on its keys' stripes, in ascending order. That covers keys that have no
  /// row yet, and rules out deadlocks. All versions must compute the same stripes, so `hash` never changes.
  /// A stripe that only a condition names is locked shared, and an exclusive write locks them all.
  struct Table: Sendable {
    /// The key of the row that holds the layout marker. No user's key and no reserved one starts with a zero.
    static let markerKey = Data("\0format".utf8)
    static let markedComment = "ArchiveKit format " + LayoutMarker.reservedRecords
    static let beginReading: Call = (Statement("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"), [])
    static let beginWriting: Call = (Statement("BEGIN"), [])
    static let commit: Call = (Statement("COMMIT"), [])

    let quotedName: String
    let creation: String
    /// Gives the value, or NULL if it is too large, and whether there is a marker.
    let read: Statement
    let readMany: Statement
    let contains: Statement
    let count: Statement
    let findMarker: Call
    let findComment: Call
    /// Holds a lock by which writers learn that someone wants a notification.
    let listen: String
    let notify: String
    /// Finds the table in a schema of the search path that the role may not use. The server skips these silently.
    let findForbidden: Call
    private let lists: (up: Statement, down: Statement)
    private let scans: (up: Statement, down: Statement)
    private let put: Statement
    private let putIfUnmarked: Statement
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
      let value = "CASE WHEN octet_length(value) <= \(settings.limits.maxSize) OR key < ' ' THEN value END"
      let isMarked = "EXISTS (SELECT FROM \(table) WHERE key = decode('00666f726d6174', 'hex'))"
      let range = "FROM \(table) WHERE key >= $1::bytea AND key < $2::bytea"
      func pages(of columns: String) -> (Statement, Statement) {
        let ordered = "SELECT \(columns) \(range) ORDER BY key"
        return (Statement(ordered + " LIMIT $3::int4"), Statement(ordered + " DESC LIMIT $3::int4"))
      }
      read = Statement("SELECT \(value), \(isMarked) FROM \(table) WHERE key = $1::bytea")
      readMany = Statement("SELECT key, \(value) FROM \(table) WHERE key = ANY ($1::bytea[])")
      contains = Statement("SELECT key FROM \(table) WHERE key = $1::bytea")
      count = Statement("SELECT count(*)::text \(range)")
      findMarker = (contains, [Self.markerKey])
      findComment = (
        Statement("SELECT obj_description(oid, 'pg_class') FROM pg_class WHERE oid = to_regclass($1::text)"),
        [Data(table.utf8)]
      )
      lists = pages(of: "key")
      scans = pages(of: "key, CASE WHEN octet_length(value) <= \(min(settings.limits.maxSize, 16_384)) THEN value END")
      listen = "LISTEN archivekit_\(lockClass); SELECT pg_advisory_lock_shared(\(lockClass), -2)"
      notify = "NOTIFY archivekit_\(lockClass)"
      let hasListeners =
        "CASE WHEN pg_try_advisory_lock(\(lockClass), -2) THEN NOT pg_advisory_unlock(\(lockClass), -2) ELSE true END"
      let forbidden = """
        SELECT nspname::text FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace
        WHERE relname = $1::text AND NOT has_schema_privilege(relnamespace, 'USAGE') AND nspname::text IN (
          SELECT replace(btrim(entry, ' "'), '$user', current_user)
          FROM unnest(string_to_array(current_setting('search_path'), ',')) AS entry
        ) AND \(settings.options["schema"] == nil)
        """
      findForbidden = (Statement(forbidden), [Data(name.utf8)])
      let insert =
        "INSERT INTO \(table) (key, value) SELECT $1::bytea, $2::bytea FROM pg_advisory_xact_lock(\(lockClass), $3::int4)"
      put = Statement("\(insert) \(upsert) RETURNING \(hasListeners)")
      putIfUnmarked = Statement("\(insert) WHERE NOT \(isMarked) \(upsert) RETURNING \(hasListeners)")
      lock = Statement(
        """
        SELECT count(CASE WHEN stripe % 2 = 1 THEN pg_advisory_xact_lock(\(lockClass), stripe / 2)
          ELSE pg_advisory_xact_lock_shared(\(lockClass), stripe / 2) END) FROM unnest($1::int4[]) AS stripe
        """)
      apply = Statement(
        """
        WITH failed AS (
          SELECT wanted.key FROM unnest($1::bytea[], $2::bytea[]) AS wanted (key, value)
          WHERE (SELECT stored.value FROM \(table) AS stored WHERE stored.key = wanted.key) IS DISTINCT FROM wanted.value LIMIT 1
        ), removed AS (
          DELETE FROM \(table) WHERE key = ANY ($3::bytea[]) AND NOT EXISTS (SELECT FROM failed)
        ), saved AS (
          INSERT INTO \(table) (key, value) SELECT * FROM unnest($4::bytea[], $5::bytea[]) WHERE NOT EXISTS (SELECT FROM failed) \(upsert)
        ) SELECT \(hasListeners), (SELECT key FROM failed)
        """)
    }

    var lockAll: Call { locking((0..<256).map { ($0, true) }) }

    /// The lock waits for the writes that have seen no marker. The first release refuses a table with the comment.
    func marking(withComment: Bool) -> String {
      """
      LOCK \(quotedName) IN EXCLUSIVE MODE; \(withComment ? "COMMENT ON TABLE \(quotedName) IS '\(Self.markedComment)';" : "")
      INSERT INTO \(quotedName) (key, value) VALUES (decode('00666f726d6174', 'hex'), '\(LayoutMarker.reservedRecords)') ON CONFLICT DO NOTHING
      """
    }

    /// Gives keys, `withValues` also each value that is small, and else NULL.
    func page(of scan: KeyScan, limit: Int, withValues: Bool) -> Call {
      let (up, down) = withValues ? scans : lists
      return (scan.isDescending ? down : up, [Data(scan.lowerBound), Data(scan.upperBound), Data(int4: limit)])
    }

    /// One statement for a plain save. Without a marker there is no reserved record, so one that must be absent is.
    ///
    /// It gives whether anyone listens, or no row if there is a marker.
    func shortcut(for batch: StoreBatch) -> Call? {
      guard batch.changes.count == 1, case let change = batch.changes[0], let data = change.data,
        data.count < 900_000_000,
        batch.conditions.allSatisfy({ $0.revision == nil && ReservedKey.contains($0.key) })
      else { return nil }
      return (
        batch.conditions.isEmpty ? put : putIfUnmarked,
        [Data(change.key.utf8), data, Data(int4: Self.stripe(change.key))]
      )
    }

    func locks(for batch: StoreBatch) -> Call {
      let stripes =
        batch.changes.map { (Self.stripe($0.key), true) } + batch.conditions.map { (Self.stripe($0.key), false) }
      return locking(Dictionary(stripes) { $0 || $1 }.sorted { $0.key < $1.key })
    }

    /// Gives whether anyone listens, and the key of a failed condition or NULL.
    func applying(_ batch: StoreBatch) throws -> Call {
      let size =
        batch.changes.reduce(0) { $0 + $1.key.utf8.count + ($1.data?.count ?? 0) + 8 }
        + batch.conditions.reduce(0) { $0 + $1.key.utf8.count + ($1.revision?.token.count ?? 0) + 8 }
      guard size < 1_000_000_000 else {
        throw ArchiveError(.limit, "PostgreSQL takes at most 1 GB in a batch", remedy: "Split the batch.")
      }
      let saved = batch.changes.filter { $0.data != nil }
      let columns: [[Data?]] = [
        batch.conditions.map { Data($0.key.utf8) }, batch.conditions.map { $0.revision?.token },
        batch.changes.filter { $0.data == nil }.map { Data($0.key.utf8) }, saved.map { Data($0.key.utf8) },
        saved.map(\.data),
      ]
      return (apply, columns.map { Data(array: $0) })
    }

    private func locking(_ stripes: [(key: Int, value: Bool)]) -> Call {
      (lock, [Data(array: stripes.map { Data(int4: $0 * 2 + ($1 ? 1 : 0)) }, ofType: 23)])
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

    /// PostgreSQL's binary form of a one-dimensional array, of `bytea` or of the type with an identifier.
    init(array elements: [Data?], ofType type: Int = 17) {
      self.init([1, elements.contains(nil) ? 1 : 0, type, elements.count, 1].flatMap(Data.init(int4:)))
      reserveCapacity(elements.reduce(count) { $0 + 4 + ($1?.count ?? 0) })
      for element in elements {
        Swift.withUnsafeBytes(of: Int32(truncatingIfNeeded: element?.count ?? -1).bigEndian) { append(contentsOf: $0) }
        if let element { append(element) }
      }
    }
  }
#endif
