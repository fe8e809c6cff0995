#if Postgres
  import ArchiveBackendKit

  /// The reads of a table, in whichever transaction `query` runs them. What has been announced goes along with the next.
  final class TableState: StoreSnapshot {
    private typealias RowsByKey = [String: [Data?]]

    private let store: PostgresStore
    /// Gives the rows of each call, which are none while the table does not exist.
    private let query: ([Call]) throws -> [Rows]
    private var announcedKeys: [String] = []
    private var announcedPages: [Call] = []
    /// The latest few keys that were read, with an empty row for one that is absent.
    private var knownRows: RowsByKey = [:]
    private var knownBytes = 0
    private var knownPages: [Call: Rows] = [:]

    private static var maxKnownKeys: Int { 512 }
    private static var maxKnownBytes: Int { 1 << 20 }

    init(of store: PostgresStore, query: @escaping ([Call]) throws -> [Rows]) {
      self.store = store
      self.query = query
    }

    private var table: Table { store.table }

    func prefetch(keys: [String], listings: [KeyScan], scans: [KeyScan]) {
      announcedKeys += keys.filter { knownRows[$0] == nil }.prefix(max(Self.maxKnownKeys - announcedKeys.count, 0))
      let pages =
        listings.map { table.firstPage(of: $0, withValues: false) }
        + scans.map { table.firstPage(of: $0, withValues: true) }
      announcedPages += pages.map(\.call).filter { knownPages[$0] == nil && !announcedPages.contains($0) }
    }

    /// Makes a round trip, with whatever has been announced.
    func fetchAnnounced() throws { _ = try fetch(keys: [], call: nil) }

    func read(_ key: String) throws -> StoredValue? { try read([key])[0] }

    func read(_ keys: [String]) throws -> [StoredValue?] {
      let known = keys.map { knownRows[$0] }
      let unknownKeys = zip(keys, known).filter { $1 == nil }.map(\.0)
      let fetched = try unknownKeys.isEmpty ? [:] : fetch(keys: unknownKeys, call: nil).byKey
      return try zip(keys, known).map { key, known in
        guard let row = known ?? fetched[key], !row.isEmpty else { return nil }
        guard let value = StoredValue(row: row) else { throw store.limits.sizeError(forKey: key) }
        return value
      }
    }

    func contains(_ key: String) throws -> Bool {
      try !(knownRows[key]?.isEmpty ?? rows(of: table.finding(key)).isEmpty)
    }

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
        try (StoredValue(row: row) ?? read(key)).map { try visit(key, $0) } ?? true
      }
    }

    func count(in scan: KeyScan) throws -> Int {
      try rows(of: table.counting(scan)).first?[0].text.flatMap { Int($0) } ?? 0
    }

    private func walk(_ scan: KeyScan, withValues: Bool, visit: (String, [Data?]) throws -> Bool) throws {
      var rest = scan
      while rest.limit > 0 {
        let page = table.firstPage(of: rest, withValues: withValues)
        let rows = try rows(of: page.call)
        for row in rows {
          guard let key = row[0].flatMap({ String(validating: $0, as: UTF8.self) }), scan.contains(key) else {
            continue
          }
          guard try visit(key, row) else { return }
          rest.limit -= 1
        }
        guard rows.count == page.size, let last = rows.last?[0] else { return }
        rest.resume(after: last, count: 0)
      }
    }

    private func rows(of call: Call) throws -> Rows {
      if let known = knownPages[call] { return known }
      return try fetch(keys: [], call: call).rows
    }

    private func fetch(keys wantedKeys: [String], call: Call?) throws -> (byKey: RowsByKey, rows: Rows) {
      let extraKeys = exchange(&announcedKeys, with: [])
      let pages = exchange(&announcedPages, with: [])
      // A state in which a key is found also has to say whether it has reserved records.
      let keys = wantedKeys + extraKeys + (store.presence.isMarked ? [] : [Table.markerKey])
      var calls = pages
      if let call, !calls.contains(call) { calls.append(call) }
      let results = try query(calls + (keys.isEmpty ? [] : [table.reading(keys)]))
      if !pages.isEmpty { knownPages = Dictionary(uniqueKeysWithValues: zip(pages, results)) }
      var byKey: RowsByKey = [:]
      for row in keys.isEmpty ? [] : results[calls.count] {
        guard let key = row[0].text else { continue }
        store.presence.note(key: key)
        byKey[key] = row
      }
      remember(extraKeys + (wantedKeys.count <= 64 ? wantedKeys : []), from: byKey)
      return (byKey, call.flatMap(calls.firstIndex).map { results[$0] } ?? [])
    }

    private func remember(_ keys: [String], from rows: RowsByKey) {
      if knownRows.count > Self.maxKnownKeys || knownBytes > Self.maxKnownBytes {
        knownRows = [:]
        knownBytes = 0
      }
      for key in keys {
        knownRows[key] = rows[key] ?? []
        knownBytes += rows[key]?[2]?.count ?? 0
      }
    }
  }
#endif
