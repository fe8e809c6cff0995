#if Postgres
  import ArchiveCore

  /// How to reach the server, and how to set up a session. It holds the password, so it is never printed.
  struct ServerSettings: Sendable {
    /// For libpq, where a later value wins over an earlier one.
    let parameters: [(keyword: String, value: String)]
    let statementSeconds: Int
    let sessionSetup: String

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
      let environment = ProcessInfo.processInfo.environment
      var defaults = [("fallback_application_name", "ArchiveKit")]
      if environment["PGCONNECT_TIMEOUT"] == nil { defaults.append(("connect_timeout", "10")) }
      if environment["PGTARGETSESSIONATTRS"] == nil, !settings.isReadOnly {
        defaults.append(("target_session_attrs", "read-write"))
      }
      let given = settings.options.filter { Backend.ownOptions[$0.key] == nil }.map { ($0.key, $0.value) }
      parameters = defaults + [("dbname", uri)] + given + [("client_encoding", "UTF8")]
      statementSeconds = try settings.integer("statement_timeout", in: 1...86_400) ?? 30
      // Locks come before each snapshot only under read committed. A plan made for a new, empty table would scan it.
      sessionSetup = """
        SET statement_timeout = \(statementSeconds * 1000); SET default_transaction_isolation = 'read committed';
        SET enable_seqscan = off; SET plan_cache_mode = force_generic_plan; SET jit = off; SET client_min_messages = warning;
        SELECT set_config('synchronous_commit', '\(settings.isDurable ? "on" : "off")', false)
        WHERE \(settings.isDurable ? "current_setting('synchronous_commit') = 'off'" : "true")
        """
    }
  }
#endif
