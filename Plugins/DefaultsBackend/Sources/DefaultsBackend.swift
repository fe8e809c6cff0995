import ArchiveBackendKit
@_exported import ArchiveCore

extension Backend {
  /// `defaults:com.example.app`: one property list per domain, shared with `UserDefaults` on Linux.
  public static let defaults = Backend(
    scheme: "defaults", summary: "One plist per domain, shared with UserDefaults on Linux: defaults:com.example.app",
    options: ["directory": "the folder of the domain's plist"], capabilities: DefaultsStore.capabilities
  ) { settings in
    let file = try "/" + settings.name() + ".plist"
    let paths = try (settings.path("directory").map { [$0] } ?? standardDirectories).map { $0 + file }
    return try DefaultsStore(path: paths.first(where: Files.exists) ?? paths[0], settings: settings)
  }

  /// A domain stays in the first of these that has it.
  private static var standardDirectories: [String] {
    #if canImport(Darwin)
      // The preferences daemon owns Library/Preferences, and would overwrite a file that changes behind its back.
      return [URL.applicationSupportDirectory.path + "/ArchiveKit/Defaults"]
    #else
      let environment = ProcessInfo.processInfo.environment.filter { $0.value.hasPrefix("/") }
      if let directory = environment["XDG_CONFIG_HOME"] { return [directory] }
      // UserDefaults goes by HOME. Release 1.0 went by the user's account.
      return [environment["CFFIXED_USER_HOME"] ?? environment["HOME"], NSHomeDirectory()].compactMap {
        $0.map { $0 + "/.config" }
      }
    #endif
  }
}
