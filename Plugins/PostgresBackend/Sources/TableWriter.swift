#if Postgres
  import ArchiveBackendKit

  /// The SQL that locks and changes one ``Table``.
  ///
  /// Commits exclude each other through the advisory locks of a ``LockSet``. Releases 1.0 and 1.1 use "stripes"
  /// instead: each key hashes to one of 256 locks, which all tables of the same name share. For as long as those
  /// releases could write to the table, a commit takes its keys' stripes too, after its own locks.
  struct TableWriter: Sendable {
    /// The result of the statement that applies a batch.
    struct Outcome {
      var hasListeners = false
      /// The error to throw if a condition failed, in which case nothing was written.
      var conflict: ArchiveError?
    }

    private let table: Table
    private let maxSize: Int
    private let lock: Statement
    private let putIfUnmarked: Statement
    private let apply: Statement
    private let applyWithRanges: Statement

    private static var stripeCount: Int { 256 }
    /// The most stripes that a commit may lock freely. For more, it must first take one of twelve "permit" locks, so
    /// that many large commits at once cannot exhaust the server's lock table.
    private static var maxStripesWithoutPermit: Int { 24 }
    private static let takePermit = Statement(
      """
      SELECT pg_advisory_xact_lock(\(permitClass), pg_backend_pid() % 12) WHERE NOT EXISTS (
        SELECT FROM generate_series(0, 11) AS permit WHERE pg_try_advisory_xact_lock(\(permitClass), permit)
      )
      """)
    private static var permitClass: Int { -Int(FNV1a("ArchiveKit".utf8).value >> 1) }
    /// The most failed conditions that the answer to a refused batch lists. With `maxReturnedBytes`, this keeps the
    /// answer small enough for the socket buffers of a paused client, since the server sends it while it holds the
    /// batch's locks.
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
      // A range whose keys have changed is reported as a row with an empty key.
      let failedRanges = """
        SELECT '', NULL, NULL FROM unnest($7::bytea[], $8::bytea[], $9::int4[], $10::bytea[]) AS wanted (low, high, size, digest),
        LATERAL (
          SELECT count(*) AS size, sha256(
            string_agg(key, decode('00', 'hex') ORDER BY key) FILTER (WHERE wanted.digest IS NOT NULL)) AS digest
          FROM \(name) WHERE key >= low AND key < high
        ) AS found WHERE found.size <> wanted.size OR found.digest <> wanted.digest
        """
      // The statement gives a row for each failed condition, and one more with a NULL key if anyone listens for
      // changes.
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

    /// The calls that lock what `batch` reads and writes, with the stripes of its keys if `withStripes` is set.
    ///
    /// A range takes no stripes, since it would need all of them and block every writer. That is safe: a write of an
    /// earlier release that depends on this batch waits on the stripes of the batch's keys, and one that does not can
    /// be ordered after the batch.
    func locking(_ batch: StoreBatch, passesGates: Bool = true, withStripes: Bool) -> [Call] {
      var stripes: [Int: Bool] = [:]
      if withStripes {
        for condition in batch.conditions { stripes[Self.stripe(condition.key)] = false }
        for change in batch.changes { stripes[Self.stripe(change.key)] = true }
      }
      return locking(LockSet(for: batch), passesGates: passesGates, stripes: stripes)
    }

    /// A single statement that locks and saves one value, if the table has no layout marker. Nil if `batch` needs more.
    ///
    /// The batch's only conditions may be that reserved records are absent, which a missing marker proves. The
    /// statement gives one row that says whether anyone listens, or no row if it found a marker and wrote nothing.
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

    /// Interprets the rows that the call from ``applying(_:)`` gave.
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
      // The list may have been cut short, and `FailedConditions` must be complete, so leave it out.
      if failures.count == Self.maxFailedConditions { conflict.underlyingError = nil }
      return Outcome(conflict: conflict)
    }

    /// The calls that take `locks`, and then `stripes`. Both map a number to whether its lock is exclusive.
    ///
    /// Each node has two advisory locks, a "gate" and the node lock, and clients take all their gates first. So a
    /// client that waits for a reservation (see ``Hold``) holds only gates. When the reservation needs more nodes, it
    /// skips their gates, with `passesGates` false, and the waiting clients do not block it.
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
    /// Creates a value from a row of key, revision and value. Returns nil if the row has no value or it was left out.
    init?(row: [Data?]) {
      guard let token = row[1], let data = row[2] else { return nil }
      self.init(data, revision: Revision(token: token))
    }
  }
#endif
