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
    let documents = FileManager.default.urls(for: .documentDirectory, in: .userDomainMask).first?.path
    return try FileStore(directory: (documents ?? NSHomeDirectory() + "/Documents") + "/" + $0.name(), settings: $0)
  }
}
