@_exported import ArchiveCore
@_exported import DefaultsBackend
@_exported import FileBackend
@_exported import ZlibBackend

#if Encryption
  @_exported import EncryptionBackend
#endif
#if LMDB
  @_exported import LMDBBackend
#endif
#if Postgres
  @_exported import PostgresBackend
#endif
#if SQLite
  @_exported import SQLiteBackend
#endif

extension BackendRegistry {
  /// All backends and layers of this package, with those of the traits that are on.
  public static var standard: BackendRegistry {
    var registry: BackendRegistry = [.file, .documents, .defaults]
    #if LMDB
      registry = registry.adding(.lmdb)
    #endif
    registry = registry.adding(.memory).adding(.zlib).adding(.cache).adding(.checked)
    #if Encryption
      registry = registry.adding(.encrypted)
    #endif
    #if SQLite
      registry = registry.adding(.sqlite)
    #endif
    #if Postgres
      registry = registry.adding(.postgres)
    #endif
    return registry
  }
}

extension Archives {
  /// Opens the store that a URL names, on a standard backend. A bare path means `file:`.
  ///
  /// With `next`, calls go on at that store once this one has been moved there.
  public init(url: String, next: String? = nil) throws { try self.init(url: url, next: next, backends: .standard) }

  /// Opens the store that a configuration names, on a standard backend.
  public init(configuration: StoreConfiguration) throws {
    try self.init(configuration: configuration, backends: .standard)
  }

  /// Opens the URL in `ARCHIVE_STORE_URL`, else the file named by `ARCHIVE_STORE_CONFIG`, else the default URL.
  ///
  /// `ARCHIVE_STORE_NEXT` gives the URL of the store to go on with after a move.
  public static func fromEnvironment(default defaultURL: String? = nil) throws -> Archives {
    try fromEnvironment(default: defaultURL, backends: .standard)
  }
}
