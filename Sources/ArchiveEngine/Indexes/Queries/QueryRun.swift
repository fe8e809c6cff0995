import StoreSupport

/// One run of a query on one state.
///
/// It merges matches from three places: the stored index entries, the values that the indexes do not cover, and a
/// transaction's own changes.
final class QueryRun {
  typealias Visit = ([QueryMatch]) throws -> Void

  let query: Query
  let reader: QueryReader
  /// The stored entries. Nil if no stored index can answer, so that all values have to be decoded.
  let stored: StoredEntries?
  let loadsValues: Bool

  private static var maxStep: Int { 1000 }

  init(query: Query, reader: QueryReader, stored: StoredEntries?, loadsValues: Bool) {
    self.query = query
    self.reader = reader
    self.stored = stored
    self.loadsValues = loadsValues
  }

  /// Returns the first matches up to the limit, in order.
  func matches() throws -> [QueryMatch] {
    var matches: [QueryMatch] = []
    try visitStoredMatches { if matches.isEmpty { matches = $0 } else { matches += $0 } }
    var isInOrder = true
    try visitOtherMatches { more in
      matches += more
      isInOrder = isInOrder && more.isEmpty
      if matches.count / 2 > max(query.limit, Self.maxStep) { matches = firstPage(of: matches) }
    }
    return isInOrder ? matches : firstPage(of: matches)
  }

  /// Visits the matches from the stored entries, in order and up to the limit.
  func visitStoredMatches(_ visit: Visit) throws {
    if let stored { try visitMatches(in: stored, visit) }
  }

  /// Visits the matches among unindexed values and the transaction's changes, in no order. They can exceed the limit.
  func visitOtherMatches(_ visit: Visit) throws {
    if let unreached = stored == nil ? KeyScan(prefix: query.prefix) : stored?.unreached {
      try examineValues(in: unreached, visit)
    }
    if let stored { try examineWaitingValues(of: stored, visit) }
    if let own = try reader.uncommittedEntries(for: query) { try visitMatches(in: own, visit) }
  }

  private func examineValues(in unreached: KeyScan, _ visit: Visit) throws {
    // If the matches are in key order, the scan can begin at the page's start and stop when the page is full.
    let isInKeyOrder = query.order.isOneValue
    let start = isInKeyOrder ? query.order.start?.key : nil
    var scan = KeyScan(prefix: query.prefix, after: start, descending: isInKeyOrder && query.order.isDescending)
    if scan.lowerBound.lexicographicallyPrecedes(unreached.lowerBound) { scan.lowerBound = unreached.lowerBound }
    var wanted = isInKeyOrder ? query.limit : .max
    var cursor = Cursor(scan)
    while wanted > 0, !scan.isEmpty, let items = try cursor.nextScanned(in: reader.state) {
      let matches = matches(among: try evaluateUnchanged(items))
      wanted -= matches.count
      try visit(matches)
    }
  }

  private func examineWaitingValues(of stored: StoredEntries, _ visit: Visit) throws {
    try reader.state.readInSteps(stored.waitingKeys.sorted()) { items in
      let evaluations = try evaluateUnchanged(items)
      try visit(matches(among: evaluations))
      guard !evaluations.isEmpty else { return }
      // This program may be able to decode values that an earlier one could not, so queue a build.
      for (selection, index) in zip(query.selections, stored.indexes) where index?.hasUndecodable == true {
        try selection.source.map(reader.catchUp.noteLag)
      }
    }
  }

  /// Evaluates the items, except those that the transaction has changed and those that cannot be decoded.
  private func evaluateUnchanged(_ items: [Cursor.Item]) throws -> [QueryEvaluation] {
    try StoreCall.checkCancellation()
    let unchanged = items.filter { reader.transaction?.isChanged($0.key) != true }
    return try reader.evaluate(unchanged, for: query).compactMap(\.self)
  }

  private func matches(among evaluations: [QueryEvaluation]) -> [QueryMatch] {
    evaluations.compactMap { loadsValues ? $0.acceptedMatch : $0.acceptedMatch?.withoutValue }
  }

  private func visitMatches(in source: any EntrySource, _ visit: Visit) throws {
    var intersection = Intersection(of: query, in: source)
    var wanted = query.limit
    // The scan includes the entry after which the page starts, so ask for one more.
    var stepSize = min(wanted, Self.maxStep) + (query.order.start == nil ? 0 : 1)
    var walkedCount = 0
    // Without filters every value read is returned, and takes its memory anyway. So read them in large groups.
    var pace = ReadPace(startingAt: query.filters.isEmpty ? Self.maxStep : 16)
    while wanted > 0, let found = try intersection.next(among: stepSize) {
      var candidates = found[...]
      while wanted > 0, !candidates.isEmpty {
        let group = Array(candidates.prefix(min(wanted, pace.count)))
        candidates = candidates.dropFirst(group.count)
        let matches = try confirm(group, in: source, pace: &pace)
        wanted -= matches.count
        try visit(matches)
      }
      try StoreCall.checkCancellation()
      walkedCount += stepSize
      stepSize = nextStepSize(after: walkedCount, wanting: wanted)
    }
  }

  /// Estimates how many more entries will fill the page if matches keep coming at the same rate, and adds an eighth.
  private func nextStepSize(after walkedCount: Int, wanting wanted: Int) -> Int {
    let foundCount = query.limit - wanted
    let estimate = foundCount == 0 ? walkedCount : min(wanted, Self.maxStep) * walkedCount / foundCount
    return min(estimate + estimate / 8 + 1, Self.maxStep)
  }

  /// Returns the candidates that have not expired and pass the filters. It loads their values only if the run or a
  /// filter needs them.
  private func confirm(
    _ candidates: [QueryMatch], in source: any EntrySource, pace: inout ReadPace
  ) throws -> [QueryMatch] {
    guard loadsValues || !query.filters.isEmpty else { return try source.visible(among: candidates) }
    let items = try source.state.readEach(Array(count: candidates.count) { candidates[$0].key })
    pace.follow(items)
    let evaluations = try reader.evaluate(items, for: query)
    try ClosureCheck(of: evaluations, for: items) { candidates[$0].entry }.run(on: query, with: reader) {
      source.indexes
    }
    var matches: [QueryMatch] = []
    matches.reserveCapacity(candidates.count)
    for position in candidates.indices {
      guard let match = evaluations[position]?.acceptedMatch, match.entry.value == candidates[position].entry.value
      else { continue }
      matches.append(loadsValues ? match : match.withoutValue)
    }
    return matches
  }

  private func firstPage(of matches: [QueryMatch]) -> [QueryMatch] {
    let order = query.order
    return Array(matches.sorted { order.precedes($0.entry, $1.entry) }.prefix(query.limit))
  }
}

extension QueryMatch {
  var withoutValue: QueryMatch { QueryMatch(entry: entry, groups: groups) }
}
