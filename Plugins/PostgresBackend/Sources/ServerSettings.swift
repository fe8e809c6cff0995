#if Postgres
  import ArchiveBackendKit

  /// How to reach the server, and how to set up a session. It holds the password, so it is never printed.
  struct ServerSettings: Sendable {
    /// The parameters for libpq, and others to try if those fail. A later value wins over an earlier one.
    let attempts: [[(keyword: String, value: String)]]
    let statementSeconds: Int
    /// A list of expressions that apply our settings, to one transaction or to a whole session.
    let settingsOfTransaction: String
    let settingsOfSession: String

    /// After a wait of this length for a lock, a client looks whether its holder has stalled, and then waits again.
    static var secondsBeforeRescue: Int { 8 }

    init(_ settings: StoreSettings) throws {
      let uri =
        "postgresql://" + (settings.address.hasPrefix("//") ? String(settings.address.dropFirst(2)) : settings.address)
      // A stray @ or / would make part of a password the host or database, which errors name.
      let parts = uri.utf8.dropFirst("postgresql://".count).split(
        separator: UInt8(ascii: "@"), omittingEmptySubsequences: false)
      let isUnambiguous = parts.count == 1 || (parts.count == 2 && !parts[0].contains(UInt8(ascii: "/")))
      guard isUnambiguous, settings.address.isEmpty || settings.address.hasPrefix("/"), LibPQ.isValid(uri: uri) else {
        throw ArchiveError(
          .configuration, "the PostgreSQL URL is malformed",
          remedy: "Write postgres://user:password@host:port/database, and percent-encode @ / ? and % in the password.")
      }
      let options = settings.options.filter { Backend.ownOptions[$0.key] == nil }.map { ($0.key, $0.value) }
      var given =
        [("fallback_application_name", "ArchiveKit"), ("dbname", uri)] + options + [("client_encoding", "UTF8")]
      let resolved = LibPQ.resolved(given)
      if resolved["connect_timeout"] == nil { given.append(("connect_timeout", "10")) }
      let environment = ProcessInfo.processInfo.environment
      if settings.isReadOnly || resolved["target_session_attrs"] != "any" || environment["PGTARGETSESSIONATTRS"] != nil
      {
        attempts = [given]
      } else {
        // A service that asks for any server cannot be told from one that is silent. A writable one suits both.
        attempts =
          [[("target_session_attrs", "read-write")] + given]
          + (settings.options["service"] ?? environment["PGSERVICE"] == nil ? [] : [given])
      }
      statementSeconds = try settings.integer("statement_timeout", in: 1...86_400) ?? 30
      // The server's default can change at any moment, so a durable store never follows it to anything weaker.
      let durable = "CASE current_setting('synchronous_commit') WHEN 'remote_apply' THEN 'remote_apply' ELSE 'on' END"
      let always = [
        "synchronous_commit": settings.isDurable ? durable : "'off'",
        "statement_timeout": "'\(statementSeconds)s'", "lock_timeout": "'\(Self.secondsBeforeRescue)s'",
        // A plan that was made for a new, empty table would scan it.
        "enable_seqscan": "'off'", "plan_cache_mode": "'force_generic_plan'", "jit": "'off'",
        "client_min_messages": "'warning'",
      ]
      let ofSessionOnly = [
        // A commit has to see what was written while it waited for its locks.
        "default_transaction_isolation": "'read committed'",
        // The server then notices within 20 seconds that a client's network is gone, and frees what it held.
        "tcp_keepalives_idle": "'10'", "tcp_keepalives_interval": "'3'", "tcp_keepalives_count": "'3'",
      ]
      settingsOfTransaction = Self.expressions(setting: always, isLocal: true)
      settingsOfSession = Self.expressions(setting: always.merging(ofSessionOnly) { $1 }, isLocal: false)
    }

    private static func expressions(setting values: [String: String], isLocal: Bool) -> String {
      values.sorted { $0.key < $1.key }.map { "set_config('\($0)', \($1), \(isLocal))" }.joined(separator: ", ")
    }
  }
#endif
