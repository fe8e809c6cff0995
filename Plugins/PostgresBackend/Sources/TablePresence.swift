#if Postgres
  import ArchiveBackendKit
  import Synchronization

  /// Tells a table that is yet to be created from one that has gone, or that the role cannot see.
  final class TablePresence: Sendable {
    private let table: Table
    /// Set if the table must exist.
    private let missingTable: ArchiveError?
    private let wasSeen = Atomic(false)

    init(_ table: Table, settings: StoreSettings) {
      (self.table, missingTable) = (
        table, settings.mustExist ? settings.missingStore("the table \(table.quotedName)") : nil
      )
    }

    /// Nil if there is no table, and none is to be created.
    func run(_ calls: [Call], on connection: Connection, creating: Bool) throws -> [Rows]? {
      // Taking locks alone would not show that the table is missing.
      let probe = wasSeen.load(ordering: .relaxed) ? [] : [table.findMarker]
      do {
        let results = try connection.run(calls + probe).dropLast(probe.count)
        if !probe.isEmpty { wasSeen.store(true, ordering: .relaxed) }
        return Array(results)
      } catch let failure as ServerFailure where failure.state == "42P01" {
        try connection.run(script: "ROLLBACK")
        guard try connection.run([table.findForbidden])[0].isEmpty else {
          throw ArchiveError(
            .storage, "the table \(table.quotedName) is in a schema that this role may not use",
            remedy: "Grant the role USAGE on that schema.", nativeCode: "42501")
        }
        if let missingTable { throw missingTable }
        guard !probe.isEmpty else {
          throw ArchiveError(
            .storage, "the table \(table.quotedName) was dropped or renamed while it was open",
            remedy: "Restore it, or open the store again.", nativeCode: failure.state)
        }
        guard creating else { return nil }
        try create(on: connection)
        wasSeen.store(true, ordering: .relaxed)
        return try connection.run(calls)
      }
    }

    /// Throws if the table's comment announces a later layout.
    func hasMarkedComment(on connection: Connection) throws -> Bool {
      guard let row = try connection.run([table.findComment])[0].first else {
        return try missingTable.map { throw $0 } ?? false
      }
      wasSeen.store(true, ordering: .relaxed)
      let start = "ArchiveKit format "
      let mark = row[0].flatMap { $0.starts(with: start.utf8.dropLast()) ? $0.dropFirst(start.utf8.count) : nil }
      return try LayoutMarker.hasReservedRecords(mark, at: "the table \(table.quotedName)")
    }

    private func create(on connection: Connection) throws {
      do {
        try connection.run(script: table.creation)
      } catch let failure as ServerFailure where ["42P07", "42710", "23505"].contains(failure.state) {
        // Someone who does not take our lock has just created it.
      }
    }
  }
#endif
