@_exported import ArchiveCore

#if SQLite
  extension Backend {
    /// `sqlite:///dir/app.db`: one SQLite file.
    public static let sqlite = Backend(
      scheme: "sqlite", summary: "One SQLite file: sqlite:///dir/app.db",
      options: ["busy_timeout": "seconds to wait while another program has the database locked (5)"],
      capabilities: SQLiteStore.capabilities
    ) { try SQLiteStore(settings: $0) }
  }
#endif
