#if SQLite
  import ArchiveBackendKit
  import Synchronization

  /// A database in WAL mode, with a connection for each call that is running.
  final class SQLiteStore: ArchiveStore {
    private let file: DatabaseFile
    private let pool: ConnectionPool
    /// Since when another program has had the database locked. Nil after each write that got in.
    private let lockedSince = Monitor<ContinuousClock.Instant?>(nil)
    private let hasRecords = Atomic(false)
    private let hasMoveMark = Atomic(false)
    private let hasReserve = Atomic(false)

    static var capabilities: StoreCapabilities { [.records, .backup, .compaction, DirectoryHints.capability] }

    init(settings: StoreSettings) throws {
      file = try DatabaseFile(settings)
      pool = ConnectionPool(file: file)
      if settings.mustExist, try !file.exists { throw settings.missingStore(file.path) }
    }

    var capabilities: StoreCapabilities { Self.capabilities }
    var mayHoldReservedRecords: Bool { hasRecords.load(ordering: .acquiring) }
    var mayHaveMoveMark: Bool { hasMoveMark.load(ordering: .acquiring) }

    func read(_ key: String) throws -> StoredValue? { try reading { try $0.read(key) } ?? nil }

    func read(_ keys: [String]) throws -> [StoredValue?] {
      try reading { try $0.readLatest(keys) } ?? keys.map { _ in nil }
    }

    func contains(_ key: String) throws -> Bool { try reading { try $0.contains(key) } ?? false }

    func keys(in range: KeyRange) throws -> [String] { try reading { try $0.keys(in: KeyScan(range)) } ?? [] }

    func unlistedDamage() throws -> [ArchiveError] {
      // SQLite words a read that has failed as a problem of the file. Real damage shows a second time.
      guard try reading({ try $0.problems() })?.isEmpty == false else { return [] }
      return try reading { try $0.problems() } ?? []
    }

    /// SQLite's own check is one long read. The log grows meanwhile, and writers then wait for all of it to be checkpointed.
    func unlistedDamageInSteps() throws -> [ArchiveError] {
      var lastRow = 0
      while let step = try reading({ try $0.checkRows(after: lastRow) }), step.lastRow > lastRow {
        guard step.areListed else { return try unlistedDamage() }
        lastRow = step.lastRow
      }
      return []
    }

    func withSnapshot<Result>(_ body: (any StoreSnapshot) throws -> Result) throws -> Result {
      try pool.lend { database in
        try beginReading(database.table)
        return try body(database.table)
      } ?? MemoryStore().withSnapshot(body)
    }

    func apply(_ batch: StoreBatch) throws { try applyExclusively { _ in batch } }

    func applyExclusively(_ makeBatch: (any StoreSnapshot) throws -> StoreBatch) throws {
      try writing { table in
        var isRemoval = false
        func attempt() throws {
          try noteRecords(in: table)
          let batch = try makeBatch(table)
          isRemoval = batch.changes.allSatisfy { $0.data == nil || ReservedKey.contains($0.key) }
          try batch.checkConditions(reading: table.read)
          try table.apply(batch.changes)
          try commit(table)
        }
        do {
          try attempt()
        } catch let error as ArchiveError where error.isLackOfSpace {
          // A checkpoint needs no space, and lets the log start again from its beginning.
          guard table.rollBack() else { throw error }
          try table.number("PRAGMA wal_checkpoint(PASSIVE)")
          guard isRemoval else { throw error }
          hasReserve.store(false, ordering: .relaxed)
          try file.setReserve(isHeld: false)
          try table.number("BEGIN IMMEDIATE")
          try attempt()
        }
        // The write has succeeded, and a disk that has no room for the reserve is found out by the next.
        if !isRemoval, !hasReserve.load(ordering: .relaxed) {
          hasReserve.store((try? file.setReserve(isHeld: true)) != nil, ordering: .relaxed)
        }
      }
    }

    func hints() throws -> any StoreHints { try DirectoryHints([Files.parent(of: file.path)]) }

    func backup(to path: String) throws {
      let copied: Void? = try pool.lend { database in
        try Files.publish(path) { _, temporary in
          try database.table.number("VACUUM INTO ?1", temporary)
          guard try !database.isOutdated else {
            throw ArchiveError(.conflict, "\(file.path) changed while it was copied", remedy: "Try again.")
          }
        }
      }
      guard copied != nil else { throw ArchiveError(.storage, "nothing was ever saved at \(file.path)") }
    }

    func compact() throws {
      guard try file.exists else { return }
      try writing { table in
        try table.connection.run("ROLLBACK; VACUUM")
        // Its first number says whether a reader was in the way. What was removed is then still in the files.
        guard try table.number("PRAGMA wal_checkpoint(TRUNCATE)") == 0 else {
          throw ArchiveError(
            .conflict, "a reader still needs the old pages of \(file.path), so they were not cleared",
            remedy: "Compact again when its snapshot has ended.")
        }
      }
    }

    func close() { pool.close() }

    func releaseLocks() { pool.closeIdleConnections() }

    /// The space for new pages is claimed first, so that a full disk never keeps the log from being checkpointed.
    private func commit(_ table: Table) throws {
      try table.connection.allocate(table.number("PRAGMA page_count") * table.pageSize)
      do {
        try table.number("COMMIT")
      } catch var error as ArchiveError where !error.isErrno(ENOSPC) {
        // The commit may be in the log, where recovery would find it.
        error.kind = .outcomeUnknown
        throw error
      }
    }

    /// Runs `body` in a write transaction, and ends that if `body` does not.
    private func writing(_ body: (Table) throws -> Void) throws {
      let start = ContinuousClock.now - (StoreCall.current?.timeInQueue ?? .zero)
      while true {
        let isDone = try pool.lend(forWriting: true) { database in
          try file.whileLocked { lock in
            try pool.checkIsInPlace(database)
            guard try begin(in: database.table, waitingSince: start) else { return false }
            defer { database.table.rollBack() }
            try database.syncFolderOnce()
            try body(database.table)
            DirectoryHints.touch(lock)
            return true
          }
        }
        switch isDone {
        case true?: return
        case nil: try file.create()
        // The wait is outside our own lock. Inside, the waits of all writers would add up.
        case false?: usleep(5000)
        }
      }
    }

    /// False if another program has the database locked, and it is too early to give up.
    private func begin(in table: Table, waitingSince start: ContinuousClock.Instant) throws -> Bool {
      table.connection.waitForLocks(seconds: 0)
      defer { table.connection.waitForLocks(seconds: file.busySeconds) }
      do {
        try table.number("BEGIN IMMEDIATE")
      } catch let error as ArchiveError where error.isBusy {
        let since = lockedSince.withLock { since in
          let earliest = since ?? .now
          since = earliest
          return earliest
        }
        guard max(start, since) + .seconds(file.busySeconds) > .now else { throw error }
        return false
      }
      lockedSince.withLock { $0 = nil }
      return true
    }

    @inline(__always)
    private func reading<Result>(_ body: (Table) throws -> Result) throws -> Result? {
      try pool.lend(mayRepeat: true) { database in
        let result = try body(database.table)
        if try noteRecords(in: database.table) { return result }
        // The look was at a later state, from which the mark of a move can have gone. A transaction gives both one state.
        try beginReading(database.table)
        return try body(database.table)
      }
    }

    /// Fixes the state that a connection reads, until the pool takes it back.
    private func beginReading(_ table: Table) throws {
      try table.beginUnlessInTransaction()
      try table.number("PRAGMA schema_version")
      try noteRecords(in: table)
    }

    /// Sets the flags. False if a commit has come between the last read and the look for the mark of a move.
    @discardableResult
    private func noteRecords(in table: Table) throws -> Bool {
      let version = table.connection.dataVersion
      if !mayHoldReservedRecords, try table.hasRecords(atVersion: version) {
        hasRecords.store(true, ordering: .releasing)
      }
      guard mayHoldReservedRecords, !mayHaveMoveMark, !table.isKnownToLackMoveMark(atVersion: version) else {
        return true
      }
      if try table.lookForMoveMark() { hasMoveMark.store(true, ordering: .releasing) }
      return table.connection.dataVersion == version
    }
  }
#endif
