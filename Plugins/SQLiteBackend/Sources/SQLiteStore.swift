#if SQLite
  import ArchiveBackendKit
  import Synchronization

  /// The store behind `sqlite:` URLs: one database in WAL mode, in which SQLite commits to a write-ahead log.
  ///
  /// Each running call borrows a connection from the ``ConnectionPool``, and runs its SQL through that connection's
  /// ``Table``. ``DatabaseFile`` creates and opens the file, and provides the lock under which writers run one at a
  /// time.
  final class SQLiteStore: ArchiveStore {
    private let file: DatabaseFile
    private let pool: ConnectionPool
    /// When a writer first found the database locked by another program. Reset to nil whenever a write can begin.
    private let lockedSince = Monitor<ContinuousClock.Instant?>(nil)
    private let hasRecords = Atomic(false)
    private let hasMoveMark = Atomic(false)
    /// Whether this store has set aside the disk space of `DatabaseFile.setReserve(isHeld:)`.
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
      // SQLite's check reports a read that merely failed as a problem of the file. So check twice: real damage shows
      // again.
      guard try reading({ try $0.problems() })?.isEmpty == false else { return [] }
      return try reading { try $0.problems() } ?? []
    }

    /// Checks the rows in short reads, and runs the full check only if one of them would be missing from listings.
    ///
    /// SQLite's own check is one long read. The log grows meanwhile, and writers then wait for all of it to be
    /// checkpointed.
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
          try updateFlags(in: table)
          let batch = try makeBatch(table)
          isRemoval = batch.changes.allSatisfy { $0.data == nil || ReservedKey.contains($0.key) }
          try batch.checkConditions(reading: table.read)
          try table.apply(batch.changes)
          try commit(table)
        }
        do {
          try attempt()
        } catch let error as ArchiveError where error.isLackOfSpace {
          // The disk is full. Checkpoint, which needs no space and lets the log start again from its beginning. Then,
          // if the batch writes no user's value, give up the reserved space and retry it.
          let didRollBack = table.rollBack()
          guard didRollBack else { throw error }
          try table.number("PRAGMA wal_checkpoint(PASSIVE)")
          guard isRemoval else { throw error }
          hasReserve.store(false, ordering: .relaxed)
          try file.setReserve(isHeld: false)
          try table.number("BEGIN IMMEDIATE")
          try attempt()
        }
        // The write has already succeeded, so ignore a failure to reserve space. The next write tries again.
        if !isRemoval, !hasReserve.load(ordering: .relaxed) {
          let didReserve = (try? file.setReserve(isHeld: true)) != nil
          hasReserve.store(didReserve, ordering: .relaxed)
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
        // The first column is 1 if a reader blocked the checkpoint. Removed values are then still in the files.
        let busy = try table.number("PRAGMA wal_checkpoint(TRUNCATE)")
        guard busy == 0 else {
          throw ArchiveError(
            .conflict, "a reader still needs the old pages of \(file.path), so they were not cleared",
            remedy: "Compact again when its snapshot has ended.")
        }
      }
    }

    func close() { pool.close() }

    func releaseLocks() { pool.releaseLocks() }

    /// Commits the open transaction. It first allocates the space for new pages in the database file, so that a full
    /// disk never keeps the log from being checkpointed.
    private func commit(_ table: Table) throws {
      try table.connection.allocate(table.number("PRAGMA page_count") * table.pageSize)
      do {
        try table.number("COMMIT")
      } catch var error as ArchiveError where !error.isErrno(ENOSPC) {
        // The commit may have reached the log, in which case SQLite's recovery would apply it.
        error.kind = .outcomeUnknown
        throw error
      }
    }

    /// Runs `body` in a write transaction under the writers' lock, and rolls back unless `body` ends the transaction.
    ///
    /// It creates the database if there is none.
    private func writing(_ body: (Table) throws -> Void) throws {
      let start = ContinuousClock.now - (StoreCall.current?.timeInQueue ?? .zero)
      while true {
        let isDone = try pool.lend(forWriting: true) { database in
          try file.whileLocked { lock in
            try pool.checkIsInPlace(database)
            let didBegin = try begin(in: database.table, waitingSince: start)
            guard didBegin else { return false }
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
        // Another program has the database locked. Wait outside our own lock, or all writers' waits would add up.
        case false?: usleep(5000)
        }
      }
    }

    /// Tries to begin a write transaction without waiting. If another program has the database locked, this returns
    /// false, or throws once `busy_timeout` has passed.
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

    /// Runs `body` on the latest state, without a transaction if possible. Returns nil if nothing was ever saved.
    @inline(__always)
    private func reading<Result>(_ body: (Table) throws -> Result) throws -> Result? {
      try pool.lend(mayRepeat: true) { database in
        let result = try body(database.table)
        let isSameState = try updateFlags(in: database.table)
        if isSameState { return result }
        // The check for `ReservedKey.moveMark` saw a later state than `body` did, and that record may have been removed
        // in between. Repeat the check and `body` in one transaction.
        try beginReading(database.table)
        return try body(database.table)
      }
    }

    /// Begins a read transaction and fixes its state with a first read. It lasts until the pool takes the connection
    /// back.
    private func beginReading(_ table: Table) throws {
      try table.beginUnlessInTransaction()
      try table.number("PRAGMA schema_version")
      try updateFlags(in: table)
    }

    /// Updates `hasRecords` and `hasMoveMark` after a read. Returns false if a commit came between that read and the
    /// check for `ReservedKey.moveMark`, so that the check says nothing about the state that was read.
    @discardableResult
    private func updateFlags(in table: Table) throws -> Bool {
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
