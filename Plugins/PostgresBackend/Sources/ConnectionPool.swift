#if Postgres
  import ArchiveBackendKit

  /// Lends each connection to one thread at a time, and opens them as they are needed.
  final class ConnectionPool: Sendable {
    private struct State {
      var idle: [Connection] = []
      var lent = 0
      var isClosed = false
    }

    private let size: Int
    private let waitSeconds: Int
    private let connect: @Sendable () throws -> Connection
    private let state = Monitor(State())

    init(size: Int, waitSeconds: Int, connect: @escaping @Sendable () throws -> Connection) {
      (self.size, self.waitSeconds, self.connect) = (size, waitSeconds, connect)
    }

    func use<Result>(_ body: (Connection) throws -> Result) throws -> Result {
      let connection = try borrow()
      defer { giveBack(connection) }
      return try body(connection)
    }

    func borrow() throws -> Connection {
      let idle = try reserve()
      do {
        try StoreCall.current?.endWaiting()
        // Finding out now that the server has gone spares a write an unknown outcome.
        if let idle, idle.isReady() { return idle }
        return try connect()
      } catch {
        giveBack(nil)
        throw (error as? ServerFailure)?.asError(.storage) ?? error
      }
    }

    func giveBack(_ connection: Connection?) {
      state.withLock { state in
        state.lent -= 1
        if let connection, connection.isUsable, !state.isClosed { state.idle.append(connection) }
      }
      state.wakeOne()
    }

    func dropIdleConnections() { _ = state.withLock { exchange(&$0.idle, with: []) } }

    func close() {
      state.withLock { $0.isClosed = true }
      dropIdleConnections()
      state.wakeAll()
    }

    /// Nil is the right to open a connection.
    private func reserve() throws -> Connection? {
      let call = StoreCall.current
      try call?.beginWaiting()
      let seconds = Double(waitSeconds) - (call?.timeInQueue ?? .zero) / .seconds(1)
      return try state.withLock(when: { $0.isClosed || $0.lent < size }, orAfter: seconds) { state in
        if state.isClosed { throw ArchiveError.closedStore }
        guard state.lent < size else {
          throw ArchiveError(
            .storage, "all \(size) connections stayed busy for \(waitSeconds) s",
            remedy: "Raise pool_size or pool_timeout.")
        }
        state.lent += 1
        return state.idle.popLast()
      }
    }
  }
#endif
