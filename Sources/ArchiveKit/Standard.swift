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
  /// A registry of all backends and layers in this package, including those of the package traits that are enabled.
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
  /// Opens the store that a URL names, using the standard backends.
  ///
  /// Opening blocks the thread and may open files or connections. The built-in backends create nothing before the first
  /// write.
  ///
  /// - Parameters:
  ///   - url: The store's URL, such as `lmdb:///var/lib/app`. A bare path means `file:`.
  ///   - next: The URL of a store to which this one may be moved. Once the move has finished, calls go to that store.
  /// - Throws: A `configuration` error if the URL, an option or a path is wrong, or if `create=false` is set and the
  ///   store does not exist; `unsupported` if a layer needs a capability that the backend lacks; and whatever the
  ///   backend throws on opening, such as `storage`.
  public init(url: String, next: String? = nil) throws { try self.init(url: url, next: next, backends: .standard) }

  /// Opens the store that a configuration names, using the standard backends.
  ///
  /// Opening blocks the thread and may open files or connections. The built-in backends create nothing before the first
  /// write.
  ///
  /// - Throws: A `configuration` error if the URL, an option or a path is wrong, or if `create=false` is set and the
  ///   store does not exist; `unsupported` if a layer needs a capability that the backend lacks; and whatever the
  ///   backend throws on opening, such as `storage`.
  public init(configuration: StoreConfiguration) throws {
    try self.init(configuration: configuration, backends: .standard)
  }

  /// Opens the store that the process's environment names, using the standard backends.
  ///
  /// The store is the URL in `ARCHIVE_STORE_URL`, else the configuration file named by `ARCHIVE_STORE_CONFIG`, else
  /// `defaultURL`. `ARCHIVE_STORE_NEXT` gives the URL of the store to switch to after a move. An empty variable counts
  /// as unset. Opening blocks the thread and may open files or connections. The built-in backends create nothing before
  /// the first write.
  ///
  /// - Throws: A `configuration` error if no store is named or the configuration file cannot be read, and the errors of
  ///   opening a store from a configuration.
  public static func fromEnvironment(default defaultURL: String? = nil) throws -> Archives {
    try fromEnvironment(default: defaultURL, backends: .standard)
  }
}
