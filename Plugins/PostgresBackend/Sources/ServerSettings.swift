#if Postgres
  import ArchiveBackendKit

  /// How a ``Connection`` reaches the server, and how a ``Session`` is set up. It holds the password, so never print
  /// it.
  struct ServerSettings: Sendable {
    /// The lists of libpq parameters to connect with, tried in order. Within a list, a later value overrides an earlier
    /// one.
    let attempts: [[(keyword: String, value: String)]]
    let statementSeconds: Int
    /// A list of SQL expressions that apply the store's settings to the current transaction, for use behind a pooler.
    let settingsOfTransaction: String
    /// A list of SQL expressions that apply the store's settings to a whole server session.
    let settingsOfSession: String

    /// How long a client waits for a lock before it checks whether the holder has stalled. It then waits again.
    static var secondsBeforeRescue: Int { 8 }

    init(_ settings: StoreSettings) throws {
      let uri =
        "postgresql://" + (settings.address.hasPrefix("//") ? String(settings.address.dropFirst(2)) : settings.address)
      // Refuse an unescaped @ or / in a password. Part of the password would become the host or database, which errors
      // quote.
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
        // Prefer a writable server. libpq reports "any" both if a service file asks for it and if nothing was
        // specified, and a writable server suits both cases. With a service, fall back to the parameters as given.
        attempts =
          [[("target_session_attrs", "read-write")] + given]
          + (settings.options["service"] ?? environment["PGSERVICE"] == nil ? [] : [given])
      }
      statementSeconds = try settings.integer("statement_timeout", in: 1...86_400) ?? 30
      // The server's default can change at any moment, so a durable store sets `on` itself, unless the default is
      // stronger.
      let durable = "CASE current_setting('synchronous_commit') WHEN 'remote_apply' THEN 'remote_apply' ELSE 'on' END"
      let always = [
        "synchronous_commit": settings.isDurable ? durable : "'off'",
        "statement_timeout": "'\(statementSeconds)s'", "lock_timeout": "'\(Self.secondsBeforeRescue)s'",
        // The server caches query plans, and one that was made while the table was new and empty would keep scanning
        // the whole table.
        "enable_seqscan": "'off'", "plan_cache_mode": "'force_generic_plan'", "jit": "'off'",
        "client_min_messages": "'warning'",
      ]
      let ofSessionOnly = [
        // A commit has to see what was written while it waited for its locks.
        "default_transaction_isolation": "'read committed'",
        // With these keep-alive settings, the server notices within 20 seconds that a client's network is gone, and
        // frees its locks.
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
