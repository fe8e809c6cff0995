#if Postgres
  import ArchiveBackendKit

  /// One table's name, and the SQL that creates and reads it.
  struct Table: Sendable {
    /// The key of the row that holds the layout marker. No user's key and no reserved one starts with a zero.
    static let markerKey = "\0format"
    static let markedComment = "ArchiveKit format " + LayoutMarker.reservedRecords
    static let columns = "(key bytea PRIMARY KEY, value bytea NOT NULL)"
    /// The start of a value's hash, which the server computes. So it takes no column, and plain SQL keeps it right.
    /// `Data` holds 14 bytes without an allocation.
    static let revision = "substr(sha256(value), 1, 14)"

    let name: String
    /// As SQL spells it. Nil if the search path decides.
    let quotedSchema: String?
    let quotedName: String
    /// Stands for the table's name, whatever its schema. Every release must compute the same.
    let nameHash: Int
    /// Holds a lock by which writers learn that someone wants a notification.
    let listen: String
    let notify: String
    let hasListeners: String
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

    /// The lock waits for the writes that have seen no marker. The first release refuses a table with the comment.
    func marking(withComment: Bool) -> String {
      """
      LOCK \(quotedName) IN EXCLUSIVE MODE; \(withComment ? "COMMENT ON TABLE \(quotedName) IS '\(Self.markedComment)';" : "")
      INSERT INTO \(quotedName) (key, value) VALUES (\(Self.markerLiteral), '\(LayoutMarker.reservedRecords)') ON CONFLICT DO NOTHING
      """
    }

    /// Gives each row's key and revision, and its value or, if that is too large, NULL.
    func reading(_ keys: [String], upTo size: Int = .max) -> Call {
      read(Data(array: keys.map { Data($0.utf8) }), Data(int4: min(size, maxSize)))
    }

    func finding(_ key: String) -> Call { contains(Data(key.utf8)) }

    func counting(_ scan: KeyScan) -> Call { count(Data(scan.lowerBound), Data(scan.upperBound)) }

    /// Gives the first keys of a scan. `withValues`, also the revision and the value of each that is small, and else NULL.
    ///
    /// Short pages keep each statement within its time, and the values in bounded memory.
    func firstPage(of scan: KeyScan, withValues: Bool) -> (call: Call, size: Int) {
      let (up, down) = withValues ? scans : lists
      let size = min(scan.limit, withValues ? 1000 : 50_000)
      return ((scan.isDescending ? down : up)(Data(scan.lowerBound), Data(scan.upperBound), Data(int4: size)), size)
    }

    /// A call whose rows start with the same two columns, and which may leave the values out.
    func confirming(_ call: Call) -> Call {
      call.statement == read ? read(call.parameters[0], Data(int4: -1)) : call
    }

    /// How many rows the server has visited for a result.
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

  /// The 32-bit hash that names locks. Clients exclude each other only if they compute the same, so it never changes.
  struct FNV1a {
    private(set) var value: UInt32 = 2_166_136_261

    init() {}

    init(_ bytes: some Sequence<UInt8>) { for byte in bytes { add(byte) } }

    mutating func add(_ byte: UInt8) { value = (value ^ UInt32(byte)) &* 16_777_619 }
  }
#endif
