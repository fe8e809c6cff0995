/// Builds the indexes that one call's queries have found lacking keys, so that the next query need not examine values.
package final class IndexCatchUp {
  package let engine: Engine
  private let interrupts: Bool
  private var lagging: [IndexSource] = []
  /// Each index is built at most once for a call. After that, a query answers without it.
  private var tried = Set<IndexDefinition>()

  /// With `interrupts`, a query on a lagging index throws a stale read, for work that can run again after the build.
  package init(_ engine: Engine, interrupts: Bool) {
    self.engine = engine
    self.interrupts = interrupts
  }

  func noteLag(of source: IndexSource) throws {
    guard !engine.options.isReadOnly, tried.insert(source.definition).inserted else { return }
    lagging.append(source)
    if interrupts { throw StaleRead() }
  }

  /// Runs work that lends a state to queries, and builds once that state has been given back.
  package func afterwards<Result>(_ work: () throws -> Result) throws -> Result {
    let outcome = Swift.Result(catching: work)
    guard !lagging.isEmpty else { return try outcome.get() }
    for source in exchange(&lagging, with: []) {
      do {
        try engine.prepare(source, for: .query)
      } catch is ArchiveError {
        // A query needs no write: it has its answer from the values, also on a full disk. If reading fails too, it throws.
      }
    }
    if interrupts { throw StaleRead() }
    return try outcome.get()
  }
}

extension Engine {
  /// Lends a reader on a state of its own, after bringing the indexes that `body` needs up to date where that is possible.
  ///
  /// `body` can run more than once.
  package func querying<Answer>(didSkip: @escaping (any Error) -> Void, _ body: (QueryReader) throws -> Answer) throws
    -> Answer
  {
    try readingIndexed { state, catchUp in try body(QueryReader(state, catchUp: catchUp, didSkip: didSkip)) }
  }

  /// The same for a body that makes its own reader.
  package func readingIndexed<Answer>(_ body: (any StoreSnapshot, IndexCatchUp) throws -> Answer) throws -> Answer {
    let catchUp = IndexCatchUp(self, interrupts: true)
    return try Retry(on: storage).run { retry in
      try catchUp.afterwards { try storage.readingOnce(in: retry) { try withVisible($0) { try body($0, catchUp) } } }
    }
  }
}
