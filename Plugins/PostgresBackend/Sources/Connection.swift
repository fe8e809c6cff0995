#if Postgres
  import ArchiveBackendKit
  import CLibPQ

  /// A thin wrapper of libpq's `PGconn`, on which a ``Session`` runs pipelines of statements.
  ///
  /// It uses libpq's non-blocking calls, so that it can time out if the server goes silent.
  final class Connection {
    /// One part of what is sent in a round trip.
    enum Step {
      case prepare(Statement)
      /// Asks for a statement's description, which fails unless the server session has it prepared.
      case describe(Statement)
      /// Runs a call: by its statement's name if `isPrepared`, and otherwise by sending the statement's text.
      case execute(Call, isPrepared: Bool)
      /// A sync point of the pipeline. Inside a transaction, it makes the server start its idle time-out.
      case sync
    }

    /// Whether the connection may be used again. It is cleared once the connection's state is unknown.
    var isUsable = true
    private let handle: OpaquePointer
    /// How long to wait for an answer. It is two seconds more than the server's own time-out, whose error is more
    /// precise.
    private let patience: Duration
    private var deadline = ContinuousClock.now
    private var isCommitUnconfirmed = false
    /// Whether the answer to a ``post(_:)`` has yet to be read.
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
          // When the server stops waiting for its synchronous standby, it sends only a warning and no error.
          guard let context, Connection.field("R", of: notice) == "SyncRepWaitForLSN" else { return }
          Unmanaged<Connection>.fromOpaque(context).takeUnretainedValue().isCommitUnconfirmed = true
        }, Unmanaged.passUnretained(self).toOpaque())
    }

    deinit { PQfinish(handle) }

    var socket: Int32 { PQsocket(handle) }

    /// The server's process identifier, as it was announced on connecting. A pooler announces a made-up one.
    var announcedProcess: Int32 { PQbackendPID(handle) }

    var isInTransaction: Bool { PQtransactionStatus(handle) != PQTRANS_IDLE }

    /// Whether the connection's next user would first have to wait for the answer to ``post(_:)``.
    var isAwaitingAnswer: Bool { isAnswerOwed && !isReadable }

    /// Whether an idle connection still seems open. Between statements, the server sends something only to close it.
    var isAlive: Bool { isUsable && !isReadable }

    /// Reads any outstanding answer to ``post(_:)``, and returns whether the connection can begin a new transaction.
    func isReady() -> Bool {
      if isAnswerOwed {
        isAnswerOwed = false
        let answer = try? collect(syncCount: 0)
        if answer == nil { return false }
      }
      return isAlive && !isInTransaction
    }

    /// Sends `script` without waiting for its answer, which `isReady` reads later. A failure makes the connection
    /// unusable.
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

    /// Sends all steps in one round trip, and returns the rows of each step other than a `sync`.
    func run(_ steps: [Step]) throws -> [Rows] {
      isCommitUnconfirmed = false
      do {
        guard PQenterPipelineMode(handle) == 1 else { throw lost() }
        var syncCount = 0
        for step in steps + [.sync] {
          let isSent = send(step)
          guard isSent else { throw lost() }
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

    /// Reads results until the server is ready for more, since only then has a transaction committed.
    ///
    /// `syncCount` is the number of sync points in the pipeline, or zero for a script.
    private func collect(syncCount: Int) throws -> [Rows] {
      deadline = .now + patience
      var rows: [Rows] = []
      var failure: ServerFailure?
      var syncsLeft = syncCount
      // libpq returns one nil result after each statement's results, and a script ends at the first. In a pipeline,
      // sixteen in a row mean that the expected results will never come, so that is thrown as a lost connection.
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

    /// Reads what has arrived. With TLS it tries up to three times, since some versions of libpq leave part of a TLS
    /// record in a buffer, where `poll` does not see it.
    private func consumeInput() throws {
      for _ in 0..<(PQsslInUse(handle) == 1 ? 3 : 1) {
        guard PQconsumeInput(handle) == 1 else { throw lost() }
        if PQtransactionStatus(handle) == PQTRANS_ACTIVE, PQisBusy(handle) == 0 { return }
      }
    }

    /// Asks the server to cancel the running statement. A statement that was merely abandoned would keep running or
    /// waiting on the server, and could commit at any later time.
    private func cancelStatement() {
      // The request could arrive late and cancel a later statement, so never use this connection again.
      isCancelling = true
      isUsable = false
      deadline = max(deadline, .now + .seconds(2))
      let request = UInt(bitPattern: PQgetCancel(handle))
      // PQcancel blocks while the server is silent, so it gets its own thread. The statement's answer shows whether it
      // worked.
      Thread.detachNewThread {
        var message = [CChar](repeating: 0, count: 256)
        PQcancel(OpaquePointer(bitPattern: request), &message, Int32(message.count))
        PQfreeCancel(OpaquePointer(bitPattern: request))
      }
    }

    /// Marks the connection as unusable, and returns the failure to throw.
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
