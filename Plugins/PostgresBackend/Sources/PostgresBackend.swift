@_exported import ArchiveCore

#if Postgres
  extension Backend {
    /// `postgres://user@host1,host2/db?table=archives`: a table that the instances of a service share.
    public static let postgres = Backend(
      scheme: "postgres", aliases: ["postgresql"],
      summary: "A PostgreSQL table, shared between hosts: postgres://user@host1,host2/db",
      options: Dictionary(LibPQ.keywords.map { ($0, "as in libpq") }) { first, _ in first }.merging(ownOptions) {
        _, own in own
      }, capabilities: PostgresStore.capabilities
    ) { try PostgresStore(settings: $0) }

    static let ownOptions = [
      "table": "the table's name (archives)",
      "schema": "the table's schema; by default the search path decides",
      "pool_size": "the greatest number of connections (10)",
      "pool_timeout": "seconds to wait for a free connection (30)",
      "statement_timeout": "seconds that a statement may run (30)",
    ]
  }
#endif
