#if Postgres
  import ArchiveBackendKit

  /// The statements that a ``Session`` sends in one round trip: a whole transaction, or a part of one.
  struct Message {
    enum Access { case reading, writing }

    /// The kind of transaction that this message begins, or nil if it continues an open one.
    var begins: Access?
    /// The calls that take locks. They run before `calls`, and their rows are not returned.
    var locks: [Call] = []
    var calls: [Call]
    var commits = true
    /// The statements that later messages of this transaction will probably run, so that this one can prepare them.
    var laterStatements: [Statement] = []
    /// How long the server keeps the locks if this client goes silent.
    var lease = Duration.seconds(5)
    /// How long to wait for each lock, or nil for the usual `ServerSettings.secondsBeforeRescue`.
    var lockTimeout: Duration?
  }

  /// Sends each ``Message`` over a ``Connection``, adding `BEGIN`, `COMMIT`, settings and statement preparation as
  /// needed.
  ///
  /// It works both directly and through a connection pooler such as PgBouncer, which may run each transaction in a
  /// different server session. So behind a pooler, every transaction applies its own settings, and prepares its
  /// statements again if its server session lacks them.
  final class Session {
    let connection: Connection
    let isPooled: Bool
    let isOnStandby: Bool
    /// The name of the current role, quoted for use in SQL.
    let role: String
    /// Applies the store's settings to the current transaction. It is needed only behind a pooler.
    private let applySettings: Statement
    /// `applySettings` for a transaction without `BEGIN`. It fails unless the isolation is READ COMMITTED, as commits
    /// need.
    private let applySettingsAndCheckIsolation: Statement
    /// Behind a pooler, how many more messages get an explicit `BEGIN` even if they need none.
    ///
    /// That sets their isolation level. It also keeps this client on the same server session after a failure, so that a
    /// missing statement can be prepared in the session that lacks it.
    private var cautiousMessagesLeft: Int
    /// The names of the statements that this connection has prepared, in whichever server session.
    private var prepared: Set<String> = []
    /// Behind a pooler, the names of the statements that the open transaction's server session is known to have.
    private var confirmed: Set<String> = []

    private static let beginSnapshot = Statement(unprepared: "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
    private static let beginReadCommitted = Statement(unprepared: "BEGIN ISOLATION LEVEL READ COMMITTED")
    private static let commit = Statement(unprepared: "COMMIT")
    private static let rollback = Statement(unprepared: "ROLLBACK")
    /// Sets a transaction's lease and lock time-out, in milliseconds. `tcp_user_timeout` extends the lease to a client
    /// that has stopped reading an answer.
    private static let limitWaits = Statement(
      """
      SELECT set_config('idle_in_transaction_session_timeout', $1::int4::text, true),
        set_config('tcp_user_timeout', $1::int4::text, true), set_config('lock_timeout', $2::int4::text, true)
      """)
    /// The size up to which a message is sure to be sent whole. libpq writes up to 8 KB at once, so a client can be
    /// paused in the middle of a longer message, while it already holds locks.
    private static var largestSingleWrite: Int { 7500 }

    init(_ settings: ServerSettings) throws {
      connection = try Connection(settings)
      applySettings = Statement("SELECT " + settings.settingsOfTransaction)
      applySettingsAndCheckIsolation = Statement(
        applySettings.sql + ", set_config('transaction_isolation', 'read committed', true)")
      let results = try connection.run(
        script: """
          BEGIN ISOLATION LEVEL READ COMMITTED;
          SELECT \(settings.settingsOfSession) WHERE pg_backend_pid() = \(connection.announcedProcess);
          SELECT quote_ident(current_user), pg_is_in_recovery(); COMMIT
          """)
      guard results.count == 4, let facts = results[2].first else {
        throw ServerFailure(message: "an answer is missing")
      }
      // A pooler announces a made-up process identifier, so the second statement gives a row only on a direct
      // connection.
      isPooled = results[1].isEmpty
      role = facts[0].text ?? ""
      isOnStandby = facts[1].text == "t"
      cautiousMessagesLeft = isOnStandby ? .max : 0
    }

    /// Runs `calls` on one state, in one round trip, and returns the rows of each.
    func read(_ calls: [Call]) throws -> [Rows] { try send(Message(begins: .reading, calls: calls)) }

    /// Sends a message, and returns the rows of each of its `calls`. If this throws, the transaction has ended.
    func send(_ message: Message) throws -> [Rows] {
      do {
        do {
          return try exchange(message, preparingAgain: false)
        } catch let failure as ServerFailure where failure.state == .unknownStatement && message.begins != nil {
          cautiousMessagesLeft = max(cautiousMessagesLeft, 1000)
          return try exchange(message, preparingAgain: true)
        } catch let failure as ServerFailure where failure.state == .isolationIsFixed && cautiousMessagesLeft == 0 {
          cautiousMessagesLeft = .max
          return try send(message)
        }
      } catch var failure as ServerFailure {
        abandonTransaction()
        if !message.commits { failure.mayHaveCommitted = false }
        throw failure
      }
    }

    var isTransactionOpen: Bool { connection.isUsable && connection.isInTransaction && !connection.isAnswerOwed }

    func abandonTransaction() { if isTransactionOpen { connection.post("ROLLBACK") } }

    private func exchange(_ message: Message, preparingAgain: Bool) throws -> [Rows] {
      let isLong = !message.locks.isEmpty && size(of: message) > Self.largestSingleWrite
      let isWhole = message.begins != nil && message.commits
      // Whether the message needs an explicit transaction. Without BEGIN, its statements are still one transaction, but
      // that ends at the next sync, and each statement sees its own state.
      let isFramed = !isWhole || isLong || message.begins == .reading && message.calls.count > 1
      var prelude = prelude(of: message, isLong: isLong)
      if isPooled, message.begins != nil {
        prelude.insert(isFramed ? applySettings() : applySettingsAndCheckIsolation(), at: 0)
      }
      let statements = (prelude + message.calls).map(\.statement) + message.laterStatements
      var unprepared: [Statement] = []
      for statement in statements where runsByName(statement, in: message) && !unprepared.contains(statement) {
        if preparingAgain || statement.name.map(prepared.contains) == false { unprepared.append(statement) }
      }
      // Send BEGIN when preparing behind a pooler, so that the isolation check cannot fail. A failure in a message that
      // prepares statements costs the connection.
      let sendsBegin = isFramed || isPooled && (!unprepared.isEmpty || cautiousMessagesLeft > 0)

      var steps: [Connection.Step] = []
      func execute(_ calls: [Call]) {
        steps += calls.map { .execute($0, isPrepared: runsByName($0.statement, in: message)) }
      }
      // The failed transaction was left open to keep this client on the server session that lacks a statement.
      if preparingAgain, connection.isInTransaction { execute([Self.rollback()]) }
      if sendsBegin, let access = message.begins {
        execute([access == .reading && isFramed ? Self.beginSnapshot() : Self.beginReadCommitted()])
      }
      if isPooled || preparingAgain, !unprepared.isEmpty { execute([Self.deallocating(unprepared)]) }
      steps += unprepared.map(Connection.Step.prepare)
      if isPooled { steps += message.laterStatements.map(Connection.Step.describe) }
      execute(prelude)
      let firstResult = steps.count
      if isLong { steps.append(.sync) }
      execute(message.calls)
      if sendsBegin, message.commits { execute([Self.commit()]) }

      do {
        let results = try connection.run(steps)
        cautiousMessagesLeft = max(cautiousMessagesLeft - 1, 0)
        prepared.formUnion(unprepared.compactMap(\.name))
        if isPooled, message.begins != nil, !message.commits { confirmed = Set(statements.compactMap(\.name)) }
        return Array(results.dropFirst(firstResult).prefix(message.calls.count))
      } catch {
        // Drop the connection: it is unknown which statements were prepared, and preparing one twice is an error.
        let willPrepareAgain = !preparingAgain && (error as? ServerFailure)?.state == .unknownStatement
        if !unprepared.isEmpty, !willPrepareAgain { connection.isUsable = false }
        throw error
      }
    }

    /// Whether to run `statement` by its prepared name, rather than send its text.
    ///
    /// Behind a pooler, a later message of a transaction uses only `confirmed` names. A missing statement would abort
    /// the transaction, and only a first message can be retried.
    private func runsByName(_ statement: Statement, in message: Message) -> Bool {
      guard let name = statement.name else { return false }
      return !isPooled || message.begins != nil || confirmed.contains(name)
    }

    private func prelude(of message: Message, isLong: Bool) -> [Call] {
      var prelude: [Call] = []
      let keepsLocks = !message.locks.isEmpty && (isLong || !message.commits)
      if keepsLocks || message.lockTimeout != nil {
        // The lease also runs while a long message is being sent, so add one second for each 5 MB.
        let size = message.calls.reduce(0) { $0 + $1.parameters.reduce(0) { $0 + $1.count } }
        let lease = Int(message.lease / .milliseconds(1)) + size / 5000
        let lockTimeout = message.lockTimeout ?? .seconds(ServerSettings.secondsBeforeRescue)
        prelude.append(Self.limitWaits(Data(int4: lease), Data(int4: Int(lockTimeout / .milliseconds(1)))))
      }
      return prelude + message.locks
    }

    /// A generous estimate of the bytes that a message takes on the wire.
    private func size(of message: Message) -> Int {
      (message.locks + message.calls).reduce(1000) { size, call in
        let isNamed = runsByName(call.statement, in: message) && call.statement.name.map(prepared.contains) == true
        return call.parameters.reduce(size + 100 + (isNamed ? 0 : call.statement.sql.utf8.count)) { $0 + $1.count }
      }
    }

    /// A call that drops those of `statements` that the server session already has, so that they can be prepared again.
    /// Behind a pooler, another client may have prepared them in that session.
    private static func deallocating(_ statements: [Statement]) -> Call {
      let names = statements.compactMap(\.name).map { "'\($0)'" }.joined(separator: ", ")
      return Statement(
        unprepared: """
          DO $$ DECLARE known text; BEGIN
            FOR known IN SELECT name FROM pg_prepared_statements WHERE name IN (\(names))
            LOOP EXECUTE 'DEALLOCATE ' || known; END LOOP;
          END $$
          """)()
    }
  }
#endif
