#if Postgres
  import ArchiveBackendKit

  /// What is sent in one round trip: a whole transaction, or a part of one.
  struct Message {
    enum Access { case reading, writing }

    /// Nil if a transaction is open already.
    var begins: Access?
    /// Once these have run, other writers wait. They give no rows.
    var locks: [Call] = []
    var calls: [Call]
    var commits = true
    /// What later messages of this transaction will probably run.
    var laterStatements: [Statement] = []
    /// How long the server keeps the locks for a client that has gone quiet.
    var lease = Duration.seconds(5)
    /// How long it may wait for each lock, if not as long as usual.
    var lockTimeout: Duration?
  }

  /// A connection that sends messages, and works the same directly and through a pooler.
  ///
  /// A pooler may give each transaction another of the server's sessions. So behind one, every transaction brings its own
  /// settings, and prepares its statements again where a session lacks them.
  final class Session {
    let connection: Connection
    let isPooled: Bool
    let isOnStandby: Bool
    /// As SQL spells it.
    let role: String
    private let applySettings: Statement
    /// The same for a transaction without BEGIN. It fails unless that has the isolation which a commit needs.
    private let applySettingsAndCheckIsolation: Statement
    /// Behind a pooler, how many more messages get a BEGIN that they could do without. It sets their isolation, and after
    /// a failure it keeps this client on the session that has to be prepared.
    private var cautiousMessagesLeft: Int
    /// Those that this connection has prepared, in one session or another.
    private var prepared: Set<String> = []
    /// Those that the session of the open transaction is known to have.
    private var confirmed: Set<String> = []

    private static let beginSnapshot = Statement(unprepared: "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
    private static let beginReadCommitted = Statement(unprepared: "BEGIN ISOLATION LEVEL READ COMMITTED")
    private static let commit = Statement(unprepared: "COMMIT")
    private static let rollback = Statement(unprepared: "ROLLBACK")
    /// The second setting covers a client that has stopped reading an answer.
    private static let limitWaits = Statement(
      """
      SELECT set_config('idle_in_transaction_session_timeout', $1::int4::text, true),
        set_config('tcp_user_timeout', $1::int4::text, true), set_config('lock_timeout', $2::int4::text, true)
      """)
    /// libpq writes up to 8 KB at once. In the middle of anything longer, a client can be paused.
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
      isPooled = results[1].isEmpty
      role = facts[0].text ?? ""
      isOnStandby = facts[1].text == "t"
      cautiousMessagesLeft = isOnStandby ? .max : 0
    }

    /// Reads from one state.
    func read(_ calls: [Call]) throws -> [Rows] { try send(Message(begins: .reading, calls: calls)) }

    /// Returns the rows of each call. After a failure, the transaction is over.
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
      // Without BEGIN, all statements of a message are one transaction, but each sees a state of its own.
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
      // The check of the isolation must not fail a message that prepares statements.
      let sendsBegin = isFramed || isPooled && (!unprepared.isEmpty || cautiousMessagesLeft > 0)

      var steps: [Connection.Step] = []
      func execute(_ calls: [Call]) {
        steps += calls.map { .execute($0, isPrepared: runsByName($0.statement, in: message)) }
      }
      // The failed transaction has kept this client on the session that lacks a statement.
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
        // It is not known how many statements were prepared, and none can be prepared twice.
        let willPrepareAgain = !preparingAgain && (error as? ServerFailure)?.state == .unknownStatement
        if !unprepared.isEmpty, !willPrepareAgain { connection.isUsable = false }
        throw error
      }
    }

    /// Later in a transaction, a statement that the session lacks would end it.
    private func runsByName(_ statement: Statement, in message: Message) -> Bool {
      guard let name = statement.name else { return false }
      return !isPooled || message.begins != nil || confirmed.contains(name)
    }

    private func prelude(of message: Message, isLong: Bool) -> [Call] {
      var prelude: [Call] = []
      let keepsLocks = !message.locks.isEmpty && (isLong || !message.commits)
      if keepsLocks || message.lockTimeout != nil {
        // The limit also runs while a long message is on its way, so it allows for 5 MB a second.
        let size = message.calls.reduce(0) { $0 + $1.parameters.reduce(0) { $0 + $1.count } }
        let lease = Int(message.lease / .milliseconds(1)) + size / 5000
        let lockTimeout = message.lockTimeout ?? .seconds(ServerSettings.secondsBeforeRescue)
        prelude.append(Self.limitWaits(Data(int4: lease), Data(int4: Int(lockTimeout / .milliseconds(1)))))
      }
      return prelude + message.locks
    }

    /// Somewhat more than the bytes that it takes.
    private func size(of message: Message) -> Int {
      (message.locks + message.calls).reduce(1000) { size, call in
        let isNamed = runsByName(call.statement, in: message) && call.statement.name.map(prepared.contains) == true
        return call.parameters.reduce(size + 100 + (isNamed ? 0 : call.statement.sql.utf8.count)) { $0 + $1.count }
      }
    }

    /// Another client may have prepared the same in this session.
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
