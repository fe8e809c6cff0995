@_exported import ArchiveCore

extension Backend {
  /// `defaults:com.example.app`: one property list per domain, shared with `UserDefaults` on Linux.
  public static let defaults = Backend(
    scheme: "defaults", summary: "One plist per domain, shared with UserDefaults on Linux: defaults:com.example.app",
    options: ["directory": "the folder of the domain's plist"]
  ) { settings in
    try DefaultsStore(
      directory: settings.path("directory") ?? standardDirectory, domain: settings.name(), settings: settings)
  }

  private static var standardDirectory: String {
    #if canImport(Darwin)
      // The preferences daemon owns Library/Preferences, and would overwrite a file that changes behind its back.
      URL.applicationSupportDirectory.path + "/ArchiveKit/Defaults"
    #else
      ProcessInfo.processInfo.environment["XDG_CONFIG_HOME"].flatMap { $0.hasPrefix("/") ? $0 : nil }
        ?? NSHomeDirectory() + "/.config"
    #endif
  }
}
