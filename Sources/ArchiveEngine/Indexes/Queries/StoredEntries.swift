/// The stored index entries for one query, together with the keys that those indexes do not cover.
final class StoredEntries: EntrySource {
  /// The stored state, without expired values and without a transaction's changes.
  let state: any StoreSnapshot
  let indexes: [StoredIndex?]
  /// The keys that an unfinished build of one of the indexes has not reached.
  private(set) var unreached: KeyScan?
  /// The keys outside `unreached` that are in the `marks` or the `undecodable` records of one of the indexes.
  private(set) var waitingKeys = Set<String>()
  /// The names of the entries of each selection after the first. Nil unless a match can be decided just by checking
  /// that those entries exist.
  private let lookups: [IndexEntries.NamesOfValue]?
  private let query: Query
  private let reader: QueryReader

  init(for query: Query, in indexes: [StoredIndex?], of reader: QueryReader) throws {
    self.query = query
    self.indexes = indexes
    self.reader = reader
    state = reader.state
    lookups = Self.lookups(for: query, in: indexes)
    for case let index? in indexes {
      waitingKeys.formUnion(try index.markedKeys(in: state) + index.undecodableKeys(in: state))
      guard let rest = try index.unreached(in: state) else { continue }
      if unreached?.lowerBound.lexicographicallyPrecedes(rest.lowerBound) != true { unreached = rest }
    }
    if let unreached { waitingKeys = waitingKeys.filter { !unreached.contains($0) } }
  }

  private static func lookups(for query: Query, in indexes: [StoredIndex?]) -> [IndexEntries.NamesOfValue]? {
    guard !query.order.mayListRecordTwice, !query.isGrouped else { return nil }
    var lookups: [IndexEntries.NamesOfValue] = []
    for (selection, index) in zip(query.selections, indexes).dropFirst() {
      guard let index, !index.definition.isUnique, selection.isOneValue, !selection.isPage else { return nil }
      lookups.append(IndexEntries(of: index).names(of: selection.ranges[0].lower))
    }
    return lookups
  }

  func cursor(overSelectionAt position: Int) -> EntryCursor {
    EntryCursor(
      query.selections[position], laidOutAs: indexes[position].map(IndexEntries.init), prefix: query.prefix, in: state,
      changedBy: reader.transaction)
  }

  func removeLacking(from entries: inout [IndexEntry]) {
    if let unreached { entries.removeAll { unreached.contains($0.key) } }
    if !waitingKeys.isEmpty { entries.removeAll { waitingKeys.contains($0.key) } }
  }

  /// Returns the matches among `entries`. If `lookups` is set, this only checks that each key has an entry in the other
  /// selections, which is quicker than reading the key's `Summary`.
  func matches(among entries: [IndexEntry]) throws -> [QueryMatch] {
    guard let lookups else { return try matchesByKey(among: entries) }
    var positions = Array(entries.indices)
    for names in lookups {
      let found = try state.readEach(positions.map { names[entries[$0].key] })
      positions = found.indices.filter { found[$0].isPresent }.map { positions[$0] }
    }
    return positions.map { QueryMatch(entry: entries[$0]) }
  }

  func visible(among matches: [QueryMatch]) throws -> [QueryMatch] {
    guard let hidden = try reader.hiddenKeys(inCollection: query.prefix) else {
      return try matches.filter { try state.contains($0.key) }
    }
    return hidden.isEmpty ? matches : matches.filter { !hidden.contains($0.key) }
  }

  /// Matches each key by its `Summary`. That has a key's values in all indexes, so one small read serves any number of
  /// selections.
  func matches(forKeys keys: [String]) throws -> [QueryMatch?] {
    let summaries = try Summary.stored(for: keys, in: state)
    let identifiers = indexes.map { $0?.id }
    var unknown: [Int] = []
    var matches: [QueryMatch?] = keys.indices.map { position in
      query.match(keys[position]) { selection in
        guard let id = identifiers[selection] else { return IndexKeys(only: Selection.valueInKeyOrder) }
        let values = summaries[position]?[indexID: id]
        if values == nil { unknown.append(position) }
        return values ?? []
      }
    }
    // If a key's `Summary` is damaged or lacks an index, decode the key's value instead.
    for position in unknown {
      matches[position] = try reader.evaluate(state.readEach([keys[position]]), for: query)[0]?.match
    }
    return matches
  }
}
