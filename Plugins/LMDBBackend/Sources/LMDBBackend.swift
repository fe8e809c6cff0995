@_exported import ArchiveCore

extension Backend {
  /// `lmdb:///dir`: an LMDB environment that needs no tuning.
  public static let lmdb = Backend(
    scheme: "lmdb", summary: "An LMDB environment, for many or fast-changing values: lmdb:///dir",
    capabilities: LMDBStore.capabilities
  ) {
    try LMDBStore(path: $0.path(), settings: $0)
  }
}
