#if Postgres
  import ArchiveBackendKit

  /// A write transaction that keeps its locks over several messages, while the caller reads and makes its batch.
  ///
  /// It is either a "reservation", which locks only the keys and ranges of an earlier, refused batch (the "footprint"),
  /// or it locks the whole table. Anything else that it reads is locked first. All its reads therefore see one state,
  /// without a separate snapshot that would take a second session from a pooler.
  final class Hold {
    private let store: PostgresStore
    private let session: Session
    private let lease: Duration
    private let isReservation: Bool
    private var locks: LockSet
    private var hasBegun = false
    /// The reads so far, for a reservation on a table that releases 1.0 and 1.1 may write to. A reservation takes none
    /// of the "stripe" locks that those releases use (see ``TableWriter``), and so cannot block them. It detects their
    /// writes by repeating its reads instead.
    private var history: ReadHistory?

    /// How long a reservation waits for a lock beyond its first ones. The wait is short because it takes such locks out
    /// of order, so their holder may in turn be waiting for the reservation.
    private static var waitForFurtherLocks: Duration { .milliseconds(200) }

    /// Prepares to lock the keys and ranges of `footprint`, or the whole table if `footprint` is nil or too large for
    /// the `history` that it needs.
    ///
    /// The server ends the transaction if it hears nothing from this client for the length of `lease`.
    init(of footprint: StoreBatch?, for lease: Duration, on session: Session, in store: PostgresStore) {
      self.store = store
      self.session = session
      self.lease = lease
      let needsHistory = store.presence.mayHaveEarlierWriters
      let rowCount = footprint.map { $0.ranges.reduce($0.conditions.count) { $0 + $1.count } } ?? 0
      let reserved = needsHistory && rowCount > ReadHistory.maxRows ? nil : footprint
      isReservation = reserved != nil
      locks = reserved.map(LockSet.init) ?? .wholeTable
      if isReservation, needsHistory { history = ReadHistory(of: store.table, maxCalls: ReadHistory.maxRows) }
    }

    static var ended: ServerFailure {
      ServerFailure(
        message: "the server has ended a transaction that kept other writers waiting", isConnectionLost: true)
    }

    /// Waits for the locks, and returns the state that they protect. The same round trip prefetches `keys`.
    func begin(reading keys: [String]) throws -> TableState {
      let state = TableState(of: store, query: run)
      try state.prefetchNow(keys)
      return state
    }

    func commit(_ batch: StoreBatch) throws {
      guard session.isTransactionOpen else { throw Self.ended }
      // Asking again for a lock that is held costs nothing. The request is needed because `Session` applies the lease
      // while a long message is being sent only if the message takes locks.
      var message = Message(locks: store.writer.locking(.wholeTable), calls: [], lease: lease)
      if isReservation {
        message.locks = store.writer.locking(
          batch, passesGates: false, withStripes: store.presence.mayHaveEarlierWriters)
        message.lockTimeout = Self.waitForFurtherLocks
      }
      do {
        try store.commit(batch, in: message, on: session)
      } catch let failure as ServerFailure where isReservation && failure.isLockRefused {
        throw Self.exceeded
      }
    }

    private func run(_ query: TableState.Query) throws -> [Rows] {
      guard hasBegun else {
        hasBegun = true
        return try lock(andRun: query.calls)
      }
      guard session.isTransactionOpen else { throw Self.ended.asError(.conflict) }
      let added = locks.cover(keys: query.keys, ranges: query.ranges)
      guard locks.modes.count <= 2 * LockSet.maxCount, history?.isTooLong != true else { throw Self.exceeded }
      // Under READ COMMITTED, each statement sees its own state. So repeat the earlier reads and then the new ones: if
      // all give the same rows again, they belong to one state.
      let repeated = history.map { $0.calls + query.calls.map(store.table.confirming) } ?? []
      var message = Message(calls: query.calls + repeated, commits: false, lease: lease)
      if !added.modes.isEmpty {
        message.locks = store.writer.locking(added, passesGates: false)
        message.lockTimeout = Self.waitForFurtherLocks
      }
      do {
        let allResults = try store.continueTransaction(on: session, with: message)
        let results = Array(allResults.prefix(query.calls.count))
        history?.add(query.calls, giving: results)
        try history?.confirm(with: allResults.dropFirst(results.count))
        return results
      } catch is ArchiveError where !session.connection.isUsable {
        throw Self.ended.asError(.conflict)
      }
    }

    private func lock(andRun calls: [Call]) throws -> [Rows] {
      var message = Message(begins: .writing, calls: calls, commits: false, lease: lease)
      message.locks =
        isReservation
        ? store.writer.locking(locks) : store.writer.lockingAll(withStripes: store.presence.mayHaveEarlierWriters)
      message.laterStatements = store.writer.applyingStatements
      let results = try session.send(message)
      history?.add(calls, giving: results)
      return results
    }

    private static var exceeded: ArchiveError {
      ArchiveError(.conflict, "the work needs more than could be reserved for it")
    }
  }
#endif
