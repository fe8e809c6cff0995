/// A source of index entries for a query: the store's own (`StoredEntries`), or those of a transaction's uncommitted
/// changes (`TransactionEntries`).
protocol EntrySource {
  /// The state from which to load the values that the entries refer to.
  var state: any StoreSnapshot { get }

  /// The stored index of each selection, or nil for one in key order. A transaction's entries have no stored indexes.
  var indexes: [StoredIndex?] { get }

  /// Returns a cursor over the entries of the query's selection at `position`.
  func cursor(overSelectionAt position: Int) -> EntryCursor

  /// Removes the entries of keys that one of the indexes does not cover. The query decodes those keys' values instead.
  func removeLacking(from entries: inout [IndexEntry])

  /// Returns the match for each key, judged by its index values, or nil if it does not match. Expired values are not
  /// filtered out.
  func matches(forKeys keys: [String]) throws -> [QueryMatch?]

  /// Returns the matches among `entries`, which come from the query's first selection.
  func matches(among entries: [IndexEntry]) throws -> [QueryMatch]

  /// Returns the matches whose values have not expired, without decoding any.
  func visible(among matches: [QueryMatch]) throws -> [QueryMatch]
}

extension EntrySource {
  func matches(among entries: [IndexEntry]) throws -> [QueryMatch] { try matchesByKey(among: entries) }

  func matchesByKey(among entries: [IndexEntry]) throws -> [QueryMatch] {
    let matches = try matches(forKeys: entries.map(\.key))
    // A key with several index values matches only at the first of its entries, so that it appears once.
    return entries.indices.compactMap { matches[$0]?.entry == entries[$0] ? matches[$0] : nil }
  }
}
