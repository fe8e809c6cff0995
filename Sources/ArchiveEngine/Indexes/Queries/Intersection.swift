/// Finds the keys that are in all of a query's selections, in the query's order and without loading values.
///
/// It walks the first selection, and looks each key up in the others. If that takes long and another selection turns
/// out to have fewer than `maxSortedKeys` entries, it sorts that selection's keys instead. So a short selection keeps
/// the query cheap, wherever the app wrote it. If all are long, the cost follows the first.
struct Intersection {
  private let query: Query
  private let source: any EntrySource
  /// The walk over the first selection. Nil once a short selection has supplied all remaining matches.
  private var cursor: EntryCursor?
  private var lastEntry: IndexEntry?
  private var walkedCount = 0
  /// The number of entries to walk before trying the other selections. Another selection is used if it has fewer than
  /// twice this many entries. The number doubles with each try.
  private var patience = 160

  /// The most keys that are sorted in memory.
  private static var maxSortedKeys: Int { 10_240 }

  init(of query: Query, in source: any EntrySource) {
    self.query = query
    self.source = source
    cursor = source.cursor(overSelectionAt: 0)
  }

  /// Returns the matches among about `count` more entries, or nil at the end.
  mutating func next(among count: Int) throws -> [QueryMatch]? {
    if cursor != nil, let keys = try keysOfShortSelection() {
      cursor = nil
      return try sortedMatches(among: keys)
    }
    guard var entries = try cursor?.next(atMost: count) else { return nil }
    lastEntry = entries.last ?? lastEntry
    walkedCount += entries.count
    source.removeLacking(from: &entries)
    return try source.matches(among: entries)
  }

  private mutating func keysOfShortSelection() throws -> Set<String>? {
    guard walkedCount >= patience, 2 * patience <= Self.maxSortedKeys else { return nil }
    patience *= 2
    for position in query.selections.indices.dropFirst() {
      if let keys = try keys(ofSelectionAt: position, ifFewerThan: patience) { return keys }
    }
    return nil
  }

  private func keys(ofSelectionAt position: Int, ifFewerThan most: Int) throws -> Set<String>? {
    let other = source.cursor(overSelectionAt: position)
    var entries: [IndexEntry] = []
    while let more = try other.next(atMost: most - entries.count) {
      entries += more
      if entries.count >= most { return nil }
    }
    source.removeLacking(from: &entries)
    return Set(entries.map(\.key))
  }

  private func sortedMatches(among keys: Set<String>) throws -> [QueryMatch] {
    let order = query.order
    let sortedKeys = keys.sorted()
    var matches: [QueryMatch] = []
    for start in stride(from: 0, to: sortedKeys.count, by: 1000) {
      for case let match? in try source.matches(forKeys: Array(sortedKeys[start...].prefix(1000))) {
        if lastEntry.map({ order.precedes($0, match.entry) }) != false { matches.append(match) }
      }
    }
    return matches.sorted { order.precedes($0.entry, $1.entry) }
  }
}
