import ArchiveBackendKit
@_exported import ArchiveCore

extension Backend {
  /// The `defaults:` backend, which keeps all values in one property list, shared with `UserDefaults` on Linux.
  ///
  /// Its URLs name a domain, as in `defaults:com.example.app`, and the option `directory` chooses the folder of the
  /// domain's file. The whole domain is held in memory, and each write replaces the whole file, so it suits small
  /// stores.
  public static let defaults = Backend(
    scheme: "defaults", summary: "One plist per domain, shared with UserDefaults on Linux: defaults:com.example.app",
    options: ["directory": "the folder of the domain's plist"], capabilities: DefaultsStore.capabilities
  ) { settings in
    let name = try settings.name()
    let directories = settings.options["directory"].map { [$0] } ?? standardDirectories
    guard !directories.contains("") else { throw ArchiveError(.configuration, "the option directory is empty") }
    let paths = directories.map { $0 + "/" + name + ".plist" }
    let path = try settings.resolve(paths.count == 1 ? paths[0] : paths.first(where: Files.exists) ?? paths[0])
    if name.hasSuffix(".plist") || name.hasPrefix("\"") || name.hasPrefix("'"), try !Files.exists(path) {
      throw ArchiveError(
        .configuration, "there is no domain at \(path)", remedy: "Write the domain's name without quotes or .plist.")
    }
    return try DefaultsStore(path: path, settings: settings)
  }

  /// The directories in which to look for a domain's file. The first that has the file is used, or else the first of
  /// all.
  private static var standardDirectories: [String] {
    #if canImport(Darwin)
      // The preferences daemon owns Library/Preferences, and would overwrite a file that changes behind its back.
      return [URL.applicationSupportDirectory.path + "/ArchiveKit/Defaults"]
    #else
      let environment = ProcessInfo.processInfo.environment.filter { $0.value.hasPrefix("/") }
      if let directory = environment["XDG_CONFIG_HOME"] { return [directory] }
      // UserDefaults takes the home directory from HOME. Release 1.0 took it from the user's account, so look there
      // too.
      return [environment["CFFIXED_USER_HOME"] ?? environment["HOME"], NSHomeDirectory()].compactMap {
        $0.map { $0 + "/.config" }
      }
    #endif
  }
}
