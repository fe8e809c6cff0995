/// Where the entries of a query's indexes are kept: in the store, or with a transaction.
protocol EntrySource {
  /// The state that has the values which the entries stand for.
  var state: any StoreSnapshot { get }

  /// Walks the query's selection at a position.
  func cursor(overSelectionAt position: Int) -> EntryCursor

  /// Whether the entries do not speak for a key, so that the answer must get it from elsewhere.
  func lacks(_ key: String) -> Bool

  /// The matches among some keys by their entries alone, in the same order. Values that have expired are among them.
  func matches(among keys: [String]) throws -> [QueryMatch?]
}

/// The entries that the store has for a query, and the keys that they lack.
struct StoredEntries: EntrySource {
  /// What readers see, without a transaction's changes.
  let state: any StoreSnapshot
  /// One for each selection. Nil for the order of the keys.
  let indexes: [StoredIndex?]
  /// The keys that some build has not reached.
  private(set) var unreached: KeyScan?
  /// The other keys that some index has marked, or could not decode.
  private(set) var waitingKeys = Set<String>()
  private let query: Query
  private let reader: QueryReader

  init(for query: Query, in indexes: [StoredIndex?], of reader: QueryReader) throws {
    self.query = query
    self.indexes = indexes
    self.reader = reader
    state = reader.state
    for case let index? in indexes {
      waitingKeys.formUnion(try index.markedKeys(in: state) + index.undecodableKeys(in: state))
      guard let rest = try index.unreached(in: state) else { continue }
      if unreached?.lowerBound.lexicographicallyPrecedes(rest.lowerBound) != true { unreached = rest }
    }
    if let unreached { waitingKeys = waitingKeys.filter { !unreached.contains($0) } }
  }

  func cursor(overSelectionAt position: Int) -> EntryCursor {
    EntryCursor(
      query.selections[position], laidOutAs: indexes[position].map(IndexEntries.init), prefix: query.prefix, in: state,
      changedBy: reader.transaction)
  }

  func lacks(_ key: String) -> Bool { unreached?.contains(key) == true || waitingKeys.contains(key) }

  /// A key's summary has its values in all indexes, so one small read intersects any number of them.
  func matches(among keys: [String]) throws -> [QueryMatch?] {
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
    // A summary that is damaged or lost harms only its own record, whose value then has to answer.
    for position in unknown {
      matches[position] = try reader.evaluate(state.readEach([keys[position]]), for: query)[0]?.match
    }
    return matches
  }
}

/// The entries of the values that a transaction has saved.
struct TransactionEntries: EntrySource {
  let state: any StoreSnapshot
  let query: Query
  /// One for each selection.
  let indexes: [UncommittedEntries]

  func cursor(overSelectionAt position: Int) -> EntryCursor {
    let index = indexes[position]
    return EntryCursor(query.selections[position], laidOutAs: index.layout, prefix: query.prefix, in: index.records)
  }

  func lacks(_ key: String) -> Bool { false }

  func matches(among keys: [String]) -> [QueryMatch?] {
    keys.map { key in query.match(key) { indexes[$0].valuesByKey[key] ?? [] } }
  }
}
