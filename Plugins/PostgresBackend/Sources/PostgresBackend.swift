@_exported import ArchiveCore

#if Postgres
  extension Backend {
    /// The `postgres:` backend, which keeps values in a PostgreSQL table that programs on many hosts can share.
    ///
    /// Its URLs are libpq's, as in `postgres://user@host1,host2/db?table=archives`, and may also start with
    /// `postgresql:`. Besides libpq's options, it takes `table`, `schema`, `pool_size`, `pool_timeout` and
    /// `statement_timeout`. The first write creates the table. Each read and each commit costs at least one round trip
    /// to the server.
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
