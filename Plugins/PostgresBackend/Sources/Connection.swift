#if Postgres
  import ArchiveCore
  import CLibPQ
  import StoreSupport

  /// A `PGconn`, driven without blocking so that a server that has gone silent cannot hold a call for ever.
  final class Connection {
    /// False once the connection's state is unknown.
    private(set) var isUsable = true
    private let handle: OpaquePointer
    /// A little longer than the server's own limit, whose error is the more precise.
    private let patience: Duration
    private var deadline = ContinuousClock.now
    private var prepared: Set<String> = []
    private var isCommitUnconfirmed = false

    init(_ settings: ServerSettings) throws {
      let connected = LibPQ.withPointers(to: settings.parameters.map { Data($0.keyword.utf8) + [0] }) { keywords in
        LibPQ.withPointers(to: settings.parameters.map { Data($0.value.utf8) + [0] }) {
          PQconnectdbParams(keywords, $0, 1)
        }
      }
      guard let connected else { throw ServerFailure(message: "out of memory") }
      (handle, patience) = (connected, .seconds(settings.statementSeconds + 2))
      guard PQstatus(handle) == CONNECTION_OK, PQsetnonblocking(handle, 1) == 0 else { throw lost() }
      PQsetNoticeReceiver(
        handle,
        { context, notice in
          // The server only warns when it stops waiting for its synchronous standby.
          guard let context, Connection.field("R", of: notice) == "SyncRepWaitForLSN" else { return }
          Unmanaged<Connection>.fromOpaque(context).takeUnretainedValue().isCommitUnconfirmed = true
        }, Unmanaged.passUnretained(self).toOpaque())
      try run(script: settings.sessionSetup)
    }

    deinit { PQfinish(handle) }

    /// An idle connection has nothing to read, unless it is the server's farewell.
    var hasHungUp: Bool {
      var socket = pollfd(fd: PQsocket(handle), events: Int16(POLLIN), revents: 0)
      return poll(&socket, 1, 0) != 0
    }

    /// Runs statements without parameters, as one transaction.
    func run(script: String) throws {
      guard PQsendQuery(handle, script) == 1 else { throw lost() }
      _ = try collect(isPipeline: false)
    }

    /// Runs the calls as one transaction. Returns the first column of the last one's rows.
    func run(_ calls: [Call]) throws -> [Data?] {
      for (statement, _) in calls where !prepared.contains(statement.name) {
        guard PQsendPrepare(handle, statement.name, statement.sql, 0, nil) == 1 else { throw lost() }
        _ = try collect(isPipeline: false)
        prepared.insert(statement.name)
      }
      isCommitUnconfirmed = false
      let isPipeline = calls.count > 1
      do {
        guard !isPipeline || PQenterPipelineMode(handle) == 1 else { throw lost() }
        for call in calls { try send(call) }
        guard !isPipeline || PQpipelineSync(handle) == 1 else { throw lost() }
        let rows = try collect(isPipeline: isPipeline)
        guard isCommitUnconfirmed else { return rows }
        throw ServerFailure(message: "the commit was not confirmed by the synchronous standby")
      } catch var failure as ServerFailure {
        failure.mayHaveCommitted = failure.isConnectionLost || isCommitUnconfirmed
        throw failure
      }
    }

    private func send(_ call: Call) throws {
      let lengths = call.parameters.map { Int32(clamping: $0.count) }
      let sent = LibPQ.withPointers(to: call.parameters) { values in
        PQsendQueryPrepared(
          handle, call.statement.name, Int32(lengths.count), values, lengths, lengths.map { _ in 1 }, 1)
      }
      guard sent == 1 else { throw lost() }
    }

    /// Reads until the server is ready again, since only then has a transaction committed.
    private func collect(isPipeline: Bool) throws -> [Data?] {
      deadline = .now + patience
      var rows: [Data?] = []
      var failure: ServerFailure?
      var emptyResults = 0
      results: while true {
        try awaitResult()
        guard let result = PQgetResult(handle) else {
          emptyResults += 1
          guard PQstatus(handle) == CONNECTION_OK, emptyResults < 8 else { throw lost() }
          if isPipeline { continue } else { break }
        }
        defer { PQclear(result) }
        switch PQresultStatus(result) {
        case PGRES_PIPELINE_SYNC: break results
        case PGRES_TUPLES_OK, PGRES_COMMAND_OK: rows = (0..<PQntuples(result)).map { Self.value(at: $0, of: result) }
        case PGRES_PIPELINE_ABORTED: continue
        default:
          let message = Self.field("M", of: result)
          guard Self.field("V", of: result) == "ERROR" else { throw lost(message, state: Self.field("C", of: result)) }
          failure =
            failure ?? ServerFailure(message: message ?? "a statement failed", state: Self.field("C", of: result))
        }
      }
      if isPipeline, PQexitPipelineMode(handle) != 1 { isUsable = false }
      guard let failure else { return rows }
      if failure.state == "25006" { isUsable = false }
      throw failure
    }

    private func awaitResult() throws {
      while true {
        let unsent = PQflush(handle)
        guard unsent >= 0 else { throw lost() }
        if PQisBusy(handle) == 0 { return }
        var socket = pollfd(fd: PQsocket(handle), events: Int16(unsent == 1 ? POLLIN | POLLOUT : POLLIN), revents: 0)
        let milliseconds = Int32(clamping: Int((deadline - .now) / .milliseconds(1)))
        let ready = milliseconds > 0 ? poll(&socket, 1, milliseconds) : 0
        guard ready != 0 else {
          var failure = lost("the server did not answer in time")
          failure.isTimeout = true
          throw failure
        }
        guard ready > 0 || errno == EINTR, PQconsumeInput(handle) == 1 else { throw lost() }
      }
    }

    private func lost(_ message: String? = nil, state: String? = nil) -> ServerFailure {
      isUsable = false
      let text =
        message ?? String(cString: PQerrorMessage(handle)).split(whereSeparator: \.isWhitespace).joined(separator: " ")
      return ServerFailure(message: text, state: state, isConnectionLost: true)
    }

    private static func value(at row: Int32, of result: OpaquePointer) -> Data? {
      PQgetisnull(result, row, 0) == 1
        ? nil : ByteView(PQgetvalue(result, row, 0), count: Int(PQgetlength(result, row, 0))).data
    }

    /// A field of an error or notice, by the protocol's letter for it.
    private static func field(_ letter: Unicode.Scalar, of result: OpaquePointer?) -> String? {
      PQresultErrorField(result, Int32(letter.value)).map { String(cString: $0) }
    }
  }
#endif
