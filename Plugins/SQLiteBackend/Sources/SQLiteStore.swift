#if SQLite
  import ArchiveBackendKit
  import Synchronization

  /// A database in WAL mode, with a connection for each call that is running.
  final class SQLiteStore: ArchiveStore {
    private let file: DatabaseFile
    /// Nil once the store is closed.
    private let idle = Monitor<[Table]?>([])
    private let hasRecords = Atomic(false)
    private let hasReserve = Atomic(false)

    static var capabilities: StoreCapabilities { [.records, .backup, .compaction, DirectoryHints.capability] }

    init(settings: StoreSettings) throws {
      file = try DatabaseFile(settings)
      if settings.mustExist, try !file.exists { throw settings.missingStore(file.path) }
    }

    var capabilities: StoreCapabilities { Self.capabilities }
    var mayHoldReservedRecords: Bool { hasRecords.load(ordering: .acquiring) }

    func read(_ key: String) throws -> StoredValue? { try reading { try $0.read(key) } ?? nil }

    func contains(_ key: String) throws -> Bool { try reading { try $0.contains(key) } ?? false }

    func keys(in range: KeyRange) throws -> [String] { try reading { try $0.keys(in: KeyScan(range)) } ?? [] }

    func unlistedDamage() throws -> [ArchiveError] { try reading { try $0.problems() } ?? [] }

    func withSnapshot<Result>(_ body: (any StoreSnapshot) throws -> Result) throws -> Result {
      try withTable { table in
        try table.number("BEGIN")
        try table.number("PRAGMA schema_version")
        try noteRecords(in: table)
        return try body(table)
      } ?? MemoryStore().withSnapshot(body)
    }

    func apply(_ batch: StoreBatch) throws { try applyExclusively { _ in batch } }

    func applyExclusively(_ makeBatch: (any StoreSnapshot) throws -> StoreBatch) throws {
      try writing { table in
        var isRemoval = false
        func attempt() throws {
          try table.number("BEGIN IMMEDIATE")
          try noteRecords(in: table)
          let batch = try makeBatch(table)
          isRemoval = batch.changes.allSatisfy { $0.data == nil }
          try batch.checkConditions(reading: table.read)
          try table.apply(batch.changes)
          try commit(table)
        }
        do {
          try attempt()
        } catch let error as ArchiveError where error.kind == .storage && error.isErrno(ENOSPC, EDQUOT) {
          // A checkpoint needs no space, and lets the log start again from its beginning.
          if table.connection.isInTransaction { try table.number("ROLLBACK") }
          try table.number("PRAGMA wal_checkpoint(PASSIVE)")
          guard isRemoval else { throw error }
          hasReserve.store(false, ordering: .relaxed)
          try file.setReserve(isHeld: false)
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
      let copied: Void? = try withTable { table in try Files.publish(path) { try table.number("VACUUM INTO ?1", $1) } }
      guard copied != nil else { throw ArchiveError(.storage, "nothing was ever saved at \(file.path)") }
    }

    func compact() throws {
      if try file.exists { try writing { try $0.connection.run("VACUUM; PRAGMA wal_checkpoint(TRUNCATE)") } }
    }

    func close() { _ = idle.withLock { $0.take() } }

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

    private func writing(_ body: (Table) throws -> Void) throws {
      let isDone: Void? = try withTable { table in
        try file.whileLocked { lock in
          guard !table.connection.hasMoved else {
            throw ArchiveError(
              .storage, "\(file.path) was removed, moved or replaced while it was open", remedy: "Open the store again."
            )
          }
          defer { end(table) }
          try body(table)
          DirectoryHints.touch(lock)
        }
      }
      guard isDone == nil else { return }
      try file.create()
      try writing(body)
    }

    @inline(__always)
    private func reading<Result>(_ body: (Table) throws -> Result) throws -> Result? {
      try withTable { table in
        let result = try body(table)
        try noteRecords(in: table)
        return result
      }
    }

    /// Nil if nothing was ever saved.
    @inline(__always)
    private func withTable<Result>(_ body: (Table) throws -> Result) throws -> Result? {
      let pooled = try idle.withLock { idle in
        guard idle != nil else { throw ArchiveError.closedStore }
        return idle?.popLast()
      }
      guard let table = try pooled ?? file.open() else { return nil }
      var isSound = true
      defer { if end(table), isSound { idle.withLock { if $0?.count ?? 0 < 16 { $0?.append(table) } } } }
      do {
        return try body(table)
      } catch let error as ArchiveError where error.kind == .storage || error.kind == .outcomeUnknown {
        // A connection that could not open a file for writing stays read-only.
        isSound = false
        throw error
      }
    }

    /// False if a transaction is still open, which closing the connection then ends.
    @discardableResult
    private func end(_ table: Table) -> Bool {
      !table.connection.isInTransaction || (try? table.number("ROLLBACK")) != nil
    }

    private func noteRecords(in table: Table) throws {
      if !mayHoldReservedRecords, try table.hasRecords() { hasRecords.store(true, ordering: .releasing) }
    }
  }
#endif
