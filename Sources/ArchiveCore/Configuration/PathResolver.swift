import StoreSupport

/// Turns the paths that people write in URLs and configuration files into absolute ones.
///
/// A store creates its folder at the first write, so a wrong path would cause no error: it would silently open a new,
/// empty store. This type therefore refuses paths that are probably wrong.
package struct PathResolver: Sendable {
  /// The folder that relative paths start from, which is that of the configuration file. Nil means the working
  /// directory.
  var baseDirectory: String?

  package init(baseDirectory: String? = nil) { self.baseDirectory = baseDirectory }

  /// The folder that `~` stands for. This prefers `HOME`, as a shell does, whereas Foundation uses the user's account.
  static var home: String {
    ProcessInfo.processInfo.environment["HOME"].flatMap { $0.hasPrefix("/") ? $0 : nil } ?? NSHomeDirectory()
  }

  /// Returns the absolute form of a path, or throws if it is probably wrong.
  ///
  /// `typed` is the path before its percent escapes were decoded. That form is checked for mistakes, so that escaping a
  /// suspicious character shows that it is intended.
  func resolve(_ path: String, typed: String? = nil) throws -> String {
    guard !path.isEmpty else {
      throw ArchiveError(.configuration, "a path is missing", remedy: "Write scheme:///absolute/path.")
    }
    let workingDirectory = FileManager.default.currentDirectoryPath
    let resolved = try Self.absolute(path, from: baseDirectory ?? workingDirectory, home: Self.home)
    guard !Self.holdsData(resolved) else { return resolved }
    // Release 1.1 resolved relative paths from the working directory, and `~` from the user's account. If data is at
    // that location and none is at this one, refuse instead of opening an empty store.
    let earlier = try? Self.absolute(path, from: workingDirectory, home: NSHomeDirectory())
    // If both paths are the same, data there only means that another process has just created the store.
    if let earlier, earlier != resolved, Self.holdsData(earlier) {
      let rule = Self.isInHome(path) ? "~ means HOME" : "A relative path starts at the configuration file's folder"
      throw ArchiveError(
        .configuration, "there is nothing at \(resolved), but there is at \(earlier)",
        remedy: "\(rule). Move what is there, or write the absolute path that you mean.")
    }
    try PathMistake.check(typed ?? path, newComponents: Self.missingComponentCount(of: resolved))
    return resolved
  }

  /// Returns the absolute path of a file or folder that is about to be created. Its own name may be anything, so only
  /// the folders above it are checked for mistakes.
  package func resolve(new path: String) throws -> String {
    let resolved = try Self.absolute(path, from: FileManager.default.currentDirectoryPath, home: Self.home)
    guard !path.isEmpty else { return try resolve(path) }
    try PathMistake.check(Files.parent(of: path), newComponents: Self.missingComponentCount(of: resolved) - 1)
    return resolved
  }

  private static func isInHome(_ path: String) -> Bool { path == "~" || path.utf8.starts(with: "~/".utf8) }

  private static func absolute(_ path: String, from directory: String, home: String) throws -> String {
    var whole = path
    if isInHome(path) {
      whole = home + String(path.unicodeScalars.dropFirst())
    } else if path.utf8.first != UInt8(ascii: "/") {
      guard !directory.isEmpty else {
        throw ArchiveError(.configuration, "the working directory has been removed", remedy: "Write an absolute path.")
      }
      whole = directory + "/" + path
    }
    return "/" + whole.unicodeScalars.split(separator: "/").map(String.init).filter { $0 != "." }.joined(separator: "/")
  }

  /// Returns whether a file or a non-empty folder is at `path`. A path that cannot be examined causes no error here,
  /// since the backend will report it.
  private static func holdsData(_ path: String) -> Bool {
    guard let status = try? FileStatus(of: path) else { return false }
    return !status.isDirectory || (try? Files.isEmptyDirectory(path)) != true
  }

  private static func missingComponentCount(of path: String) -> Int {
    path == "/" || (try? Files.exists(path)) != false ? 0 : 1 + missingComponentCount(of: Files.parent(of: path))
  }
}
