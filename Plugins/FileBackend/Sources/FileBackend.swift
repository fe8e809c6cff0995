@_exported import ArchiveCore

extension Backend {
  /// The `file:` backend, which keeps each value as a plain archive file in one directory.
  ///
  /// Its URLs look like `file:///dir`. Regular files that an app put in the directory are keys too. The store keeps its
  /// own bookkeeping in the subfolder `.archivekit`. Each write syncs a temporary file and renames it into place, under
  /// a lock that all writers share.
  public static let file = Backend(
    scheme: "file", summary: "A plain archive file per key: file:///dir", capabilities: FileStore.capabilities
  ) {
    try FileStore(directory: $0.path(), settings: $0)
  }

  /// The `documents:` backend, which is a file store in a folder of the user's Documents directory.
  ///
  /// Its URLs name that folder, as in `documents:MyApp`. In all else it is the same as the `file:` backend.
  public static let documents = Backend(
    scheme: "documents", summary: "Files in a folder of the user's Documents: documents:MyApp",
    capabilities: FileStore.capabilities
  ) {
    try FileStore(directory: $0.resolve(documentsDirectory + "/" + $0.name()), settings: $0)
  }

  /// The path of the Documents directory, with `~` in place of the home directory.
  ///
  /// Foundation takes the home directory from the user's account, whereas `StoreSettings.resolve` expands `~` to
  /// `HOME`.
  private static var documentsDirectory: String {
    let home = NSHomeDirectory()
    let path = FileManager.default.urls(for: .documentDirectory, in: .userDomainMask).first?.path ?? home + "/Documents"
    return path.hasPrefix(home + "/") ? "~" + path.dropFirst(home.count) : path
  }
}
