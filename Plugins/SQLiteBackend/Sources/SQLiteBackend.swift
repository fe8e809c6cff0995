@_exported import ArchiveCore

#if SQLite
  extension Backend {
    /// The `sqlite:` backend, which keeps all values in one SQLite database in WAL mode.
    ///
    /// Its URLs name the file, as in `sqlite:///dir/app.db`. The option `busy_timeout` gives the seconds to wait while
    /// another program has the database locked, 5 by default. Use a local file system.
    public static let sqlite = Backend(
      scheme: "sqlite", summary: "One SQLite file: sqlite:///dir/app.db",
      options: ["busy_timeout": "seconds to wait while another program has the database locked (5)"],
      capabilities: SQLiteStore.capabilities
    ) { try SQLiteStore(settings: $0) }
  }
#endif
