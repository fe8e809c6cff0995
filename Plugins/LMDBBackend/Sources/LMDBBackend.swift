@_exported import ArchiveCore

extension Backend {
  /// The `lmdb:` backend, which keeps values in an LMDB environment and suits many or fast-changing values.
  ///
  /// Its URLs name the directory that holds `data.mdb`, as in `lmdb:///dir`. It needs no tuning: the memory map grows
  /// by itself, and concurrent writers in one process share commits. Use a local file system, and do not use a store
  /// across `fork`.
  public static let lmdb = Backend(
    scheme: "lmdb", summary: "An LMDB environment, for many or fast-changing values: lmdb:///dir",
    capabilities: LMDBStore.capabilities
  ) {
    try LMDBStore(path: $0.path(), settings: $0)
  }
}
