/// Walks the matches of a query in short steps and bounded memory, while the store changes. Each step may use another state.
///
/// It lists a page of keys from the indexes. Then it loads a few at a time, and checks again that they match.
package struct QueryCursor: Sendable {
  /// What one step has loaded.
  package struct Step {
    package let matches: [QueryMatch]
    /// The bytes of each match.
    package let data: [Data?]
    /// How many of the listed keys it covers. Nil if an index has proved stale, so that they have to be listed again.
    fileprivate let keyCount: Int?
    fileprivate let pace: ReadPace
  }

  /// What a record has to match when it is loaded.
  private var query: Query
  /// How many more matches the limit allows.
  private var wanted: Int
  private var page: [IndexEntry] = []
  /// The last entry of the page before.
  private var pageStart: IndexEntry?
  /// Where the index ended when the walk began. Records that keep arriving must not keep it going.
  private var lastEntry: IndexEntry?
  private var passedCount = 0
  private var hasMorePages = true
  private var pace = ReadPace(startingAt: 16)
  private var needsKeyOrder: Bool
  private var mayHaveMovedRecords = false
  /// The keys that were visited, and then moved to a place that the walk has yet to reach.
  private var movedAhead = Set<String>()

  /// With `inKeyOrder`, it gives up the query's order, and so meets each record once however any writer moves it.
  package init(_ query: Query, inKeyOrder: Bool = false) {
    self.query = query
    wanted = query.limit
    needsKeyOrder = inKeyOrder
  }

  package var isAtEnd: Bool { wanted == 0 || passedCount == page.count && !hasMorePages }

  package var needsListing: Bool { passedCount == page.count && !isAtEnd }

  /// Lists the next page of keys.
  package mutating func list(with reader: QueryReader) throws {
    if needsKeyOrder { query = try reader.withoutLimit(query).inKeyOrder }
    needsKeyOrder = false
    pageStart = page.last ?? pageStart
    var listing = query
    listing.filters = []
    listing.limit = query.filters.isEmpty && movedAhead.isEmpty ? min(wanted, Cursor.pageSize) : Cursor.pageSize
    listing.order = query.order.page(after: pageStart ?? query.order.start, through: query.order.end ?? lastEntry)
    if mayHaveMovedRecords, !query.order.isOneValue { try noteRecordsMoved(into: listing, with: reader) }
    mayHaveMovedRecords = false

    page = try reader.listMatches(of: listing).map(\.entry)
    passedCount = 0
    hasMorePages = page.count == listing.limit
    if page.count == Cursor.pageSize, listing.order.end == nil { lastEntry = try findLastEntry(with: reader) }
  }

  /// Loads the next few listed records, and does not pass them.
  package func read(with reader: QueryReader) throws -> Step {
    let entries = Array(page[passedCount...].prefix(min(pace.count, query.filters.isEmpty ? wanted : .max)))
    let items = try (reader.transaction ?? reader.state).readEach(entries.map(\.key))
    var pace = pace
    pace.follow(items)
    let evaluations = try reader.evaluate(items, for: query)
    do {
      try reader.checkClosures(of: query, gave: evaluations, for: items, listedAs: { entries[$0] }) {
        try reader.ownIndexes(of: query, repeatsTrials: false) ?? []
      }
    } catch is UnreliableIndex {
      return Step(matches: [], data: [], keyCount: nil, pace: pace)
    }
    let accepted = items.indices.filter { evaluations[$0]?.isAccepted == true && !movedAhead.contains(items[$0].key) }
    let positions = accepted.prefix(wanted)
    return Step(
      matches: positions.compactMap { evaluations[$0]?.match }, data: positions.map { items[$0].soundValue?.data },
      keyCount: entries.count, pace: pace)
  }

  /// Passes all that a step covers.
  package mutating func advance(past step: Step) {
    pace = step.pace
    wanted -= step.matches.count
    guard let keyCount = step.keyCount else {
      page.removeLast(page.count - passedCount)
      hasMorePages = true
      return
    }
    passedCount += keyCount
  }

  /// Passes only the first few matches of a step, since the store has changed and the rest have to be read again.
  package mutating func advance(pastFirst count: Int, of step: Step) {
    mayHaveMovedRecords = true
    // A walk that writes once is likely to go on writing, which would waste what is read ahead.
    pace.shorten()
    guard count > 0, let position = page[passedCount...].firstIndex(where: { $0.key == step.matches[count - 1].key })
    else { return }
    passedCount = position + 1
    wanted -= count
  }

  private mutating func noteRecordsMoved(into rest: Query, with reader: QueryReader) throws {
    var visited = page.map(\.key)[...]
    var pace = ReadPace(startingAt: 16)
    while !visited.isEmpty {
      let items = try (reader.transaction ?? reader.state).readEach(Array(visited.prefix(pace.count)))
      visited.removeFirst(items.count)
      pace.follow(items)
      movedAhead.formUnion(try rest.evaluate(items) { _ in }.compactMap { $0?.match?.key })
    }
  }

  private func findLastEntry(with reader: QueryReader) throws -> IndexEntry? {
    var backwards = Query(prefix: query.prefix, decoder: query.decoder, selection: query.order.reversed)
    backwards.limit = 1
    return try reader.listMatches(of: backwards).first?.entry
  }
}
