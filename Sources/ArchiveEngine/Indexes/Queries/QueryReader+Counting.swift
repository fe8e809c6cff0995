import StoreSupport

extension QueryReader {
  package func count(of query: Query) throws -> Int {
    if query.isWholeCollection { return try currentState.count(in: KeyScan(prefix: query.prefix)) }
    return try run(query.inAnyOrder, loadsValues: false) { run in
      var count = 0
      if run.query.order.hasOneEntryPerRecord, let tally = try IndexTally(of: run) {
        count = try tally.total()
      } else {
        try run.visitStoredMatches { count += $0.count }
      }
      try run.visitOtherMatches { count += $0.count }
      return min(count, query.limit)
    }
  }

  /// Counts the query's matches for each value of the index `source`.
  package func counts(of query: Query, by source: IndexSource) throws -> [IndexKey: Int] {
    guard query.limit > 0 else { return [:] }
    let groups = Selection(source)
    var grouped = try withoutLimit(query)
    grouped.selections.append(groups)
    grouped.isGrouped = true
    return try run(grouped.inAnyOrder, loadsValues: false) { run in
      let tallied = try IndexTally(of: run)?.countsByValue()
      var counts = tallied ?? [:]
      func add(_ matches: [QueryMatch]) {
        for match in matches {
          for value in match.groups where groups.contains(value) { counts[value, default: 0] += 1 }
        }
      }
      if tallied == nil { try run.visitStoredMatches(add) }
      try run.visitOtherMatches(add)
      return counts
    }
  }

  /// Returns an equivalent query that ends at its last match in place of having a limit, so that it can be walked in
  /// any order.
  ///
  /// With a limit of zero there is no last match, and the result is unbounded. The caller has to handle that case.
  func withoutLimit(_ query: Query) throws -> Query {
    guard query.limit < .max else { return query }
    var unlimited = query
    unlimited.limit = .max
    var page = query
    var wanted = query.limit
    while wanted > 0 {
      page.limit = min(wanted, Cursor.pageSize)
      let matches = try listMatches(of: page)
      guard let last = matches.last?.entry else { break }
      unlimited.order = query.order.page(after: query.order.start, through: last)
      page.order = query.order.page(after: last, through: nil)
      wanted = matches.count < page.limit ? 0 : wanted - matches.count
    }
    return unlimited
  }
}

extension Selection {
  /// Whether counting the index's reserved records gives the number of matches. It does not for a unique index, where a
  /// shared value has an extra record, or for a long bound, whose scan includes neighbouring values.
  fileprivate var hasOneEntryPerRecord: Bool {
    !mayListRecordTwice && source?.definition.isUnique == false
      && ranges.allSatisfy { $0.isOneValue || !$0.lower.isLong && !$0.upper.isLong }
  }
}

/// Counts one selection's stored entries with the backend's own `count`, which is much quicker than listing them.
private struct IndexTally {
  private let selection: Selection
  private let layout: IndexEntries
  private let state: any StoreSnapshot
  /// The selected index values of each key whose entries must not be counted. Such a key has expired, or the
  /// transaction has changed it.
  private let excluded: [[IndexKey]]

  /// Fails unless the query's matches are exactly the entries in some ranges of one fully built index.
  init?(of run: QueryRun) throws {
    let query = run.query
    guard query.selections.count == 1, query.filters.isEmpty, query.limit == .max, !query.order.isPage,
      let stored = run.stored, stored.unreached == nil, let index = stored.indexes[0],
      let hiddenKeys = try run.reader.hiddenKeys(inCollection: query.prefix)
    else { return nil }
    let changedKeys = try run.reader.uncommittedEntries(for: query)?.entries[0].valuesByKey.keys
    let excludedKeys = changedKeys.map(hiddenKeys.union) ?? hiddenKeys
    let summaries = try Summary.stored(for: excludedKeys.sorted(), in: stored.state)
    guard summaries.allSatisfy({ $0 != nil }) else { return nil }
    selection = query.order
    layout = IndexEntries(of: index)
    state = stored.state
    excluded = summaries.map { $0?[indexID: index.id]?.filter(query.order.contains) ?? [] }
  }

  func total() throws -> Int {
    let entryCount = try selection.ranges.reduce(0) { try $0 + state.count(in: layout.scan(of: $1)) }
    return max(entryCount - excluded.count { !$0.isEmpty }, 0)
  }

  /// Counts the entries of each value. Each step lists a few entries, has the backend count the remaining entries of
  /// the last value listed, and then skips past that value.
  func countsByValue() throws -> [IndexKey: Int] {
    var counts: [IndexKey: Int] = [:]
    var cursor = Cursor(layout.scan(of: .all))
    var stepSize = 8
    while let records = try cursor.nextScanned(in: state, atMost: stepSize), let lastName = records.last?.key {
      try StoreCall.checkCancellation()
      let entries = try layout.soundEntries(in: records)
      for entry in entries { counts[entry.value, default: 0] += 1 }
      guard let last = entries.last else { continue }
      var rest = layout.ordinaryRecords(of: last.value)
      rest.resume(after: lastName.utf8, count: 0)
      let restCount = try rest.isEmpty ? 0 : state.count(in: rest)
      counts[last.value, default: 0] += restCount
      // The names of a value's entries have a space after the encoded value, and "!" is the next character, so this
      // skips all those entries.
      cursor.advance(past: layout.uniqueName(of: last.value) + "!")
      // Where values have few entries each, listing takes fewer calls than counting.
      stepSize = restCount < 64 ? min(stepSize * 2, 1000) : max(stepSize / 2, 1)
    }
    for value in excluded.joined() { counts[value]? -= 1 }
    return counts.filter { $0.value > 0 }
  }
}
