/// Collects the indexes that one call's queries find missing or incomplete, and builds them afterwards, so that later
/// queries need not scan values.
package final class IndexCatchUp {
  package let engine: Engine
  private let interrupts: Bool
  private var lagging: [IndexSource] = []
  /// The indexes that have been queued. Each is built at most once for a call, and after that a query scans for
  /// whatever it still lacks.
  private var tried = Set<IndexDefinition>()

  /// Pass `interrupts` for work that can run again after the build. A query that finds an incomplete index then throws
  /// `StaleRead` instead of scanning.
  package init(_ engine: Engine, interrupts: Bool) {
    self.engine = engine
    self.interrupts = interrupts
  }

  /// Queues an index to be built, unless the store is read-only or this call has queued it before. With `interrupts`,
  /// this throws `StaleRead` after queueing the index.
  func noteLag(of source: IndexSource) throws {
    guard !engine.options.isReadOnly else { return }
    guard tried.insert(source.definition).inserted else { return }
    lagging.append(source)
    if interrupts { throw StaleRead() }
  }

  /// Runs `work`, which opens a snapshot for queries, and builds the queued indexes once that snapshot is closed. With
  /// `interrupts`, a build is followed by `StaleRead`, so that the caller runs `work` again.
  package func afterwards<Result>(_ work: () throws -> Result) throws -> Result {
    let outcome = Swift.Result(catching: work)
    guard !lagging.isEmpty else { return try outcome.get() }
    for source in exchange(&lagging, with: []) {
      do {
        try engine.prepare(source, for: .query)
      } catch is ArchiveError {
        // Ignore a failed build, as on a full disk: the query can answer by scanning. If reads fail too, the query
        // throws.
      }
    }
    if interrupts { throw StaleRead() }
    return try outcome.get()
  }
}

extension Engine {
  /// Calls `body` with a `QueryReader` on a new snapshot, and first builds the indexes that it needs where that is
  /// possible.
  ///
  /// `body` can run more than once.
  package func querying<Answer>(didSkip: @escaping (any Error) -> Void, _ body: (QueryReader) throws -> Answer) throws
    -> Answer
  {
    try readingIndexed { state, catchUp in try body(QueryReader(state, catchUp: catchUp, didSkip: didSkip)) }
  }

  /// Does the work of `querying(didSkip:_:)` for a `body` that creates its own reader.
  package func readingIndexed<Answer>(_ body: (any StoreSnapshot, IndexCatchUp) throws -> Answer) throws -> Answer {
    let catchUp = IndexCatchUp(self, interrupts: true)
    return try Retry(on: storage).run { retry in
      try catchUp.afterwards { try storage.readingOnce(in: retry) { try withVisible($0) { try body($0, catchUp) } } }
    }
  }
}
