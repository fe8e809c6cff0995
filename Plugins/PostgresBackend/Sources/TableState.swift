#if Postgres
  import ArchiveBackendKit

  /// The reads of a table, in whichever transaction `query` runs them.
  struct TableState: StoreSnapshot {
    let store: PostgresStore
    /// Gives the rows of each call, which are none while the table does not exist.
    let query: ([Call]) throws -> [Rows]

    private var table: Table { store.table }

    func read(_ key: String) throws -> StoredValue? {
      guard let row = try query([(table.read, [Data(key.utf8)])])[0].first else { return nil }
      if row[1].isTrue { store.noteMarker() }
      return try stored(row[0], forKey: key)
    }

    func read(_ keys: [String]) throws -> [StoredValue?] {
      guard !keys.isEmpty else { return [] }
      let names = keys.map { Data($0.utf8) }
      let rows = try query([(table.readMany, [Data(array: names + [Table.markerKey])])])[0]
      let values = Dictionary(rows.lazy.map { ($0[0], $0[1]) }) { first, _ in first }
      if values[Table.markerKey] != nil { store.noteMarker() }
      return try zip(keys, names).map { key, name in try values[name].map { try stored($0, forKey: key) } }
    }

    func contains(_ key: String) throws -> Bool { try !rows(of: (table.contains, [Data(key.utf8)])).isEmpty }

    func keys(in scan: KeyScan) throws -> [String] {
      var keys: [String] = []
      try walk(scan, withValues: false) { key, _ in
        keys.append(key)
        return true
      }
      return keys
    }

    func scan(_ scan: KeyScan, visit: (String, StoredValue) throws -> Bool) throws {
      try walk(scan, withValues: true) { key, row in
        try (row[1].map { StoredValue($0) } ?? read(key)).map { try visit(key, $0) } ?? true
      }
    }

    func count(in scan: KeyScan) throws -> Int {
      let digits = try rows(of: (table.count, [Data(scan.lowerBound), Data(scan.upperBound)])).first?[0]
      return digits.flatMap { Int(String(decoding: $0, as: UTF8.self)) } ?? 0
    }

    /// Short pages keep each statement within its time, and the values in bounded memory.
    private func walk(_ scan: KeyScan, withValues: Bool, visit: (String, [Data?]) throws -> Bool) throws {
      var rest = scan
      while rest.limit > 0 {
        let wanted = min(rest.limit, withValues ? 1000 : 50_000)
        let rows = try rows(of: table.page(of: rest, limit: wanted, withValues: withValues))
        for row in rows {
          guard let key = row[0].flatMap({ String(validating: $0, as: UTF8.self) }), scan.contains(key) else {
            continue
          }
          guard try visit(key, row) else { return }
          rest.limit -= 1
        }
        guard rows.count == wanted, let last = rows.last?[0] else { return }
        rest.resume(after: last, count: 0)
      }
    }

    private func rows(of call: Call) throws -> Rows {
      guard !store.mayHoldReservedRecords else { return try query([call])[0] }
      let results = try query([call, table.findMarker])
      if !results[1].isEmpty { store.noteMarker() }
      return results[0]
    }

    private func stored(_ value: Data?, forKey key: String) throws -> StoredValue {
      if let value { return StoredValue(value) }
      throw store.limits.sizeError(forKey: key)
    }
  }

  extension Data? {
    var isTrue: Bool { self?.first == 1 }
  }
#endif
