import Foundation
import Plist

// Publishing creates a backup or export that is either complete or absent. It is written in a hidden temporary folder
// next to its destination, and gets its final name only when it is complete. The writer keeps that folder locked. So an
// unlocked folder was left by a process that was killed, and the next call for the same directory removes it.
extension Files {
  private static var partialPrefix: String { ".archivekit-partial-" }

  /// Creates a new file that appears at `path` only once it is complete and on disk.
  ///
  /// The file is private to the user. Missing parent directories are created, and temporary folders that killed calls
  /// have left beside `path` are removed.
  ///
  /// - Parameters:
  ///   - path: The name of the finished file. Nothing may exist there yet.
  ///   - fill: Writes the contents. It gets an empty file that is open for writing, and that file's temporary path.
  /// - Throws: A `conflict` error if something exists at `path`. A `storage` error if a file operation fails, or
  ///   Foundation's error if a leftover temporary folder cannot be removed. Errors from `fill` pass through.
  /// - Complexity: Lists the parent directory, and blocks for a sync of the file and a sync of that directory.
  public static func publish(_ path: String, fill: (borrowing OpenFile, _ temporary: String) throws -> Void) throws {
    let taken = ArchiveError(.conflict, "\(path) exists already", remedy: "Name a new file.")
    try withPartialPath(for: path) { temporary in
      guard try FileStatus(of: path, followingLinks: false) == nil else { throw taken }
      let file = try create(temporary, like: path)
      try fill(file, temporary)
      try file.sync()
      // Unlike a rename, a hard link never replaces a file that has appeared at `path` in the meantime.
      let didLink = link(temporary, path) == 0
      if didLink { return }
      // Some volumes have no hard links, so fall back to checking again and renaming.
      guard try FileStatus(of: path, followingLinks: false) == nil else { throw taken }
      try move(temporary, to: path)
    }
  }

  /// Creates a new directory that appears at `path` only once it is complete.
  ///
  /// The directory is private to the user. Missing parent directories are created, and temporary folders that killed
  /// calls have left beside `path` are removed.
  ///
  /// - Parameters:
  ///   - path: The name of the finished directory. Nothing but an empty directory may exist there yet.
  ///   - fill: Writes the contents. It gets the temporary path of an empty directory, and must itself sync that
  ///     directory and the files that it writes.
  /// - Throws: A `conflict` error if a file or a non-empty directory exists at `path`. A `storage` error if a file
  ///   operation fails, or Foundation's error if a leftover temporary folder cannot be removed. Errors from `fill` pass
  ///   through.
  /// - Complexity: Lists the parent directory, and blocks for two directory syncs.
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

  /// Runs `body` with an unused path inside a new, locked temporary folder beside `path`. Afterwards removes that
  /// folder and, if `body` succeeded, syncs the directory that contains `path`.
  private static func withPartialPath(for path: String, _ body: (String) throws -> Void) throws {
    let directory = parent(of: URL(filePath: path).path)
    try makeDirectory(directory)
    try removeAbandonedFolders(in: directory)
    while true {
      let folder = directory + "/" + partialPrefix + UUID().uuidString
      try systemCall("create a directory in \(directory)") { mkdir(folder, 0o700) }
      // Until the folder is locked, another call can mistake it for an abandoned one and remove it. If so, start again.
      guard let lock = try OpenFile.reading(folder) else { continue }
      let didLock = try lock.lockIfFree()
      guard didLock, try lock.isInPlace else { continue }
      try lock.whileLocked(shared: false) {
        // A failure can be ignored: the next call for this directory removes the folder as abandoned.
        defer { try? FileManager.default.removeItem(atPath: folder) }
        try body(folder + "/backup")
      }
      try syncDirectory(directory)
      return
    }
  }

  /// Removes the temporary folders in `directory` that no running call has locked.
  private static func removeAbandonedFolders(in directory: String) throws {
    var folders: [String] = []
    _ = try names(in: directory) { if $0.hasPrefix(partialPrefix) { folders.append(directory + "/" + $0) } }
    // Only root removes other users' folders.
    for folder in folders where try geteuid() == 0 || FileStatus(of: folder, followingLinks: false)?.owner == geteuid()
    {
      guard let lock = try OpenFile.reading(folder, followingLinks: false) else { continue }
      let didLock = try lock.lockIfFree()
      guard didLock, try lock.isInPlace else { continue }
      try lock.whileLocked(shared: false) { try FileManager.default.removeItem(atPath: folder) }
    }
  }
}
