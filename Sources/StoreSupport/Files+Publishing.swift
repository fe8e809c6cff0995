import Foundation
import Plist

// A backup gets its name only when it is whole. Until then it is in a hidden folder beside its place, which its maker
// keeps locked. A folder without a lock is that of a killed run, and the next backup removes it.
extension Files {
  private static var partialPrefix: String { ".archivekit-partial-" }

  /// Has `fill` write to an empty, private file, and names that `path` once it is on disk. Nothing may be there yet.
  public static func publish(_ path: String, fill: (borrowing OpenFile, _ temporary: String) throws -> Void) throws {
    let taken = ArchiveError(.conflict, "\(path) exists already", remedy: "Name a new file.")
    try withPartialPath(for: path) { temporary in
      guard try FileStatus(of: path, followingLinks: false) == nil else { throw taken }
      let file = try create(temporary, like: path)
      try fill(file, temporary)
      try file.sync()
      // Unlike a rename, a link never replaces what has come meanwhile. Some volumes have no links.
      guard link(temporary, path) != 0 else { return }
      guard try FileStatus(of: path, followingLinks: false) == nil else { throw taken }
      try move(temporary, to: path)
    }
  }

  /// Has `fill` write to an empty, private directory and sync it, and then names that `path`.
  ///
  /// An empty directory may be there already.
  public static func publishDirectory(_ path: String, fill: (_ temporary: String) throws -> Void) throws {
    let taken = ArchiveError(.conflict, "\(path) already holds data", remedy: "Name a new directory.")
    try withPartialPath(for: path) { temporary in
      guard try FileStatus(of: path).map({ try $0.isDirectory && isEmptyDirectory(path) }) != false else { throw taken }
      try makeDirectory(temporary)
      try fill(temporary)
      do {
        try move(temporary, to: path)
      } catch let error as ArchiveError where error.isErrno(ENOTEMPTY, EEXIST) {
        throw taken
      }
    }
  }

  private static func withPartialPath(for path: String, _ body: (String) throws -> Void) throws {
    let directory = parent(of: URL(filePath: path).path)
    try makeDirectory(directory)
    try removeAbandonedFolders(in: directory)
    while true {
      let folder = directory + "/" + partialPrefix + UUID().uuidString
      try systemCall("create a directory in \(directory)") { mkdir(folder, 0o700) }
      // Until it is locked, another backup can take the folder for an abandoned one.
      guard let lock = try OpenFile.reading(folder), try lock.lockIfFree(), try lock.isInPlace else { continue }
      try lock.whileLocked(shared: false) {
        // What cannot be removed now is removed by the next backup.
        defer { try? FileManager.default.removeItem(atPath: folder) }
        try body(folder + "/backup")
      }
      return try syncDirectory(directory)
    }
  }

  private static func removeAbandonedFolders(in directory: String) throws {
    var folders: [String] = []
    _ = try names(in: directory) { if $0.hasPrefix(partialPrefix) { folders.append(directory + "/" + $0) } }
    // Those of other users are theirs to remove.
    for folder in folders where try geteuid() == 0 || FileStatus(of: folder, followingLinks: false)?.owner == geteuid()
    {
      guard let lock = try OpenFile.reading(folder, followingLinks: false), try lock.lockIfFree(), try lock.isInPlace
      else { continue }
      try lock.whileLocked(shared: false) { try FileManager.default.removeItem(atPath: folder) }
    }
  }
}
