#if Postgres
  import ArchiveBackendKit
  import Synchronization

  /// Creates a store's table, writes its layout marker, and caches what is known about the table.
  ///
  /// The layout marker is a row that shows that the table has reserved records. This class caches whether the table
  /// exists, has that marker, and has records under `ReservedKey.packedPrefix`. Once one of these is known to be true,
  /// it is never checked again.
  final class TablePresence: Sendable {
    private let table: Table
    /// The error to throw for a missing table, or nil if the store's settings allow the table to be missing.
    private let missingTable: ArchiveError?
    /// The table's name with its schema, or nil until the table has been seen to exist.
    private let fullName = Monitor<String?>(nil)
    private let hasMarker = Atomic(false)
    private let hasPackedRecords = Atomic(false)

    private static let describe = Statement(
      unprepared: """
        SELECT obj_description(oid, 'pg_class'), relnamespace::regnamespace || '.' || quote_ident(relname)
        FROM pg_class WHERE oid = to_regclass($1::text)
        """)
    /// Looks for the table in schemas of the search path that the role may not use. The server skips those silently, so
    /// the table would seem not to exist.
    private static let findForbiddenSchema = Statement(
      unprepared: """
        SELECT quote_ident(nspname) FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace
        WHERE relname = $1::text AND NOT has_schema_privilege(relnamespace, 'USAGE') AND nspname::text IN (
          SELECT replace(btrim(entry, ' "'), '$user', current_user)
          FROM unnest(string_to_array(current_setting('search_path'), ',')) AS entry
        )
        """)

    private static let checkGrants = Statement(
      unprepared:
        "SELECT bool_and(has_table_privilege($1::text, kind)) FROM unnest('{INSERT,UPDATE,DELETE}'::text[]) AS kind")

    init(_ table: Table, settings: StoreSettings) {
      self.table = table
      missingTable = settings.mustExist ? settings.missingStore("the table \(table.quotedName)") : nil
    }

    var isMarked: Bool { hasMarker.load(ordering: .acquiring) }

    /// Whether releases 1.0 and 1.1 may still write to the table, so that commits must also take the "stripe" locks of
    /// those releases (see ``TableWriter``).
    ///
    /// It is false once a packed record has been seen. Packed records exist only with a catalog of format 2, which
    /// stops those releases from writing.
    var mayHaveEarlierWriters: Bool { !hasPackedRecords.load(ordering: .relaxed) }

    /// Updates what is known about the table from the fact that `key` has a row.
    func note(key: String) {
      if key == Table.markerKey || ReservedKey.contains(key) { hasMarker.store(true, ordering: .releasing) }
      if ReservedKey.isPacked(key) { hasPackedRecords.store(true, ordering: .relaxed) }
    }

    /// Examines the table on a new connection. Throws if it has a later release's layout, or must exist and does not.
    func inspect(on session: Session) throws {
      guard let hasMarkedComment = try hasMarkedComment(on: session) else {
        if let missingTable { throw missingTable }
        return
      }
      guard hasMarkedComment, mayHaveEarlierWriters else { return }
      let packed = table.firstPage(of: KeyScan(prefix: ReservedKey.packedPrefix, limit: 1), withValues: false)
      if let key = try session.read([packed.call])[0].first?[0].text { note(key: key) }
    }

    /// Whether the table exists. Throws if it is in a schema that the role may not use.
    func exists(on session: Session) throws -> Bool {
      if try fullName.withLock({ $0 != nil }) || hasMarkedComment(on: session) != nil { return true }
      guard table.quotedSchema == nil else { return false }
      guard let schema = try session.read([Self.findForbiddenSchema(Data(table.name.utf8))])[0].first?[0].text else {
        return false
      }
      throw forbidden(schema, to: session.role)
    }

    func createIfAbsent(on session: Session, willMark: Bool = false) throws {
      guard try !exists(on: session) else { return }
      do {
        try session.connection.run(script: table.creation)
      } catch let failure as ServerFailure where failure.state.map(ServerFailure.State.duplicates.contains) == true {
        // A client that does not take our advisory lock has just created the table.
      } catch let failure as ServerFailure where failure.state == .notPermitted {
        let statements = "CREATE TABLE \(table.quotedName) \(Table.columns); \(grants(to: session.role))"
        throw failure.asError(
          .storage, remedy: "Have the schema's owner run: " + statements + (willMark ? " " + comment : ""))
      }
      // Record that the table exists, so that a later disappearance is reported as an error and not as an empty store.
      _ = try exists(on: session)
    }

    /// Writes the layout marker, which the table needs before its first reserved record. It is safe to repeat.
    func mark(on session: Session) throws {
      try createIfAbsent(on: session, willMark: true)
      if try session.read([table.finding(Table.markerKey)])[0].isEmpty {
        let needsComment = try hasMarkedComment(on: session) != true
        do {
          try session.connection.run(script: table.marking(withComment: needsComment))
        } catch let failure as ServerFailure where failure.state == .notPermitted && needsComment {
          guard try session.read([Self.checkGrants(Data(table.quotedName.utf8))])[0].first?[0].isTrue == true else {
            throw failure.asError(.storage, remedy: "Have its owner run: \(grants(to: session.role)) \(comment)")
          }
          throw failure.asError(.unsupported, remedy: "Have its owner run: " + comment)
        }
      }
      note(key: Table.markerKey)
    }

    /// Runs `work`, and turns failures for a missing permission or a missing table into errors that say what to do.
    func explaining<Result>(on session: Session, _ work: () throws -> Result) throws -> Result {
      do {
        return try work()
      } catch let failure as ServerFailure where failure.state == .notPermitted {
        throw failure.asError(.storage, remedy: "Have its owner run: " + grants(to: session.role))
      } catch let failure as ServerFailure where failure.state == .unknownTable {
        throw ArchiveError(
          .storage, "the table \(table.quotedName) was dropped, renamed or hidden from this role while it was open",
          remedy: "Restore it, or open the store again.", nativeCode: failure.state?.code)
      }
    }

    private var bestName: String { fullName.withLock { $0 } ?? table.quotedName }

    private var comment: String { "COMMENT ON TABLE \(bestName) IS '\(Table.markedComment)';" }

    private func grants(to role: String) -> String {
      "GRANT SELECT, INSERT, UPDATE, DELETE ON \(bestName) TO \(role);"
    }

    private func forbidden(_ schema: String, to role: String) -> ArchiveError {
      ArchiveError(
        .storage, "the table \(table.quotedName) belongs in a schema that this role may not use",
        remedy: "Have the schema's owner run: GRANT USAGE ON SCHEMA \(schema) TO \(role);",
        nativeCode: ServerFailure.State.notPermitted.code)
    }

    /// Whether the table's comment is the layout marker, or nil if there is no table. Throws `tooNew` for a later
    /// layout.
    private func hasMarkedComment(on session: Session) throws -> Bool? {
      let rows: Rows
      do {
        rows = try session.read([Self.describe(Data(table.quotedName.utf8))])[0]
      } catch let failure as ServerFailure where failure.state == .notPermitted {
        throw table.quotedSchema.map { forbidden($0, to: session.role) } ?? failure.asError(.storage)
      }
      guard let row = rows.first else { return nil }
      fullName.withLock { $0 = row[1].text }
      let start = "ArchiveKit format "
      let mark = row[0].flatMap { $0.starts(with: start.utf8.dropLast()) ? $0.dropFirst(start.utf8.count) : nil }
      return try LayoutMarker.hasReservedRecords(mark, at: "the table \(table.quotedName)")
    }
  }
#endif
