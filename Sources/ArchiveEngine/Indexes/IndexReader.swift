/// Answers index queries from one state, and is right in any.
///
/// An answer is merged from the stored entries, the values that the index lacks, and a transaction's own changes. Each
/// hit is checked against its value. A value that cannot be decoded is left out, and reported.
package final class IndexReader {
  /// What a later query can go on from.
  package struct Position: Sendable, CustomStringConvertible {
    fileprivate let entry: IndexEntry

    package var description: String { entry.position.base64EncodedString() }
  }

  package struct Hit {
    fileprivate let entry: IndexEntry
    package let model: AnyObject

    package var key: String { entry.key }
    package var position: Position { Position(entry: entry) }
  }

  /// The stored index cannot give the answer, because an entry is damaged or the closure has changed.
  private struct Unreliable: Error {}

  private let engine: Engine
  /// What readers see, without a transaction's changes.
  private let state: any StoreSnapshot
  private let transaction: Transaction?
  private let catchUp: IndexCatchUp
  private let didSkip: (any Error) -> Void
  private var uncommitted: [IndexDefinition: UncommittedEntries] = [:]

  package init(
    _ state: any StoreSnapshot, changedBy transaction: Transaction? = nil, catchUp: IndexCatchUp,
    didSkip: @escaping (any Error) -> Void
  ) {
    engine = catchUp.engine
    self.state = transaction?.base ?? state
    self.transaction = transaction
    self.catchUp = catchUp
    self.didSkip = didSkip
  }

  package func hits(of query: IndexQuery) throws -> [Hit] {
    try engine.checkAllowsIndexes()
    var hits: [Hit]
    do {
      hits = try storedHits(of: query, using: ownIndex(of: query.source))
    } catch is Unreliable {
      // If the closure has changed, this asks for the index to be built again.
      _ = try ownIndex(of: query.source)
      hits = try storedHits(of: query, using: nil)
    }
    if let transaction, !transaction.changes.isEmpty {
      let own = uncommitted[query.source.definition] ?? UncommittedEntries(query.source)
      uncommitted[query.source.definition] = own
      try own.follow(transaction, didSkip: didSkip)
      let ownHits = try own.records.withSnapshot { try listed(in: own.layout, of: $0, isStored: false, for: query) }
      if !ownHits.isEmpty { hits = page(of: hits + ownHits, for: query) }
    }
    for hit in hits { engine.noteUse(of: hit.key) }
    return hits
  }

  /// Nil unless the store has this program's version of the index. If it could get it, this asks for that.
  private func ownIndex(of source: IndexSource) throws -> StoredIndex? {
    guard let list = try engine.indexes.lists.list(of: source.definition.prefix, in: state) else { return nil }
    let index = list[source.definition.name]
    let role = try lookingAside { try engine.indexes.roles.role(of: source, in: index, of: $0) }
    // For an empty collection there is nothing to build, and the query must not create the store.
    if role == .successor, index?.isBinding != true, try state.hasKeys(in: KeyScan(prefix: source.definition.prefix)) {
      try catchUp.noteLag(of: source)
    }
    return role == .owner ? index : nil
  }

  /// Runs a check whose reads are no part of the answer. Nil if the store has lost the state, as the next read will find.
  private func lookingAside<Result>(_ check: (any StoreSnapshot) throws -> Result) throws -> Result? {
    do {
      return try check(state.unrecorded)
    } catch let error where error is StaleRead || (error as? ArchiveError)?.kind == .conflict {
      return nil
    }
  }

  /// Without an index, it examines all values.
  private func storedHits(of query: IndexQuery, using index: StoredIndex?) throws -> [Hit] {
    let unreached = try index == nil ? KeyScan(prefix: query.source.definition.prefix) : index?.unreached(in: state)
    if let index, !index.isBuilt || index.hasMarks { try catchUp.noteLag(of: query.source) }
    var hits = try index.map { try listed(in: IndexEntries(of: $0), of: state, isStored: true, for: query) } ?? []
    guard unreached != nil || index?.hasMarks == true || index?.hasUndecodable == true else { return hits }

    if let unreached {
      var cursor = Cursor(unreached)
      while let items = try cursor.nextScanned(in: state) { try examine(items, for: query, into: &hits) }
    }
    let undecodable = try index?.undecodableKeys(in: state) ?? []
    let waiting = try undecodable + (index?.markedKeys(in: state) ?? [])
    for start in stride(from: 0, to: waiting.count, by: 100) {
      let decoded = try examine(state.readEach(Array(waiting[start...].prefix(100))), for: query, into: &hits)
      // This program can decode what an earlier one could not.
      if start < undecodable.count, !decoded.isEmpty { try catchUp.noteLag(of: query.source) }
    }
    return page(of: hits, for: query)
  }

  private func isReplaced(_ key: String) -> Bool { transaction?.isChanged(key) == true }

  /// Adds the hits among some values that have no entries. Returns the keys of those that could be decoded.
  @discardableResult
  private func examine(_ items: [Cursor.Item], for query: IndexQuery, into hits: inout [Hit]) throws -> [String] {
    var decoded: [String] = []
    let items = items.filter { !isReplaced($0.key) }
    for case (let item, .success(let evaluation)) in zip(
      items, try query.source.evaluations(of: items, didSkip: didSkip))
    {
      decoded.append(item.key)
      guard let entry = query.place(of: item.key, withValues: evaluation.values), query.contains(entry) else {
        continue
      }
      hits.append(Hit(entry: entry, model: evaluation.model))
    }
    if hits.count / 2 > max(query.limit, 500) { hits = page(of: hits, for: query) }
    return decoded
  }

  private func page(of hits: [Hit], for query: IndexQuery) -> [Hit] {
    var seen = Set<String>()
    let sorted = hits.sorted { query.precedes($0.entry, $1.entry) }
    return Array(sorted.filter { seen.insert($0.key).inserted }.prefix(query.limit))
  }

  /// The hits that an index lists, in order. Its entries are in `records`, and are either stored or a transaction's.
  private func listed(in layout: IndexEntries, of records: any StoreSnapshot, isStored: Bool, for query: IndexQuery)
    throws -> [Hit]
  {
    var hits: [Hit] = []
    let index = layout.index
    if let value = query.onlyValue, index.definition.isUnique {
      let found = try records.readEach([layout.uniqueName(of: value)]).filter(\.isPresent)
      let entries = try parse(found, in: layout)
      // Otherwise several keys share the value.
      if entries.count == found.count {
        try check(entries, in: index, isStored: isStored, for: query, into: &hits)
        return hits
      }
    }
    let scan = query.scan(of: layout)
    let overlay = isStored ? transaction : nil
    var cursor = Cursor(overlay?.skippingReplaced(scan) ?? scan)
    var isAllReplaced = true
    var stepSize = min(query.limit, 500)
    while hits.count < query.limit,
      let step = try nextStep(of: &cursor, atMost: stepSize, in: records, laidOutAs: layout, for: query),
      let lastName = step.names.last
    {
      var entries = step.entries
      isAllReplaced = isAllReplaced && entries.count == step.names.count
      if let overlay, isAllReplaced {
        let replacedCount = entries.prefix { isReplaced($0.key) }.count
        if replacedCount > 0 { overlay.noteReplaced(through: step.names[replacedCount - 1], atStartOf: scan) }
        isAllReplaced = replacedCount == entries.count
      }
      // Long values that start alike stand in no order, so they are read and sorted together.
      if query.onlyValue == nil, let prefix = layout.group(ofLongValueIn: lastName) {
        var group = Cursor(KeyScan(prefix: prefix, after: lastName, descending: query.isDescending))
        while let more = try group.nextScanned(in: records), let end = more.last {
          entries += try parse(more, in: layout)
          cursor.advance(past: end.key)
        }
      }
      if entries.contains(where: \.value.isLong) { entries.sort(by: query.precedes) }
      try check(entries, in: index, isStored: isStored, for: query, into: &hits)
      stepSize = min(stepSize * 2, 500)
    }
    return hits
  }

  private func nextStep(
    of cursor: inout Cursor, atMost count: Int, in records: any StoreSnapshot, laidOutAs layout: IndexEntries,
    for query: IndexQuery
  ) throws -> (names: [String], entries: [IndexEntry])? {
    guard let value = query.onlyValue else {
      return try cursor.nextScanned(in: records, atMost: count).map { ($0.map(\.key), try parse($0, in: layout)) }
    }
    guard let names = try cursor.nextKeys(in: records, atMost: count) else { return nil }
    guard let entries = layout.entries(of: value, named: names) else { throw Unreliable() }
    return (names, entries)
  }

  private func check(
    _ entries: [IndexEntry], in index: StoredIndex, isStored: Bool, for query: IndexQuery, into hits: inout [Hit]
  ) throws {
    let overlay = isStored ? transaction : nil
    func isWanted(_ entry: IndexEntry) -> Bool { query.contains(entry) && overlay?.isChanged(entry.key) != true }
    var rest = entries.allSatisfy(isWanted) ? entries[...] : entries.filter(isWanted)[...]
    while hits.count < query.limit, !rest.isEmpty {
      let group = rest.prefix(query.limit - hits.count)
      rest.removeFirst(group.count)
      let items = try (isStored ? state : transaction ?? state).readEach(group.map(\.key))
      let evaluations = try query.source.evaluations(of: items, didSkip: didSkip)
      var doubtful: [(item: Cursor.Item, values: IndexKeys)] = []
      hits.reserveCapacity(group.count)
      for position in items.indices {
        guard case .success(let evaluation) = evaluations[position] else { continue }
        let entry = group[group.startIndex + position]
        if evaluation.values != IndexKeys(only: entry.value) {
          doubtful.append((items[position], evaluation.values))
          guard query.place(of: entry.key, withValues: evaluation.values) == entry else { continue }
        }
        hits.append(Hit(entry: entry, model: evaluation.model))
      }
      if isStored, !doubtful.isEmpty { try checkClosure(of: query.source, gave: doubtful, in: index) }
    }
  }

  /// Throws if the closure has given other values than the index has entered for the same bytes.
  private func checkClosure(
    of source: IndexSource, gave results: [(item: Cursor.Item, values: IndexKeys)], in index: StoredIndex
  ) throws {
    let disagrees = try lookingAside {
      try IndexSample.agreements(of: results.map(\.values), for: results.map(\.item), with: index, in: $0) == nil
    }
    if disagrees == true { engine.indexes.roles.note(.different, for: source, in: index) }
    guard disagrees == false else { throw Unreliable() }
  }

  private func parse(_ records: [Cursor.Item], in layout: IndexEntries) throws -> [IndexEntry] {
    guard let entries = layout.entries(in: records) else { throw Unreliable() }
    return entries
  }
}
