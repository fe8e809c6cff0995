#if Postgres
  import ArchiveBackendKit

  /// Runs the queries of one snapshot. Its transaction begins with the first, in the same round trip.
  ///
  /// A tentative one holds no connection at first. Each query is a transaction of its own, which repeats the earlier ones.
  /// If they give the same, then all answers are true of its state. Once that would be too much, it becomes an ordinary one.
  final class TableSnapshot {
    private let store: PostgresStore
    private var isTentative: Bool
    private var loan: ConnectionPool.Loan?
    private var history: [(call: Call, identities: [ArraySlice<Data?>])] = []
    private var effortToRepeat = 0
    /// Set if the table did not exist in this state.
    private var isEmpty = false
    private var isLost = false

    private static var maxRepeatedCalls: Int { 8 }
    private static var maxRepeatedRows: Int { 300 }

    init(of store: PostgresStore, isTentative: Bool) {
      self.store = store
      self.isTentative = isTentative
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
      guard !isLost else { throw Self.loss }
      guard !isEmpty else { return calls.map { _ in [] } }
      if let loan {
        return try store.continueTransaction(on: loan.session, with: Message(calls: calls, commits: false))
      }
      if history.count > Self.maxRepeatedCalls || effortToRepeat > Self.maxRepeatedRows { isTentative = false }
      let allCalls = history.map(\.call) + calls
      let allResults = try isTentative ? store.readLatest(allCalls) : begin(with: allCalls)
      isLost = zip(history, allResults).contains { $0.identities != Self.identities(of: $1) }
      guard !isLost else { throw Self.loss }
      let results = Array(allResults.suffix(calls.count))
      for (call, rows) in zip(calls, results) where isTentative {
        history.append((store.table.confirming(call), Self.identities(of: rows)))
        effortToRepeat += store.table.effort(of: call, giving: rows)
      }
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

    /// A row starts with its key and its revision, where it has them.
    private static func identities(of rows: Rows) -> [ArraySlice<Data?>] { rows.map { $0.prefix(2) } }

    private static var loss: ArchiveError { ArchiveError(.conflict, "something that was read has changed since") }
  }
#endif
