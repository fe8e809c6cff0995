#if Postgres
  import ArchiveBackendKit

  /// The SQL that locks and changes one table.
  ///
  /// Releases 1.0 and 1.1 know no ``LockSet``. They lock their keys' stripes, of which each name of a table has 256. So as
  /// long as they could write to a table, a commit takes those too, after its own locks.
  struct TableWriter: Sendable {
    /// What the statement that applies a batch has found.
    struct Outcome {
      var hasListeners = false
      /// Set if nothing was written.
      var conflict: ArchiveError?
    }

    private let table: Table
    private let maxSize: Int
    private let lock: Statement
    private let putIfUnmarked: Statement
    private let apply: Statement
    private let applyWithRanges: Statement

    private static var stripeCount: Int { 256 }
    /// More stripes at once are taken only with one of twelve permits, which keeps a server's locks from running out.
    private static var maxStripesWithoutPermit: Int { 24 }
    private static let takePermit = Statement(
      """
      SELECT pg_advisory_xact_lock(\(permitClass), pg_backend_pid() % 12) WHERE NOT EXISTS (
        SELECT FROM generate_series(0, 11) AS permit WHERE pg_try_advisory_xact_lock(\(permitClass), permit)
      )
      """)
    private static var permitClass: Int { -Int(FNV1a("ArchiveKit".utf8).value >> 1) }
    /// The answer to a refused batch is sent under its locks, so it has to fit into the buffers of a client that is paused.
    private static var maxFailedConditions: Int { 64 }
    private static var maxReturnedBytes: Int { 1 << 16 }

    init(_ table: Table, limits: ArchiveLimits) {
      self.table = table
      maxSize = limits.maxSize
      let name = table.quotedName
      let upsert = "ON CONFLICT (key) DO UPDATE SET value = excluded.value"
      let identity = """
        CASE WHEN \(AdvisoryLock.isStripeInSQL) THEN \(table.nameHash) ELSE (SELECT $2::text::regclass::oid::int4) END,
        \(AdvisoryLock.numberInSQL)
        """
      let locking = """
        SELECT count(CASE WHEN \(AdvisoryLock.isExclusiveInSQL) THEN pg_advisory_xact_lock(\(identity))
          ELSE pg_advisory_xact_lock_shared(\(identity)) END) FROM unnest($1::int4[]) AS lock
        """
      lock = Statement(locking)
      putIfUnmarked = Statement(
        """
        INSERT INTO \(name) (key, value) SELECT $3::bytea, $4::bytea FROM (\(locking)) AS locked
        WHERE count > 0 AND NOT \(table.isMarked) \(upsert) RETURNING \(table.hasListeners)
        """)
      let failedKeys = """
        SELECT wanted.key, stored.revision, stored.value FROM unnest($1::bytea[], $2::bytea[]) AS wanted (key, revision)
        LEFT JOIN LATERAL (
          SELECT \(Table.revision) AS revision, CASE WHEN octet_length(value) <= $3::int4 THEN value END AS value
          FROM \(name) WHERE key = wanted.key OFFSET 0
        ) AS stored ON true WHERE stored.revision IS DISTINCT FROM wanted.revision
        """
      // A failed range shows as an empty key.
      let failedRanges = """
        SELECT '', NULL, NULL FROM unnest($7::bytea[], $8::bytea[], $9::int4[], $10::bytea[]) AS wanted (low, high, size, digest),
        LATERAL (
          SELECT count(*) AS size, sha256(
            string_agg(key, decode('00', 'hex') ORDER BY key) FILTER (WHERE wanted.digest IS NOT NULL)) AS digest
          FROM \(name) WHERE key >= low AND key < high
        ) AS found WHERE found.size <> wanted.size OR found.digest <> wanted.digest
        """
      // Gives a row for each failure, and one without a key if anyone listens.
      func applying(unless failures: String) -> Statement {
        Statement(
          """
          WITH failed AS (\(failures) LIMIT \(Self.maxFailedConditions)), removed AS (
            DELETE FROM \(name) WHERE key = ANY ($4::bytea[]) AND NOT EXISTS (SELECT FROM failed)
          ), saved AS (
            INSERT INTO \(name) (key, value) SELECT * FROM unnest($5::bytea[], $6::bytea[])
            WHERE NOT EXISTS (SELECT FROM failed) \(upsert)
          ) SELECT * FROM failed UNION ALL SELECT NULL, NULL, NULL WHERE \(table.hasListeners)
          """)
      }
      apply = applying(unless: failedKeys)
      applyWithRanges = applying(unless: failedKeys + " UNION ALL " + failedRanges)
    }

    func lockingAll(withStripes: Bool) -> [Call] {
      let stripes = withStripes ? (0..<Self.stripeCount).map { ($0, true) } : []
      return locking(.wholeTable, stripes: Dictionary(uniqueKeysWithValues: stripes))
    }

    /// A range takes no stripes, which would hold back every writer. An earlier release whose write depends on this batch
    /// meets it on the stripes of its keys. One whose write does not can count as the later of the two.
    func locking(_ batch: StoreBatch, passesGates: Bool = true, withStripes: Bool) -> [Call] {
      var stripes: [Int: Bool] = [:]
      if withStripes {
        for condition in batch.conditions { stripes[Self.stripe(condition.key)] = false }
        for change in batch.changes { stripes[Self.stripe(change.key)] = true }
      }
      return locking(LockSet(for: batch), passesGates: passesGates, stripes: stripes)
    }

    /// One statement for a plain save. Without a marker there is no reserved record, so one that must be absent is.
    ///
    /// It gives whether anyone listens, or no row if there is a marker.
    func shortcut(for batch: StoreBatch) -> Call? {
      guard batch.changes.count == 1, let data = batch.changes[0].data, data.count < 900_000_000, batch.ranges.isEmpty,
        batch.conditions.allSatisfy({ $0.revision == nil && ReservedKey.contains($0.key) })
      else { return nil }
      let locks = locking(StoreBatch(changes: batch.changes), withStripes: true)[0]
      return Call(statement: putIfUnmarked, parameters: locks.parameters + [Data(batch.changes[0].key.utf8), data])
    }

    var applyingStatements: [Statement] { [apply, applyWithRanges] }

    func applying(_ batch: StoreBatch) throws -> Call {
      let size =
        batch.changes.reduce(0) { $0 + $1.key.utf8.count + ($1.data?.count ?? 0) + 8 }
        + batch.conditions.reduce(0) { $0 + $1.key.utf8.count + ($1.revision?.token.count ?? 0) + 8 }
      guard size < 1_000_000_000 else {
        throw ArchiveError(.limit, "PostgreSQL takes at most 1 GB in a batch", remedy: "Split the batch.")
      }
      let saved = batch.changes.filter { $0.data != nil }
      let returnedSize = Self.maxReturnedBytes / min(max(batch.conditions.count, 1), Self.maxFailedConditions)
      let parameters = [
        Data(array: batch.conditions.map { Data($0.key.utf8) }),
        Data(array: batch.conditions.map { $0.revision?.token }),
        Data(int4: min(returnedSize, maxSize)),
        Data(array: batch.changes.filter { $0.data == nil }.map { Data($0.key.utf8) }),
        Data(array: saved.map { Data($0.key.utf8) }),
        Data(array: saved.map(\.data)),
      ]
      guard !batch.ranges.isEmpty else { return Call(statement: apply, parameters: parameters) }
      let ranges = [
        Data(array: batch.ranges.map { Data($0.scan.lowerBound) }),
        Data(array: batch.ranges.map { Data($0.scan.upperBound) }),
        Data(array: batch.ranges.map { Data(int4: $0.count) }, of: .int4),
        Data(array: batch.ranges.map { $0.keys.map { Data(SHA256.digest(of: $0.joined(separator: "\0").utf8)) } }),
      ]
      return Call(statement: applyWithRanges, parameters: parameters + ranges)
    }

    /// Reads the rows of ``applying(_:)``.
    func outcome(of batch: StoreBatch, from rows: Rows) -> Outcome {
      let failures = rows.filter { $0[0] != nil }
      guard !failures.isEmpty else { return Outcome(hasListeners: !rows.isEmpty) }
      var failed = FailedConditions(keys: [], values: [:], includesRange: false)
      for row in failures {
        guard let key = row[0].text, !key.isEmpty else {
          failed.includesRange = true
          continue
        }
        failed.keys.append(key)
        if row[1] == nil { failed.values[key] = .some(nil) }
        if let value = StoredValue(row: row) { failed.values[key] = value }
      }
      var conflict = failed.conflict(in: batch)
      // More may have failed than were listed.
      if failures.count == Self.maxFailedConditions { conflict.underlyingError = nil }
      return Outcome(conflict: conflict)
    }

    /// Each node has a gate and a lock, and all gates come first. So whoever waits for a reservation holds only gates.
    ///
    /// A reservation that needs more takes just the locks, with `passesGates` false, and those waiters are not in its way.
    func locking(_ locks: LockSet, passesGates: Bool = true, stripes: [Int: Bool] = [:]) -> [Call] {
      func call(_ locks: [AdvisoryLock]) -> Call {
        lock(Data(array: locks.map(\.parameter), of: .int4), Data(table.quotedName.utf8))
      }
      let gates = passesGates ? AdvisoryLock.sorted(.gate, locks.modes) : []
      let own = gates + AdvisoryLock.sorted(.node, locks.modes)
      let earlier = AdvisoryLock.sorted(.stripe, stripes)
      guard stripes.count > Self.maxStripesWithoutPermit else { return [call(own + earlier)] }
      return [call(own), Self.takePermit(), call(earlier)]
    }

    private static func stripe(_ key: String) -> Int { Int(FNV1a(key.utf8).value) % stripeCount }
  }

  extension StoredValue {
    /// From a key, its revision and its value. Nil if the value was left out.
    init?(row: [Data?]) {
      guard let token = row[1], let data = row[2] else { return nil }
      self.init(data, revision: Revision(token: token))
    }
  }
#endif
