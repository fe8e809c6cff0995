/// Walks the matches of a query in short steps and bounded memory, while the store changes. Each step may read another
/// state.
///
/// It lists a page of keys from the indexes. Then it loads a few values at a time, and checks that they still match.
package struct QueryCursor: Sendable {
  /// The result of one `read(with:)`, which loads the values of the next few listed keys.
  package struct Step {
    fileprivate enum Outcome {
      case checked(keyCount: Int)
      /// An index has proved stale, so the keys have to be listed again.
      case wronglyListed
    }

    package let matches: [QueryMatch]
    /// The stored bytes of each match.
    package let data: [Data?]
    fileprivate let outcome: Outcome
    fileprivate let pace: ReadPace
  }

  /// The query that each value must still match when it is loaded.
  private let query: Query
  /// How many more matches the limit allows.
  private var wanted: Int
  /// The part of the query's order that has not been listed yet, or nil if everything has.
  private var unlisted: Selection?
  private var listed: ArraySlice<IndexEntry> = []
  private var lastPassed: IndexEntry?
  private var pace = ReadPace(startingAt: 16)

  package init(_ query: Query) {
    self.query = query
    wanted = query.limit
    unlisted = query.order
  }

  /// Creates a cursor that walks in key order, and so visits each key once even if writers change its index values.
  package init(inKeyOrder query: Query, with reader: QueryReader) throws {
    self.init(try reader.withoutLimit(query).inKeyOrder)
    wanted = query.limit
  }

  package var isAtEnd: Bool { wanted == 0 || listed.isEmpty && unlisted == nil }

  package var needsListing: Bool { listed.isEmpty && !isAtEnd }

  /// Lists the next page of keys.
  package mutating func list(with reader: QueryReader, skipping skipped: Set<String> = []) throws {
    guard var listing = unlistedQuery else { return }
    // In a transaction, list everything at once, so that its own changes cannot move a key out of the walk.
    let pageSize = reader.transaction == nil ? Cursor.pageSize : .max
    listing.limit = query.filters.isEmpty ? min(wanted, pageSize) : pageSize
    let page = try reader.listMatches(of: listing).map(\.entry)
    listed = page.filter { !skipped.contains($0.key) }[...]
    unlisted = nil
    guard page.count == listing.limit else { return }
    // Fix the walk's end at the index's current last entry, so that new entries cannot keep the walk going for ever.
    let end = try listing.order.end ?? (page.count == pageSize ? lastEntry(with: reader) : nil)
    unlisted = query.order.page(after: page.last, through: end)
  }

  /// Loads the values of the next few listed keys, without advancing the cursor.
  package func read(with reader: QueryReader) throws -> Step {
    let entries = Array(listed.prefix(pace.count))
    let items = try reader.currentState.readEach(entries.map(\.key))
    var pace = pace
    pace.follow(items)
    let evaluations = try reader.evaluate(items, for: query)
    do {
      try ClosureCheck(of: evaluations, for: items) { entries[$0] }.run(on: query, with: reader) {
        try reader.ownIndexes(of: query, repeatsTrials: false) ?? []
      }
    } catch is UnreliableIndex {
      return Step(matches: [], data: [], outcome: .wronglyListed, pace: pace)
    }
    let accepted = items.indices.filter { evaluations[$0]?.acceptedMatch != nil }.prefix(wanted)
    return Step(
      matches: accepted.compactMap { evaluations[$0]?.match }, data: accepted.map { items[$0].soundValue?.data },
      outcome: .checked(keyCount: entries.count), pace: pace)
  }

  /// Advances past all keys that `step` has read. If the step found an index stale, those keys are listed again
  /// instead.
  package mutating func advance(past step: Step) {
    pace = step.pace
    switch step.outcome {
    case .checked(let keyCount): pass(keyCount: keyCount, matchCount: step.matches.count)
    case .wronglyListed:
      listed = []
      unlisted = query.order.page(after: lastPassed ?? query.order.start, through: unlisted?.end ?? query.order.end)
    }
  }

  /// Advances past only the first `count` matches of `step`. Use this when the store has changed, so that the rest have
  /// to be read again.
  package mutating func advance(pastFirst count: Int, of step: Step) {
    // A walk that has written once is likely to write again, which would waste any values read ahead.
    pace.shorten()
    guard let last = step.matches.prefix(count).last else { return }
    pass(keyCount: listed.prefix { $0.key != last.key }.count + 1, matchCount: count)
  }

  /// Halves the next step.
  package mutating func slowDown() { pace.halve() }

  /// Returns those of `keys` that lie in the part of the walk that is not listed yet. This decodes their values.
  package func keysAhead(among keys: [String], with reader: QueryReader) throws -> [String] {
    guard let rest = unlistedQuery, !query.order.isOneValue else { return [] }
    var found: [String] = []
    try reader.currentState.readInSteps(keys) { items in
      found += try rest.evaluate(items) { _ in }.compactMap { $0?.match?.key }
    }
    return found
  }

  private var unlistedQuery: Query? {
    guard let unlisted else { return nil }
    var rest = query
    rest.order = unlisted
    rest.filters = []
    return rest
  }

  private mutating func pass(keyCount: Int, matchCount: Int) {
    lastPassed = listed.prefix(keyCount).last ?? lastPassed
    listed = listed.dropFirst(keyCount)
    wanted -= matchCount
  }

  private func lastEntry(with reader: QueryReader) throws -> IndexEntry? {
    var backwards = Query(prefix: query.prefix, decoder: query.decoder, selection: query.order.reversed)
    backwards.limit = 1
    return try reader.listMatches(of: backwards).first?.entry
  }
}
