/// Where the entries of a query's indexes are kept: in the store, or with a transaction.
protocol EntrySource {
  /// The state that has the values which the entries stand for.
  var state: any StoreSnapshot { get }

  /// The stored index of each selection, or nil for the order of the keys. A transaction has none.
  var indexes: [StoredIndex?] { get }

  /// Walks the query's selection at a position.
  func cursor(overSelectionAt position: Int) -> EntryCursor

  /// Leaves out the keys that one of the indexes lacks. The answer gets those from their values.
  func removeLacking(from entries: inout [IndexEntry])

  /// The match that the entries give for each of some keys, or nil. Values that have expired are among them.
  func matches(forKeys keys: [String]) throws -> [QueryMatch?]

  /// The matches among some entries of the query's first selection.
  func matches(among entries: [IndexEntry]) throws -> [QueryMatch]

  /// Leaves out the matches whose values are hidden, and loads none.
  func visible(among matches: [QueryMatch]) throws -> [QueryMatch]
}

extension EntrySource {
  func matches(among entries: [IndexEntry]) throws -> [QueryMatch] { try matchesByKey(among: entries) }

  func matchesByKey(among entries: [IndexEntry]) throws -> [QueryMatch] {
    let matches = try matches(forKeys: entries.map(\.key))
    // A record with several values counts only at the first of its entries.
    return entries.indices.compactMap { matches[$0]?.entry == entries[$0] ? matches[$0] : nil }
  }
}
