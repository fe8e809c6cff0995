@_exported import ArchiveCore

extension Backend {
  /// `file:///dir`: a plain archive file per key.
  public static let file = Backend(
    scheme: "file", summary: "A plain archive file per key: file:///dir", capabilities: FileStore.capabilities
  ) {
    try FileStore(directory: $0.path(), settings: $0)
  }

  /// `documents:MyApp`: the same, in a folder of the user's Documents directory.
  public static let documents = Backend(
    scheme: "documents", summary: "Files in a folder of the user's Documents: documents:MyApp",
    capabilities: FileStore.capabilities
  ) {
    try FileStore(directory: $0.resolve(documentsDirectory + "/" + $0.name()), settings: $0)
  }

  /// With `~` for the home directory, since Foundation goes by the user's account and not by `HOME`.
  private static var documentsDirectory: String {
    let home = NSHomeDirectory()
    let path = FileManager.default.urls(for: .documentDirectory, in: .userDomainMask).first?.path ?? home + "/Documents"
    return path.hasPrefix(home + "/") ? "~" + path.dropFirst(home.count) : path
  }
}
