#if Postgres
  import ArchiveBackendKit
  import Synchronization

  /// A table with a row per key. This decides what is tried again: reads, and writes that are known to have failed.
  final class PostgresStore: ArchiveStore {
    let table: Table
    let limits: ArchiveLimits
    private let server: ServerSettings
    private let pool: ConnectionPool
    private let presence: TablePresence
    private let isMarked = Atomic(false)

    static var capabilities: StoreCapabilities { [.records, .hints] }

    init(settings: StoreSettings) throws {
      let (table, server) = try (Table(settings), ServerSettings(settings))
      let presence = TablePresence(table, settings: settings)
      (self.table, self.server, self.presence, limits) = (table, server, presence, settings.limits)
      pool = ConnectionPool(
        size: try settings.integer("pool_size", in: 1...1000) ?? 10,
        waitSeconds: try settings.integer("pool_timeout", in: 1...86_400) ?? 30
      ) {
        let connection = try Connection(server)
        _ = try presence.hasMarkedComment(on: connection)
        return connection
      }
      if settings.mustExist { try pool.use { _ in } }
    }

    var capabilities: StoreCapabilities { Self.capabilities }
    var mayHoldReservedRecords: Bool { isMarked.load(ordering: .acquiring) }

    func noteMarker() { isMarked.store(true, ordering: .releasing) }

    func read(_ key: String) throws -> StoredValue? { try latest.read(key) }
    func read(_ keys: [String]) throws -> [StoredValue?] { try latest.read(keys) }
    func contains(_ key: String) throws -> Bool { try latest.contains(key) }
    func keys(in range: KeyRange) throws -> [String] { try latest.keys(in: KeyScan(range)) }

    /// The transaction begins with the first read, in the same round trip.
    func withSnapshot<Result>(_ body: (any StoreSnapshot) throws -> Result) throws -> Result {
      var (held, isEmpty): (Connection?, Bool) = (nil, false)
      defer {
        held?.post("ROLLBACK")
        if let held { pool.giveBack(held) }
      }
      return try body(
        TableState(store: self) { [self] calls in
          if let held { return try reporting { try held.run(calls) } }
          let results: [Rows]? =
            isEmpty
            ? nil
            : try retrying(writes: false) {
              let connection = try pool.borrow()
              defer { if held == nil { pool.giveBack(connection) } }
              let results = try presence.run([Table.beginReading] + calls, on: connection, creating: false)
              if results != nil { held = connection }
              return results
            }
          isEmpty = results == nil
          return results.map { Array($0.dropFirst()) } ?? calls.map { _ in [] }
        })
    }

    func apply(_ batch: StoreBatch) throws {
      if needsMarker(batch) { try markLayout() }
      try writing { connection in
        func run(_ calls: Call...) throws -> [Data?]? {
          try presence.run(calls, on: connection, creating: true)?.last?.first
        }
        let shortcut = mayHoldReservedRecords && !batch.conditions.isEmpty ? nil : table.shortcut(for: batch)
        try conclude(
          batch, with: shortcut.flatMap { try run($0) } ?? run(table.locks(for: batch), table.applying(batch)),
          on: connection)
      }
    }

    func applyExclusively(_ makeBatch: (any StoreSnapshot) throws -> StoreBatch) throws {
      let isDone = try writing { connection in
        var isOpen = true
        defer { if isOpen { connection.post("ROLLBACK") } }
        let batch: StoreBatch
        do {
          _ = try presence.run([Table.beginWriting, table.lockAll], on: connection, creating: true)
          batch = try makeBatch(TableState(store: self) { [self] calls in try reporting { try connection.run(calls) } })
        } catch var failure as ServerFailure {
          failure.mayHaveCommitted = false
          throw failure
        }
        guard !needsMarker(batch) else { return false }
        guard !batch.changes.isEmpty || !batch.conditions.isEmpty else { return true }
        let outcome = try connection.run([table.applying(batch), Table.commit])[0].first
        isOpen = false
        try conclude(batch, with: outcome, on: connection)
        return true
      }
      guard !isDone else { return }
      try markLayout()
      try applyExclusively(makeBatch)
    }

    func hints() throws -> any StoreHints {
      try reporting {
        let connection = try Connection(server)
        try connection.run(script: table.listen)
        return Notifications(connection)
      }
    }

    func close() { pool.close() }

    private var latest: TableState {
      TableState(store: self) { [self] calls in
        try retrying(writes: false) { try pool.use { try presence.run(calls, on: $0, creating: false) } }
          ?? calls.map { _ in [] }
      }
    }

    /// A notification inside the commit would hold a lock of the whole server through the flush.
    private func conclude(_ batch: StoreBatch, with outcome: [Data?]?, on connection: Connection) throws {
      if let failed = outcome?.dropFirst().first ?? nil {
        throw batch.conditions.first { Data($0.key.utf8) == failed }?.conflict
          ?? ArchiveError(.conflict, "a condition did not hold")
      }
      if outcome?[0].isTrue == true, !batch.changes.isEmpty { connection.post(table.notify) }
    }

    private func needsMarker(_ batch: StoreBatch) -> Bool {
      !mayHoldReservedRecords && batch.changes.contains { ReservedKey.contains($0.key) }
    }

    /// A transaction of its own, which can be repeated.
    private func markLayout() throws {
      try retrying(writes: false) {
        try pool.use { connection in
          guard try presence.run([table.findMarker], on: connection, creating: true)?[0].isEmpty == true else { return }
          do {
            try connection.run(script: table.marking(withComment: !presence.hasMarkedComment(on: connection)))
          } catch let failure as ServerFailure where failure.state == "42501" {
            var error = failure.asError(.unsupported)
            error.remedy = "Have its owner run: COMMENT ON TABLE \(table.quotedName) IS '\(Table.markedComment)'."
            throw error
          }
        }
      }
      noteMarker()
    }

    private func writing<Result>(_ body: (Connection) throws -> Result) throws -> Result {
      try retrying(writes: true) { try pool.use(body) }
    }

    /// For what cannot be tried again, because it is part of a transaction.
    private func reporting<Result>(_ body: () throws -> Result) throws -> Result {
      do {
        return try body()
      } catch let failure as ServerFailure {
        throw failure.asError(.storage)
      }
    }

    private func retrying<Result>(writes: Bool, _ body: () throws -> Result) throws -> Result {
      var attempts = 0
      while true {
        attempts += 1
        do {
          return try body()
        } catch let failure as ServerFailure {
          // A server that refuses writes has been demoted, and a new connection looks for its successor.
          let isDemoted = failure.state == "25006"
          if failure.isConnectionLost || isDemoted { pool.dropIdleConnections() }
          if writes, failure.mayHaveCommitted { throw failure.asError(.outcomeUnknown) }
          guard attempts < 3, isDemoted || (failure.isConnectionLost && !failure.isTimeout) else {
            throw failure.asError(.storage)
          }
        }
      }
    }
  }

  /// A connection of its own that listens.
  private final class Notifications: StoreHints {
    private let connection: Connection

    init(_ connection: Connection) { self.connection = connection }

    var descriptor: Int32 { connection.socket }

    func acknowledge() throws { try connection.discardNotifications() }
  }
#endif
