/// Answers index queries from one state, and is right in any.
///
/// An answer is merged from the stored entries, the values that the index lacks, and a transaction's own changes. Each
/// hit is checked against its value. A value that cannot be decoded is left out, and reported.
package final class IndexReader {
  /// What a later query can go on from.
  package struct Position: Sendable, CustomStringConvertible {
    fileprivate let entry: StoredIndex.Entry

    package var description: String { entry.record.base64EncodedString() }
  }

  package struct Hit {
    fileprivate let entry: StoredIndex.Entry
    package let model: AnyObject

    package var key: String { entry.key }
    package var position: Position { Position(entry: entry) }
  }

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
    let catalog = try engine.catalog(in: state)
    let definition = try catalog.definitionForQueries(query.source.definition)
    let index = try definition.flatMap { try catalog.index($0) }
    let unreached = try index == nil ? KeyScan(prefix: query.source.definition.prefix) : index?.unreached(in: state)
    let waiting = try index.map { $0.isBuilt && $0.definition.isUnique ? [] : try $0.waitingKeys(in: state) } ?? []
    let hasUnreached = try unreached.map(state.hasKeys) ?? false
    let isUnfinished = index?.isBuilt == false && waiting.isEmpty
    if definition != nil, hasUnreached || isUnfinished || waiting.contains(where: { $0.wait == .unexamined }) {
      try catchUp.noteLag(of: query.source)
    }

    var hits = try index.map { try listed(in: $0, of: state, isStored: true, for: query) } ?? []
    let listedCount = hits.count
    if hasUnreached, let unreached {
      var cursor = Cursor(unreached)
      while let items = try cursor.nextScanned(in: state) { try examine(items, for: query, into: &hits) }
    }
    for start in stride(from: 0, to: waiting.count, by: 100) {
      let group = waiting[start...].prefix(100)
      let decoded = try examine(state.readEach(group.map(\.key)), for: query, into: &hits)
      // This program can decode what an earlier one could not.
      if group.contains(where: { $0.wait == .undecodable && decoded.contains($0.key) }) {
        try catchUp.noteLag(of: query.source)
      }
    }
    if let transaction, !transaction.changes.isEmpty {
      let entries = uncommitted[query.source.definition] ?? UncommittedEntries(query.source)
      uncommitted[query.source.definition] = entries
      try entries.follow(transaction, didSkip: didSkip)
      hits += try entries.records.withSnapshot { try listed(in: entries.index, of: $0, isStored: false, for: query) }
    }
    if hits.count != listedCount || hasUnreached || !waiting.isEmpty { hits = page(of: hits, for: query) }
    for hit in hits { engine.noteUse(of: hit.key) }
    return hits
  }

  private func isReplaced(_ key: String) -> Bool { transaction?.isChanged(key) == true }

  private func evaluate(_ items: [Cursor.Item], for query: IndexQuery) throws -> [IndexSource.Evaluation?] {
    try query.source.evaluations(of: items).map { result in
      if case .failure(let error) = result { didSkip(error) }
      return try? result?.get()
    }
  }

  /// Adds the hits among some values that have no entries. Returns the keys of those that could be decoded.
  @discardableResult
  private func examine(_ items: [Cursor.Item], for query: IndexQuery, into hits: inout [Hit]) throws -> [String] {
    var decoded: [String] = []
    let items = items.filter { !isReplaced($0.key) }
    for case (let item, let evaluation?) in zip(items, try evaluate(items, for: query)) {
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
  private func listed(in index: StoredIndex, of records: any StoreSnapshot, isStored: Bool, for query: IndexQuery)
    throws
    -> [Hit]
  {
    var hits: [Hit] = []
    if let value = query.onlyValue, index.definition.isUnique {
      let entries = try parse(records.readEach([index.stem(of: value)]), of: index)
      try check(entries, in: index, isStored: isStored, for: query, into: &hits)
      return hits
    }
    let scan = query.scan(of: index)
    let overlay = isStored ? transaction : nil
    var cursor = Cursor(overlay?.skippingReplaced(scan) ?? scan)
    var isAllReplaced = true
    var stepSize = min(query.limit, 500)
    while hits.count < query.limit, let step = try cursor.nextScanned(in: records, atMost: stepSize),
      let last = step.last
    {
      var entries = try parse(step, of: index)
      if let overlay, isAllReplaced {
        let replacedCount = entries.prefix { isReplaced($0.key) }.count
        if replacedCount > 0 { overlay.noteReplaced(through: step[replacedCount - 1].key, atStartOf: scan) }
        isAllReplaced = replacedCount == entries.count
      }
      // Long values that start alike stand in no order, so they are read and sorted together.
      if query.onlyValue == nil, let open = entries.last, open.isLong {
        var group = Cursor(
          KeyScan(prefix: index.group(of: open.value), after: last.key, descending: query.isDescending))
        while let more = try group.nextScanned(in: records), let end = more.last {
          entries += try parse(more, of: index)
          cursor.advance(past: end.key)
        }
      }
      if entries.contains(where: \.isLong) { entries.sort(by: query.precedes) }
      try check(entries, in: index, isStored: isStored, for: query, into: &hits)
      stepSize = min(stepSize * 2, 500)
    }
    return hits
  }

  private func check(
    _ entries: [StoredIndex.Entry], in index: StoredIndex, isStored: Bool, for query: IndexQuery, into hits: inout [Hit]
  ) throws {
    var rest = entries.filter { query.contains($0) && !(isStored && isReplaced($0.key)) }[...]
    while hits.count < query.limit, !rest.isEmpty {
      let group = rest.prefix(query.limit - hits.count)
      rest.removeFirst(group.count)
      let items = try (isStored ? state : transaction ?? state).readEach(group.map(\.key))
      for case (let entry, (let item, let evaluation?)) in zip(group, zip(items, try evaluate(items, for: query))) {
        guard evaluation.values.contains(entry.value) else {
          if isStored { try checkHasChanged(item, since: entry, in: index) }
          continue
        }
        guard evaluation.values.count == 1 || query.place(of: entry.key, withValues: evaluation.values) == entry else {
          continue
        }
        hits.append(Hit(entry: entry, model: evaluation.model))
      }
    }
  }

  /// For a value that does not fit its entry. That is to be expected only if it is no longer what was entered.
  private func checkHasChanged(_ item: Cursor.Item, since entry: StoredIndex.Entry, in index: StoredIndex) throws {
    guard let data = item.soundValue?.data, let receipt = try index.receipts(of: [item.key], in: state)[0],
      receipt.isFor(data), receipt.values.contains(entry.value)
    else { return }
    throw ArchiveError(
      .configuration, "\(index.definition.title) now gets other values from the same stored bytes",
      remedy:
        "If its closure has changed, raise its version. If it reads a property whose default is new at each load, "
        + "call rewrite on the collection.", key: item.key)
  }

  private func parse(_ records: [Cursor.Item], of index: StoredIndex) throws -> [StoredIndex.Entry] {
    try records.compactMap { record in
      guard let data = try record.value?.data else { return nil }
      if let entry = StoredIndex.Entry(data) { return entry }
      throw index.damagedEntry
    }
  }
}
