#if Postgres
  import ArchiveBackendKit

  /// How to reach the server, and how to set up a session. It holds the password, so it is never printed.
  struct ServerSettings: Sendable {
    /// The parameters for libpq, and others to try if those fail. A later value wins over an earlier one.
    let attempts: [[(keyword: String, value: String)]]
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
      // Locks come before each snapshot only under read committed. A plan made for a new, empty table would scan it.
      sessionSetup = """
        BEGIN ISOLATION LEVEL READ COMMITTED;
        SET statement_timeout = \(statementSeconds * 1000); SET default_transaction_isolation = 'read committed';
        SET enable_seqscan = off; SET plan_cache_mode = force_generic_plan; SET jit = off; SET client_min_messages = warning;
        SELECT set_config('synchronous_commit', '\(settings.isDurable ? "on" : "off")', false)
        WHERE \(settings.isDurable ? "current_setting('synchronous_commit') = 'off'" : "true"); COMMIT
        """
    }
  }
#endif
