#if Postgres
  import ArchiveBackendKit

  /// The reads of a table, in whichever transaction `query` runs them. What has been announced goes along with the next.
  final class TableState: StoreSnapshot {
    /// What is asked in one round trip.
    struct Query {
      var calls: [Call]
      /// What the calls read.
      var keys: [String]
      var ranges: [KeyScan]
    }

    /// A call that lists, counts or scans a range.
    private typealias RangeCall = (call: Call, range: KeyScan)
    private typealias RowsByKey = [String: [Data?]]

    private let store: PostgresStore
    /// False for one that serves a single call.
    private let isReused: Bool
    /// Gives the rows of each call, which are none while the table does not exist.
    private let query: (Query) throws -> [Rows]
    private var announcedKeys: [String] = []
    private var announcedPages: [RangeCall] = []
    /// The latest few keys that were read, with an empty row for one that is absent.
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

    /// Makes a round trip, which reads those of some keys whose values are small.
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

    /// A state in which a key is found also has to say whether it has reserved records.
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
