#if Postgres
  import ArchiveBackendKit

  /// A transaction that keeps its locks over several messages: those of a footprint, or without one the table's.
  ///
  /// Whatever else it reads gets locked first. So that is all of one state, and takes no second session from a pooler.
  final class Hold {
    private let store: PostgresStore
    private let session: Session
    private let lease: Duration
    private let isReservation: Bool
    private var locks: LockSet
    private var hasBegun = false
    /// Set for a reservation that earlier releases could write past, since it takes no stripes.
    private var history: ReadHistory?

    /// A reservation takes them out of order, so their holder may be waiting for it.
    private static var waitForFurtherLocks: Duration { .milliseconds(200) }

    /// The server ends it if it hears nothing for the length of the lease.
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

    /// Waits for the locks, and gives the state under them. Some keys are read in the same round trip.
    func begin(reading keys: [String]) throws -> TableState {
      let state = TableState(of: store, query: run)
      try state.prefetchNow(keys)
      return state
    }

    func commit(_ batch: StoreBatch) throws {
      guard session.isTransactionOpen else { throw Self.ended }
      // Locks that are held already cost nothing. They still make a long message keep the server's limit running.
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
      guard exchange(&hasBegun, with: true) else { return try lock(andRun: query.calls) }
      guard session.isTransactionOpen else { throw Self.ended.asError(.conflict) }
      let added = locks.cover(keys: query.keys, ranges: query.ranges)
      guard locks.modes.count <= 2 * LockSet.maxCount, history?.isTooLong != true else { throw Self.exceeded }
      // Each statement sees a state of its own. So the new ones are repeated too, after the earlier ones.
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
