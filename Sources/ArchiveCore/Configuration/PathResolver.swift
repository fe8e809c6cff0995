import StoreSupport

/// Turns the paths that people write in URLs and configuration files into absolute ones.
///
/// A store creates its folder at the first write. So a path that is misunderstood fails nowhere: it opens another, empty
/// store. Where that is likely, this refuses.
package struct PathResolver: Sendable {
  /// What a relative path starts from: the folder of a configuration file. Nil means the working directory.
  var baseDirectory: String?

  package init(baseDirectory: String? = nil) { self.baseDirectory = baseDirectory }

  /// What `~` means. Foundation goes by the user's account, and the shell by `HOME`.
  static var home: String {
    ProcessInfo.processInfo.environment["HOME"].flatMap { $0.hasPrefix("/") ? $0 : nil } ?? NSHomeDirectory()
  }

  /// `typed` is the path before its percent escapes were decoded. A character that was escaped is meant as it stands.
  func resolve(_ path: String, typed: String? = nil) throws -> String {
    guard !path.isEmpty else {
      throw ArchiveError(.configuration, "a path is missing", remedy: "Write scheme:///absolute/path.")
    }
    let workingDirectory = FileManager.default.currentDirectoryPath
    let resolved = try Self.absolute(path, from: baseDirectory ?? workingDirectory, home: Self.home)
    guard !Self.holdsData(resolved) else { return resolved }
    // Release 1.1 went by the working directory and the user's account.
    let earlier = try? Self.absolute(path, from: workingDirectory, home: NSHomeDirectory())
    // At one and the same place, another process may just have created the store.
    if let earlier, earlier != resolved, Self.holdsData(earlier) {
      let rule = Self.isInHome(path) ? "~ means HOME" : "A relative path starts at the configuration file's folder"
      throw ArchiveError(
        .configuration, "there is nothing at \(resolved), but there is at \(earlier)",
        remedy: "\(rule). Move what is there, or write the absolute path that you mean.")
    }
    try PathMistake.check(typed ?? path, newComponents: Self.missingComponentCount(of: resolved))
    return resolved
  }

  /// For what is about to be created, and so may have any name. Only the folders above it can be mistyped.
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

  /// Whether a file is there, or a folder with something in it. What cannot be examined is for the backend to report.
  private static func holdsData(_ path: String) -> Bool {
    guard let status = try? FileStatus(of: path) else { return false }
    return !status.isDirectory || (try? Files.isEmptyDirectory(path)) != true
  }

  private static func missingComponentCount(of path: String) -> Int {
    path == "/" || (try? Files.exists(path)) != false ? 0 : 1 + missingComponentCount(of: Files.parent(of: path))
  }
}
