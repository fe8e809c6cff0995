import ArchiveBackendKit
@_exported import ArchiveCore

extension Backend {
  /// `onefile:///dir/values`: all values in one file, which each write replaces. It suits small stores.
  public static let oneFile = Backend(
    scheme: "onefile", summary: "All values in one file: onefile:///dir/values", capabilities: OneFileStore.capabilities
  ) { settings in
    // Opening must create nothing: the first write creates the folder and the file.
    let path = try settings.path()
    if settings.mustExist, try !Files.exists(path) { throw settings.missingStore(path) }
    return OneFileStore(path: path, isDurable: settings.isDurable)
  }
}
