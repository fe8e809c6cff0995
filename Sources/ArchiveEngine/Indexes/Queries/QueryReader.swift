/// Answers queries from one state, and is right in any: also while an index is being built, or is another version's.
///
/// Each record that it loads is checked against its entries. One that cannot be decoded is left out, and reported.
package final class QueryReader {
  /// One of a collection's indexes, or without one the order of its keys.
  private struct Order: Hashable {
    let prefix: String
    let index: IndexDefinition?
  }

  /// What readers see, without a transaction's changes.
  let state: any StoreSnapshot
  let transaction: Transaction?
  let engine: Engine
  let catchUp: IndexCatchUp
  /// It must belong to the one query that this reader is asked.
  package var cache: EvaluationCache?
  private let didSkip: (any Error) -> Void
  private var uncommitted: [Order: UncommittedEntries] = [:]
  private var hiddenKeysByCollection: [String: Set<String>?] = [:]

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

  /// With a transaction's changes.
  var currentState: any StoreSnapshot { transaction ?? state }

  /// The matches with their models, in order.
  package func loadMatches(of query: Query) throws -> [QueryMatch] {
    let matches = try run(query, loadsValues: true) { try $0.matches() }
    for position in matches.indices { engine.noteUse(of: matches[position].key) }
    return matches
  }

  /// The same without the models. Only a filter makes it decode any.
  package func listMatches(of query: Query) throws -> [QueryMatch] {
    try run(query, loadsValues: false) { try $0.matches() }
  }

  /// Gives `answer` a run that uses the stored indexes. If they cannot answer, it gets one that examines all values.
  func run<Answer>(_ query: Query, loadsValues: Bool, answer: (QueryRun) throws -> Answer) throws -> Answer {
    // A trial decodes records, so it is not repeated for a run that may need to decode none.
    let repeatsTrials = loadsValues && cache?.isEmpty != false
    do {
      let indexes = try ownIndexes(of: query, repeatsTrials: repeatsTrials)
      let stored = try indexes.map { try StoredEntries(for: query, in: $0, of: self) }
      return try answer(QueryRun(query: query, reader: self, stored: stored, loadsValues: loadsValues))
    } catch is UnreliableIndex {
      // If a closure has changed, this asks for its index to be built again.
      _ = try ownIndexes(of: query, repeatsTrials: false)
      return try answer(QueryRun(query: query, reader: self, stored: nil, loadsValues: loadsValues))
    }
  }

  func evaluate(_ items: [Cursor.Item], for query: Query) throws -> [QueryEvaluation?] {
    guard let cache else { return try query.evaluate(items, didSkip: didSkip) }
    return try cache.evaluations(of: items) { try query.evaluate($0, didSkip: didSkip) }
  }

  /// The keys that have entries, although their values are hidden. Nil if they are too many to list.
  func hiddenKeys(inCollection prefix: String) throws -> Set<String>? {
    if let known = hiddenKeysByCollection[prefix] { return known }
    let hidden = try state.hiddenKeys(in: KeyScan(prefix: prefix)).map(Set.init)
    hiddenKeysByCollection[prefix] = .some(hidden)
    return hidden
  }

  /// Nil unless a transaction has made changes.
  func uncommittedEntries(for query: Query) throws -> TransactionEntries? {
    guard let transaction, !transaction.changes.isEmpty else { return nil }
    let indexes = query.selections.map { uncommittedEntries(in: $0.source, prefix: query.prefix) }
    for index in indexes { try index.follow(transaction, didSkip: didSkip) }
    return TransactionEntries(state: transaction, query: query, entries: indexes)
  }

  private func uncommittedEntries(in source: IndexSource?, prefix: String) -> UncommittedEntries {
    let order = Order(prefix: prefix, index: source?.definition)
    let entries = uncommitted[order] ?? UncommittedEntries(source, prefix: prefix)
    uncommitted[order] = entries
    return entries
  }

  /// The stored index of each selection, if the store has this program's versions of all. It asks for those that it
  /// could get, and for the keys that they lack.
  func ownIndexes(of query: Query, repeatsTrials: Bool) throws -> [StoredIndex?]? {
    guard query.selections.contains(where: { $0.source != nil }) else { return query.selections.map { _ in nil } }
    try engine.checkAllowsIndexes()
    guard let list = try engine.indexes.lists.list(of: query.prefix, in: state) else { return nil }
    var ownsAll = true
    let indexes: [StoredIndex?] = try query.selections.map { selection in
      guard let source = selection.source else { return nil }
      let index = list[source.definition.name]
      let role = try role(of: source, in: index, repeatsTrial: repeatsTrials)
      if try needsBuild(index, in: role, prefix: query.prefix) { try catchUp.noteLag(of: source) }
      if role != .owner { ownsAll = false }
      return index
    }
    return ownsAll ? indexes : nil
  }

  private func role(of source: IndexSource, in index: StoredIndex?, repeatsTrial: Bool) throws -> IndexRoles.Role? {
    let roles = engine.indexes.roles
    return try roles.standingRole(of: source, in: index, repeatsTrial: repeatsTrial)
      ?? lookingAside { try roles.triedRole(of: source, in: index, of: $0) }
  }

  private func needsBuild(_ index: StoredIndex?, in role: IndexRoles.Role?, prefix: String) throws -> Bool {
    switch role {
    case .owner: index?.isBuilt == false || index?.hasMarks == true
    // For an empty collection there is nothing to build, and the query must not create the store.
    case .successor: try index?.isBinding != true && state.hasKeys(in: KeyScan(prefix: prefix))
    case .guest, nil: false
    }
  }

  /// Runs a check whose reads are no part of the answer. Nil if the store has lost the state, as the next read will find.
  func lookingAside<Result>(_ check: (any StoreSnapshot) throws -> Result) throws -> Result? {
    do {
      return try state.withoutRecording(check)
    } catch let error where error is StaleRead || (error as? ArchiveError)?.kind == .conflict {
      return nil
    }
  }
}
