#if Postgres
  import ArchiveBackendKit

  /// Runs the queries of one snapshot, for its ``TableState``.
  ///
  /// An ordinary snapshot borrows a connection and begins a REPEATABLE READ transaction with its first query, in the
  /// same round trip.
  ///
  /// A tentative snapshot holds no connection between queries. Each query is a transaction of its own that also repeats
  /// the earlier ones, and throws `conflict` if their results have changed. Once its ``ReadHistory`` is too long to
  /// repeat, it becomes an ordinary snapshot.
  final class TableSnapshot {
    private let store: PostgresStore
    private var isTentative: Bool
    private var loan: ConnectionPool.Loan?
    private var history: ReadHistory
    /// Whether the table did not exist when the snapshot's transaction would have begun.
    private var isEmpty = false
    /// Whether a repeated query has given a different result, after which all queries throw `conflict`.
    private var isLost = false

    init(of store: PostgresStore, isTentative: Bool) {
      self.store = store
      self.isTentative = isTentative
      history = ReadHistory(of: store.table, maxCalls: 8)
    }

    func lend<Result>(to body: (any StoreSnapshot) throws -> Result) throws -> Result {
      defer {
        loan?.session.abandonTransaction()
        if let loan { store.pool.giveBack(loan) }
        loan = nil
      }
      return try body(TableState(of: store) { [self] in try run($0.calls) })
    }

    private func run(_ calls: [Call]) throws -> [Rows] {
      guard !isLost else { throw ReadHistory.loss }
      guard !isEmpty else { return calls.map { _ in [] } }
      if let loan {
        return try store.continueTransaction(on: loan.session, with: Message(calls: calls, commits: false))
      }
      if history.isTooLong { isTentative = false }
      let allCalls = history.calls + calls
      let allResults = try isTentative ? store.readLatest(allCalls) : begin(with: allCalls)
      do {
        try history.confirm(with: allResults)
      } catch {
        isLost = true
        throw error
      }
      let results = Array(allResults.suffix(calls.count))
      if isTentative { history.add(calls, giving: results) }
      return results
    }

    private func begin(with calls: [Call]) throws -> [Rows] {
      try store.retrying(writes: false) { _ in
        let loan = try store.pool.borrowForSnapshot()
        defer { if self.loan == nil { store.pool.giveBack(loan) } }
        return try store.presence.explaining(on: loan.session) {
          isEmpty = try !store.presence.exists(on: loan.session)
          guard !isEmpty else { return calls.map { _ in [] } }
          let results = try loan.session.send(Message(begins: .reading, calls: calls, commits: false))
          self.loan = loan
          return results
        }
      }
    }
  }
#endif
