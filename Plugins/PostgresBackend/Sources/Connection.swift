#if Postgres
  import ArchiveBackendKit
  import CLibPQ

  /// A `PGconn`, driven without blocking so that a server that has gone silent cannot hold a call for ever.
  final class Connection {
    /// One part of what is sent in a round trip.
    enum Step {
      case prepare(Statement)
      /// Fails unless the session has the statement.
      case describe(Statement)
      /// Without `isPrepared`, the statement's text is sent along.
      case execute(Call, isPrepared: Bool)
      /// Inside a transaction, this makes the server start its limit on idle time.
      case sync
    }

    /// False once the connection's state is unknown.
    var isUsable = true
    private let handle: OpaquePointer
    /// A little longer than the server's own limit, whose error is the more precise.
    private let patience: Duration
    private var deadline = ContinuousClock.now
    private var isCommitUnconfirmed = false
    private(set) var isAnswerOwed = false
    private var isCancelling = false

    init(_ settings: ServerSettings) throws {
      var connected: OpaquePointer?
      for parameters in settings.attempts where PQstatus(connected) != CONNECTION_OK {
        PQfinish(connected)
        connected = LibPQ.connect(parameters)
      }
      guard let connected else { throw ServerFailure(message: "out of memory") }
      handle = connected
      patience = .seconds(settings.statementSeconds + 2)
      guard PQstatus(handle) == CONNECTION_OK, PQsetnonblocking(handle, 1) == 0 else { throw lost() }
      PQsetNoticeReceiver(
        handle,
        { context, notice in
          // The server only warns when it stops waiting for its synchronous standby.
          guard let context, Connection.field("R", of: notice) == "SyncRepWaitForLSN" else { return }
          Unmanaged<Connection>.fromOpaque(context).takeUnretainedValue().isCommitUnconfirmed = true
        }, Unmanaged.passUnretained(self).toOpaque())
    }

    deinit { PQfinish(handle) }

    var socket: Int32 { PQsocket(handle) }

    /// The server's process, as the other side has named it. A pooler makes a number up.
    var announcedProcess: Int32 { PQbackendPID(handle) }

    var isInTransaction: Bool { PQtransactionStatus(handle) != PQTRANS_IDLE }

    /// Whether using it now would first have to wait for the answer to ``post(_:)``.
    var isAwaitingAnswer: Bool { isAnswerOwed && !isReadable }

    /// Between statements there is nothing to read, unless it is the server's farewell.
    var isAlive: Bool { isUsable && !isReadable }

    func isReady() -> Bool {
      if exchange(&isAnswerOwed, with: false), (try? collect(syncCount: 0)) == nil { return false }
      return isAlive && !isInTransaction
    }

    /// Sends a statement whose answer only the connection's next user waits for. If it fails, the connection is dropped.
    func post(_ script: String) {
      isAnswerOwed = isUsable && PQsendQuery(handle, script) == 1 && PQflush(handle) == 0
      isUsable = isAnswerOwed
    }

    func discardNotifications() throws {
      try consumeInput()
      while let notification = PQnotifies(handle) { PQfreemem(notification) }
    }

    /// Runs statements without parameters, as one transaction. Returns the rows of each, as text.
    @discardableResult
    func run(script: String) throws -> [Rows] {
      guard PQsendQuery(handle, script) == 1 else { throw lost() }
      return try collect(syncCount: 0)
    }

    /// Sends all steps in one round trip. Returns the rows of each that is no sync.
    func run(_ steps: [Step]) throws -> [Rows] {
      isCommitUnconfirmed = false
      do {
        guard PQenterPipelineMode(handle) == 1 else { throw lost() }
        var syncCount = 0
        for step in steps + [.sync] {
          guard send(step) else { throw lost() }
          if case .sync = step { syncCount += 1 }
        }
        let rows = try collect(syncCount: syncCount)
        guard isCommitUnconfirmed else { return rows }
        throw ServerFailure(message: "the commit was not confirmed by the synchronous standby")
      } catch var failure as ServerFailure {
        failure.mayHaveCommitted = isCommitUnconfirmed || failure.isConnectionLost && failure.state != .idleTooLong
        throw failure
      }
    }

    private var isReadable: Bool {
      var socket = pollfd(fd: socket, events: Int16(POLLIN), revents: 0)
      return poll(&socket, 1, 0) != 0
    }

    private func send(_ step: Step) -> Bool {
      switch step {
      case .sync: return PQpipelineSync(handle) == 1
      case .prepare(let statement): return PQsendPrepare(handle, statement.name ?? "", statement.sql, 0, nil) == 1
      case .describe(let statement): return PQsendDescribePrepared(handle, statement.name ?? "") == 1
      case .execute(let call, let isPrepared):
        let count = Int32(call.parameters.count)
        let lengths = call.parameters.map { Int32(clamping: $0.count) }
        let binary = lengths.map { _ in Int32(1) }
        return LibPQ.withPointers(to: call.parameters) { values in
          if isPrepared, let name = call.statement.name {
            return PQsendQueryPrepared(handle, name, count, values, lengths, binary, 1) == 1
          }
          return PQsendQueryParams(handle, call.statement.sql, count, nil, values, lengths, binary, 1) == 1
        }
      }
    }

    /// Reads until the server is ready again, since only then has a transaction committed. A script has no syncs.
    private func collect(syncCount: Int) throws -> [Rows] {
      deadline = .now + patience
      var rows: [Rows] = []
      var failure: ServerFailure?
      var syncsLeft = syncCount
      // One empty result follows each statement's. More in a row mean that libpq has nothing left to give.
      var emptyResults = 0
      while syncCount == 0 || syncsLeft > 0 {
        try awaitResult()
        guard let result = PQgetResult(handle) else {
          emptyResults += 1
          guard PQstatus(handle) == CONNECTION_OK, emptyResults < 16 else { throw lost() }
          if syncCount > 0 { continue } else { break }
        }
        defer { PQclear(result) }
        emptyResults = 0
        switch PQresultStatus(result) {
        case PGRES_PIPELINE_SYNC: syncsLeft -= 1
        case PGRES_TUPLES_OK, PGRES_COMMAND_OK:
          let columns = 0..<PQnfields(result)
          rows.append((0..<PQntuples(result)).map { row in columns.map { Self.value(row, $0, of: result) } })
        case PGRES_PIPELINE_ABORTED: continue
        default:
          let message = Self.field("M", of: result)
          let state = Self.field("C", of: result).map(ServerFailure.State.init)
          guard Self.field("V", of: result) == "ERROR" else { throw lost(message, state: state) }
          failure = failure ?? ServerFailure(message: message ?? "a statement failed", state: state)
        }
      }
      if syncCount > 0, PQexitPipelineMode(handle) != 1 { isUsable = false }
      guard let failure else { return rows }
      if failure.state == .readOnlyServer { isUsable = false }
      if failure.state == .cancelled, StoreCall.current?.isCancelled == true { throw CancellationError() }
      throw failure
    }

    private func awaitResult() throws {
      while true {
        let unsent = PQflush(handle)
        guard unsent >= 0 else { throw lost() }
        if PQisBusy(handle) == 0 { return }
        var socket = pollfd(fd: socket, events: Int16(unsent == 1 ? POLLIN | POLLOUT : POLLIN), revents: 0)
        let ready = poll(&socket, 1, 50)
        guard ready >= 0 || errno == EINTR else { throw lost() }
        try consumeInput()
        guard ready == 0 || deadline < .now else { continue }
        if !isCancelling, deadline < .now || StoreCall.current?.isCancelled == true {
          cancelStatement()
        } else if deadline < .now {
          var failure = lost("the server did not answer in time")
          failure.isTimeout = true
          throw failure
        }
      }
    }

    /// Some versions of libpq leave part of a TLS record in a buffer, where `poll` does not see it.
    private func consumeInput() throws {
      for _ in 0..<(PQsslInUse(handle) == 1 ? 3 : 1) {
        guard PQconsumeInput(handle) == 1 else { throw lost() }
        if PQtransactionStatus(handle) == PQTRANS_ACTIVE, PQisBusy(handle) == 0 { return }
      }
    }

    /// An abandoned statement would keep its place on the server, and could commit at any later time.
    private func cancelStatement() {
      // The request could hit a later statement, so this connection has none.
      isCancelling = true
      isUsable = false
      deadline = max(deadline, .now + .seconds(2))
      let request = UInt(bitPattern: PQgetCancel(handle))
      // Sending it blocks for as long as the server is silent. The statement's own answer tells whether it worked.
      Thread.detachNewThread {
        var message = [CChar](repeating: 0, count: 256)
        PQcancel(OpaquePointer(bitPattern: request), &message, Int32(message.count))
        PQfreeCancel(OpaquePointer(bitPattern: request))
      }
    }

    private func lost(_ message: String? = nil, state: ServerFailure.State? = nil) -> ServerFailure {
      isUsable = false
      let text =
        message ?? String(cString: PQerrorMessage(handle)).split(whereSeparator: \.isWhitespace).joined(separator: " ")
      return ServerFailure(message: text, state: state, isConnectionLost: true)
    }

    private static func value(_ row: Int32, _ column: Int32, of result: OpaquePointer) -> Data? {
      guard PQgetisnull(result, row, column) == 0, let bytes = PQgetvalue(result, row, column) else { return nil }
      return Data(bytes: bytes, count: Int(PQgetlength(result, row, column)))
    }

    /// A field of an error or notice, by the protocol's letter for it.
    private static func field(_ letter: Unicode.Scalar, of result: OpaquePointer?) -> String? {
      PQresultErrorField(result, Int32(letter.value)).map { String(cString: $0) }
    }
  }
#endif
