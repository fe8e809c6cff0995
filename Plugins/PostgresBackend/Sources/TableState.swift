#if Postgres
  import ArchiveBackendKit

  /// Implements `StoreSnapshot` with SQL queries, which its owner runs in a transaction of its choice through `query`.
  ///
  /// To save round trips, it caches recent rows, and sends the reads that `prefetch` announced along with the next
  /// query.
  final class TableState: StoreSnapshot {
    /// The reads of one round trip.
    struct Query {
      var calls: [Call]
      /// The keys and ranges that the calls read, which a ``Hold`` locks first.
      var keys: [String]
      var ranges: [KeyScan]
    }

    /// A call that lists, counts or scans a range.
    private typealias RangeCall = (call: Call, range: KeyScan)
    private typealias RowsByKey = [String: [Data?]]

    private let store: PostgresStore
    /// Whether rows are worth caching. It is false for a state that serves only one call.
    private let isReused: Bool
    /// Runs a query, and returns the rows of each call. While the table does not exist, each gives no rows.
    private let query: (Query) throws -> [Rows]
    private var announcedKeys: [String] = []
    private var announcedPages: [RangeCall] = []
    /// The cached rows of recently read keys, with an empty row for a key that is absent.
    private var knownRows: RowsByKey = [:]
    private var knownBytes = 0
    private var knownPages: [Call: Rows] = [:]

    private static var maxKnownKeys: Int { 512 }
    private static var maxKnownBytes: Int { 1 << 20 }

    init(of store: PostgresStore, isReused: Bool = true, query: @escaping (Query) throws -> [Rows]) {
      self.store = store
      self.isReused = isReused
      self.query = query
    }

    private var table: Table { store.table }

    func prefetch(keys: [String], listings: [KeyScan], scans: [KeyScan]) {
      announcedKeys += keys.filter { knownRows[$0] == nil }.prefix(max(Self.maxKnownKeys - announcedKeys.count, 0))
      for (scan, withValues) in listings.map({ ($0, false) }) + scans.map({ ($0, true) }) {
        let call = table.firstPage(of: scan, withValues: withValues).call
        if knownPages[call] == nil, !announcedPages.contains(where: { $0.call == call }) {
          announcedPages.append((call, scan))
        }
      }
    }

    /// Reads up to 512 of `keys` at once, in one round trip, and caches those that are absent or have at most 64 KiB.
    func prefetchNow(_ keys: [String]) throws {
      let keys = Array(keys.prefix(Self.maxKnownKeys)) + markerKeys
      let call = table.reading(keys, upTo: 1 << 16)
      let rows = rowsByKey(try query(Query(calls: [call], keys: [], ranges: []))[0])
      remember(keys.filter { rows[$0].map { $0[2] != nil } ?? true }, from: rows)
    }

    func read(_ key: String) throws -> StoredValue? { try read([key])[0] }

    func read(_ keys: [String]) throws -> [StoredValue?] {
      let known = keys.map { knownRows[$0] }
      let unknownKeys = zip(keys, known).filter { $1 == nil }.map(\.0)
      let fetched = try unknownKeys.isEmpty ? [:] : fetch(keys: unknownKeys, and: nil).byKey
      return try zip(keys, known).map { key, known in
        guard let row = known ?? fetched[key], !row.isEmpty else { return nil }
        guard let value = StoredValue(row: row) else { throw store.limits.sizeError(forKey: key) }
        return value
      }
    }

    func contains(_ key: String) throws -> Bool {
      if let known = knownRows[key] { return !known.isEmpty }
      return try !rows(of: table.finding(key), in: KeyScan(prefix: key)).isEmpty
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
      try rows(of: table.counting(scan), in: scan).first?[0].text.flatMap { Int($0) } ?? 0
    }

    private func walk(_ scan: KeyScan, withValues: Bool, visit: (String, [Data?]) throws -> Bool) throws {
      var rest = scan
      while rest.limit > 0 {
        let page = table.firstPage(of: rest, withValues: withValues)
        let rows = try rows(of: page.call, in: rest)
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

    private func rows(of call: Call, in range: KeyScan) throws -> Rows {
      try knownPages[call] ?? fetch(keys: [], and: (call, range)).rows
    }

    /// The layout marker's key, until the marker has been seen. Each query reads it too, since the store must know
    /// whether any state that it has read had reserved records.
    private var markerKeys: [String] { store.presence.isMarked ? [] : [Table.markerKey] }

    private func fetch(keys wantedKeys: [String], and wanted: RangeCall?) throws -> (byKey: RowsByKey, rows: Rows) {
      let extraKeys = exchange(&announcedKeys, with: [])
      let extraPages = exchange(&announcedPages, with: []).filter { $0.call != wanted?.call }
      let keys = wantedKeys + extraKeys + markerKeys
      let pages = extraPages + (wanted.map { [$0] } ?? [])
      let calls = pages.map(\.call) + (keys.isEmpty ? [] : [table.reading(keys)])
      let results = try query(Query(calls: calls, keys: keys, ranges: pages.map(\.range)))
      if !extraPages.isEmpty { knownPages = Dictionary(uniqueKeysWithValues: zip(extraPages.map(\.call), results)) }
      let byKey = keys.isEmpty ? [:] : rowsByKey(results[pages.count])
      if isReused { remember(extraKeys + (wantedKeys.count <= 64 ? wantedKeys : []), from: byKey) }
      return (byKey, wanted == nil ? [] : results[extraPages.count])
    }

    private func rowsByKey(_ rows: Rows) -> RowsByKey {
      var byKey = RowsByKey(minimumCapacity: rows.count)
      for row in rows {
        guard let key = row[0].text else { continue }
        store.presence.note(key: key)
        byKey[key] = row
      }
      return byKey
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
