@_exported import ArchiveCore
@_exported import DefaultsBackend
@_exported import FileBackend
@_exported import LMDBBackend
@_exported import ZlibBackend

#if Postgres
  @_exported import PostgresBackend
#endif

extension BackendRegistry {
  /// All backends of this package; PostgreSQL only with the package trait `Postgres`.
  public static var standard: BackendRegistry {
    let embedded: BackendRegistry = [.file, .documents, .defaults, .lmdb, .zlib, .memory]
    #if Postgres
      return embedded.adding(.postgres)
    #else
      return embedded
    #endif
  }
}

extension Archives {
  /// Opens the store that a URL names, on a standard backend. A bare path means `file:`.
  public init(url: String) throws { try self.init(url: url, backends: .standard) }

  /// Opens the store that a configuration names, on a standard backend.
  public init(configuration: StoreConfiguration) throws {
    try self.init(configuration: configuration, backends: .standard)
  }

  /// Opens the URL in `ARCHIVE_STORE_URL`, else the file named by `ARCHIVE_STORE_CONFIG`, else the default URL.
  public static func fromEnvironment(default defaultURL: String? = nil) throws -> Archives {
    try fromEnvironment(default: defaultURL, backends: .standard)
  }
}
