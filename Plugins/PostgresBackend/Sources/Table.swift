#if Postgres
  import ArchiveBackendKit

  /// The name of a store's table, and the SQL that creates and reads it. ``TableWriter`` has the SQL that changes it.
  struct Table: Sendable {
    /// The key of the row that holds the layout marker. No user's key or reserved key starts with a zero byte.
    static let markerKey = "\0format"
    static let markedComment = "ArchiveKit format " + LayoutMarker.reservedRecords
    static let columns = "(key bytea PRIMARY KEY, value bytea NOT NULL)"
    /// The SQL for a row's revision: the first 14 bytes of its value's SHA-256, as many as `Data` holds without
    /// allocating.
    ///
    /// The server computes it on each read, so it needs no column, and stays correct after writes in plain SQL.
    static let revision = "substr(sha256(value), 1, 14)"

    let name: String
    /// The schema's name, quoted for use in SQL, or nil if the search path decides.
    let quotedSchema: String?
    let quotedName: String
    /// A hash of the table's name without its schema, which identifies its notification channel and some advisory
    /// locks. Every release must compute the same number.
    let nameHash: Int
    /// The SQL that subscribes to changes. It also takes a shared advisory lock, by which writers learn that someone
    /// listens.
    let listen: String
    let notify: String
    /// An SQL expression for whether any session holds the lock that `listen` takes.
    let hasListeners: String
    /// An SQL expression for whether the table has the layout marker's row.
    let isMarked: String
    private let maxSize: Int
    private let read: Statement
    private let contains: Statement
    private let count: Statement
    private let lists: (up: Statement, down: Statement)
    private let scans: (up: Statement, down: Statement)

    init(_ settings: StoreSettings) throws {
      name = settings.options["table"] ?? "archives"
      quotedSchema = try settings.options["schema"].map(Self.quoted)
      quotedName = try (quotedSchema.map { $0 + "." } ?? "") + Self.quoted(name)
      nameHash = Int(FNV1a(name.utf8).value >> 1)
      maxSize = min(settings.limits.maxSize, Int(Int32.max))
      listen = "LISTEN archivekit_\(nameHash); SELECT pg_advisory_lock_shared(\(nameHash), -2)"
      notify = "NOTIFY archivekit_\(nameHash)"
      hasListeners =
        "CASE WHEN pg_try_advisory_lock(\(nameHash), -2) THEN NOT pg_advisory_unlock(\(nameHash), -2) ELSE true END"
      isMarked = "EXISTS (SELECT FROM \(quotedName) WHERE key = \(Self.markerLiteral))"
      read = Statement(
        """
        SELECT key, \(Self.revision), CASE WHEN octet_length(value) <= $2::int4 OR key < ' ' THEN value END
        FROM \(quotedName) WHERE key = ANY ($1::bytea[])
        """)
      contains = Statement("SELECT key FROM \(quotedName) WHERE key = $1::bytea")
      let range = "FROM \(quotedName) WHERE key >= $1::bytea AND key < $2::bytea"
      count = Statement("SELECT count(*)::text \(range)")
      func pages(of columns: String) -> (Statement, Statement) {
        let ordered = "SELECT \(columns) \(range) ORDER BY key"
        return (Statement(ordered + " LIMIT $3::int4"), Statement(ordered + " DESC LIMIT $3::int4"))
      }
      lists = pages(of: "key")
      let ifSmall = "CASE WHEN octet_length(value) <= \(min(maxSize, 16_384)) THEN"
      scans = pages(of: "key, \(ifSmall) \(Self.revision) END, \(ifSmall) value END")
    }

    var creation: String {
      "SELECT pg_advisory_xact_lock(\(nameHash), -1); CREATE TABLE IF NOT EXISTS \(quotedName) \(Self.columns)"
    }

    /// The SQL that writes the layout marker's row, and optionally the table comment that makes release 1.0 refuse the
    /// table.
    ///
    /// It locks the table first, to wait for running writes that assume that there is no marker.
    func marking(withComment: Bool) -> String {
      """
      LOCK \(quotedName) IN EXCLUSIVE MODE; \(withComment ? "COMMENT ON TABLE \(quotedName) IS '\(Self.markedComment)';" : "")
      INSERT INTO \(quotedName) (key, value) VALUES (\(Self.markerLiteral), '\(LayoutMarker.reservedRecords)') ON CONFLICT DO NOTHING
      """
    }

    /// A call that gives the key, revision and value of each of `keys` that exists.
    ///
    /// The value of a user's key is NULL if it is larger than `size` or the store's size limit.
    func reading(_ keys: [String], upTo size: Int = .max) -> Call {
      read(Data(array: keys.map { Data($0.utf8) }), Data(int4: min(size, maxSize)))
    }

    func finding(_ key: String) -> Call { contains(Data(key.utf8)) }

    func counting(_ scan: KeyScan) -> Call { count(Data(scan.lowerBound), Data(scan.upperBound)) }

    /// A call that gives the first keys of `scan`, and the most rows that it can give.
    ///
    /// With `withValues`, each row also has the revision and the value, or NULLs if the value is over 16 KiB or the
    /// store's size limit. Short pages keep each statement within its time-out, and bound the memory for values.
    func firstPage(of scan: KeyScan, withValues: Bool) -> (call: Call, size: Int) {
      let (up, down) = withValues ? scans : lists
      let size = min(scan.limit, withValues ? 1000 : 50_000)
      return ((scan.isDescending ? down : up)(Data(scan.lowerBound), Data(scan.upperBound), Data(int4: size)), size)
    }

    /// The call with which ``ReadHistory`` repeats `call`. It gives the same first two columns, but may omit the
    /// values.
    func confirming(_ call: Call) -> Call {
      call.statement == read ? read(call.parameters[0], Data(int4: -1)) : call
    }

    /// The number of table rows that the server visited to answer `call`, which for a count is the count itself.
    func effort(of call: Call, giving rows: Rows) -> Int {
      call.statement == count ? rows.first?[0].text.flatMap { Int($0) } ?? 0 : rows.count
    }

    private static var markerLiteral: String { "decode('\(String(hexadecimalOf: Data(markerKey.utf8)))', 'hex')" }

    private static func quoted(_ name: String) throws -> String {
      // The server would cut a longer name short, and so merge two tables.
      guard (1...63).contains(name.utf8.count), !name.utf8.contains(0) else {
        throw ArchiveError(.configuration, "a table or schema name has 1 to 63 bytes")
      }
      return "\"" + name.unicodeScalars.map { $0 == "\"" ? "\"\"" : String($0) }.joined() + "\""
    }
  }

  /// The 32-bit FNV-1a hash, from which locks get their numbers. It must never change, since clients exclude each other
  /// only if they compute the same numbers.
  struct FNV1a {
    private(set) var value: UInt32 = 2_166_136_261

    init() {}

    init(_ bytes: some Sequence<UInt8>) { for byte in bytes { add(byte) } }

    mutating func add(_ byte: UInt8) { value = (value ^ UInt32(byte)) &* 16_777_619 }
  }
#endif
