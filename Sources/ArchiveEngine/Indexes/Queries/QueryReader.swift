/// Answers queries from one state. The answers are right even while an index is being built, or belongs to another
/// version of the program.
///
/// Each loaded value is checked against its index entries. A value that cannot be decoded is left out, and reported to
/// `didSkip`.
package final class QueryReader {
  /// Identifies one of a collection's indexes or, if `index` is nil, its key order.
  private struct Order: Hashable {
    let prefix: String
    let index: IndexDefinition?
  }

  /// The stored state, without expired values and without the transaction's changes.
  let state: any StoreSnapshot
  let transaction: Transaction?
  let engine: Engine
  let catchUp: IndexCatchUp
  /// An optional cache of evaluations. If it is set, this reader must only run the one query that the cache belongs to.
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

  /// The state including the transaction's changes, if there is a transaction.
  var currentState: any StoreSnapshot { transaction ?? state }

  /// Returns the matches with their models, in order. If the store is a cache, each match counts as a use.
  package func loadMatches(of query: Query) throws -> [QueryMatch] {
    let matches = try run(query, loadsValues: true) { try $0.matches() }
    for position in matches.indices { engine.noteUse(of: matches[position].key) }
    return matches
  }

  /// Returns the matches without their models, in order. With complete indexes, only a filter makes it decode values.
  package func listMatches(of query: Query) throws -> [QueryMatch] {
    try run(query, loadsValues: false) { try $0.matches() }
  }

  /// Calls `answer` with a run that uses the stored indexes. If the indexes are missing or prove unreliable, `answer`
  /// gets a run that decodes all values. So `answer` can be called twice.
  func run<Answer>(_ query: Query, loadsValues: Bool, answer: (QueryRun) throws -> Answer) throws -> Answer {
    // Repeating an `IndexRoles` trial decodes values, so skip that for a run that may not need to decode any.
    let repeatsTrials = loadsValues && cache?.isEmpty != false
    do {
      let indexes = try ownIndexes(of: query, repeatsTrials: repeatsTrials)
      let stored = try indexes.map { try StoredEntries(for: query, in: $0, of: self) }
      return try answer(QueryRun(query: query, reader: self, stored: stored, loadsValues: loadsValues))
    } catch is UnreliableIndex {
      // If a closure has changed, this call queues its index to be rebuilt.
      _ = try ownIndexes(of: query, repeatsTrials: false)
      return try answer(QueryRun(query: query, reader: self, stored: nil, loadsValues: loadsValues))
    }
  }

  func evaluate(_ items: [Cursor.Item], for query: Query) throws -> [QueryEvaluation?] {
    guard let cache else { return try query.evaluate(items, didSkip: didSkip) }
    return try cache.evaluations(of: items) { try query.evaluate($0, didSkip: didSkip) }
  }

  /// Returns the collection's expired keys, which still have index entries. Nil if there are too many to list.
  func hiddenKeys(inCollection prefix: String) throws -> Set<String>? {
    if let known = hiddenKeysByCollection[prefix] { return known }
    let hidden = try state.hiddenKeys(in: KeyScan(prefix: prefix)).map(Set.init)
    hiddenKeysByCollection[prefix] = .some(hidden)
    return hidden
  }

  /// Returns the index entries of the transaction's changes, or nil if there is no transaction or it has no changes.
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

  /// Returns the stored index of each selection, or nil unless the store has this program's version of all of them.
  ///
  /// It also queues a build for each index that is incomplete, or that this program may create or replace. Queueing can
  /// throw `StaleRead`; see `IndexCatchUp`.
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
      ?? checkingUnrecorded { try roles.triedRole(of: source, in: index, of: $0) }
  }

  private func needsBuild(_ index: StoredIndex?, in role: IndexRoles.Role?, prefix: String) throws -> Bool {
    switch role {
    case .owner: index?.isBuilt == false || index?.hasMarks == true
    // For an empty collection there is nothing to build, and the query must not create the store.
    case .successor: try index?.isBinding != true && state.hasKeys(in: KeyScan(prefix: prefix))
    case .guest, nil: false
    }
  }

  /// Runs `check` without recording its reads, since the answer does not depend on them. Returns nil if the store has
  /// lost the snapshot, which the next read will report.
  func checkingUnrecorded<Result>(_ check: (any StoreSnapshot) throws -> Result) throws -> Result? {
    do {
      return try state.withoutRecording(check)
    } catch let error where error is StaleRead || (error as? ArchiveError)?.kind == .conflict {
      return nil
    }
  }
}
