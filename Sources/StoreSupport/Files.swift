import CLinux
import Foundation
import Plist

/// Operations on files and directories by path, from which a backend can build atomic, durable writes.
///
/// All calls block the thread while they work. A failed system call is thrown as an ``ArchiveError`` of the kind
/// `storage`, whose `errno` you can test with `isErrno`. To work on a file that is open, use ``OpenFile``.
public enum Files {
  /// Returns the directory that contains a path: the text before its last slash, or `.` if it has no slash.
  ///
  /// The parent of `/name`, and of `/` itself, is `/`. This call does not access the file system.
  public static func parent(of path: String) -> String {
    guard let slash = path.utf8.lastIndex(of: UInt8(ascii: "/")) else { return "." }
    return slash == path.startIndex ? "/" : String(decoding: path.utf8[..<slash], as: UTF8.self)
  }

  /// Follows symbolic links in a path's last component, and returns the path to which they lead.
  ///
  /// Call this before you replace a file, since renaming over a link would replace the link and not its target. The
  /// target need not exist. A path that is not a link is returned unchanged.
  ///
  /// - Throws: A `storage` error if a link cannot be read, or if the chain has 40 links or more.
  /// - Complexity: One system call, and one more for each link.
  public static func resolvingLinks(_ path: String) throws -> String {
    var path = path
    for _ in 0..<40 {
      var target = [UInt8](repeating: 0, count: Int(PATH_MAX))
      let length = try target.withUnsafeMutableBytes { bytes in
        try systemCall("examine \(path)", tolerating: { $0 == EINVAL || meansAbsent($0) }) {
          bytes.bindMemory(to: CChar.self).baseAddress.map { readlink(path, $0, bytes.count) } ?? 0
        }
      }
      guard let length else { return path }
      let next = String(decoding: target.prefix(length), as: UTF8.self)
      path = next.hasPrefix("/") ? next : parent(of: path) + "/" + next
    }
    throw ArchiveError(errno: ELOOP, while: "examine \(path)")
  }

  /// Returns the absolute form of a path with all symbolic links resolved, or nil if nothing is there.
  ///
  /// If the resolved path is not valid UTF-8, the result is `path` unchanged.
  ///
  /// - Throws: A `storage` error if the path cannot be examined.
  /// - Complexity: About one system call for each component of the path.
  public static func realPath(_ path: String) throws -> String? {
    guard let resolved = realpath(path, nil) else {
      if meansAbsent(errno) { return nil }
      throw ArchiveError(errno: errno, while: "examine \(path)")
    }
    defer { free(resolved) }
    // A `String` cannot hold invalid UTF-8, so such a file can be reached only through the original path.
    return String(validatingCString: resolved) ?? path
  }

  /// Returns whether a file or directory exists at a path, following symbolic links.
  ///
  /// - Throws: A `storage` error if the path cannot be examined, for example for lack of permission.
  /// - Complexity: One system call, which is cheaper than an `open` that fails.
  public static func exists(_ path: String) throws -> Bool {
    try systemCall("examine \(path)", tolerating: meansAbsent) { access(path, F_OK) } != nil
  }

  /// Reads a whole file, or returns nil if there is no regular file at the path.
  ///
  /// If `followingLinks` is false, a symbolic link at `path` also gives nil.
  ///
  /// - Throws: A `limit` error if the file is larger than `limits.maxSize`. A `storage` error if it cannot be read.
  /// - Complexity: O(*n*) in the file's size. The whole file is held in memory.
  public static func contents(of path: String, followingLinks: Bool = true, limits: ArchiveLimits) throws -> Data? {
    guard let file = try OpenFile.reading(path, followingLinks: followingLinks) else { return nil }
    let status = try file.status()
    guard status.isRegular else { return nil }
    try limits.checkSize(status.size)
    return try file.read(status.size)
  }

  /// Creates a directory and any missing parents, private to the user. Does nothing if the directory exists.
  ///
  /// - Parameters:
  ///   - path: The directory to create.
  ///   - insideStore: Pass true for a subdirectory of an existing store. If the process runs as root, each new
  ///     directory then gets the owner and group of its parent, so that the store's owner can still use it.
  /// - Throws: A `storage` error if a directory cannot be created or synced, or if a file is in the way.
  /// - Complexity: Blocks for one sync for each directory that it creates.
  public static func makeDirectory(_ path: String, insideStore: Bool = false) throws {
    guard try FileStatus(of: path)?.isDirectory != true else { return }
    let parent = parent(of: path)
    if parent != path { try makeDirectory(parent, insideStore: insideStore) }
    let made = try systemCall("create the directory \(path)", tolerating: { $0 == EEXIST }) { mkdir(path, 0o700) }
    guard try FileStatus(of: path)?.isDirectory == true else {
      throw ArchiveError(errno: ENOTDIR, while: "use \(path)")
    }
    if made != nil, insideStore { try OpenFile.reading(path, followingLinks: false)?.adoptOwner(of: parent) }
    try syncDirectory(parent)
  }

  /// Waits until a directory's entries are on disk, so that files created, renamed or removed in it stay so after a
  /// power cut.
  ///
  /// - Throws: A `storage` error if the directory cannot be opened or synced.
  /// - Complexity: Blocks for one sync, which takes milliseconds on most disks.
  public static func syncDirectory(_ path: String) throws { try OpenFile(existing: path).sync() }

  /// Waits until the contents of some files are on disk. All the files must be on the same volume.
  ///
  /// - Throws: A `storage` error if a file cannot be opened or synced.
  /// - Complexity: Blocks for one sync for each file. On Linux, 32 files or more take one sync of the whole volume
  ///   instead, which also writes out other programs' data.
  public static func sync(_ paths: [String]) throws {
    #if os(Linux)
      if paths.count >= 32 {
        let file = try OpenFile(existing: paths[0])
        try systemCall("sync \(paths[0])") { syncfs(file.descriptor) }
        return
      }
    #endif
    for path in paths { try OpenFile(existing: path).sync() }
  }

  /// Creates a new, empty file and opens it for writing.
  ///
  /// - Parameters:
  ///   - path: The file to create. Nothing may exist there yet.
  ///   - model: A regular file whose owner, group, permissions and ACL the new file gets. If there is no such file, or
  ///     `model` equals `path`, the new file is private to the user. If root creates it, it then belongs to the owner
  ///     of `model`'s directory.
  /// - Throws: A `storage` error if the file cannot be created or given that access. If something exists at `path`, the
  ///   error's `errno` is `EEXIST`.
  /// - Complexity: A few system calls. It does not sync.
  public static func create(_ path: String, like model: String) throws -> OpenFile {
    let file = try OpenFile(creating: path, mustBeNew: true)
    try removing(path) {
      if model != path, try FileStatus(of: model, followingLinks: false)?.isRegular == true {
        try file.adoptAccess(of: model)
      } else {
        try file.adoptOwner(of: parent(of: model))
      }
    }
    return file
  }

  /// Replaces or creates a file atomically, by writing a temporary file and renaming it.
  ///
  /// The new file keeps the owner, group, permissions and ACL of the old one. Its contents are synced, but its
  /// directory is not: call ``syncDirectory(_:)`` to make the replacement durable. After an error, `path` is unchanged
  /// and the temporary file is removed.
  ///
  /// - Parameters:
  ///   - path: The file to replace.
  ///   - temporary: A path on the same volume for the temporary file. Any file that a killed writer left there is
  ///     removed first, so writers that use the same temporary path must hold a lock.
  ///   - fill: Writes the new contents to the empty temporary file.
  /// - Throws: A `storage` error if a file operation fails. Errors from `fill` pass through.
  /// - Complexity: Blocks for one sync of the new file.
  public static func replace(_ path: String, via temporary: String, fill: (borrowing OpenFile) throws -> Void) throws {
    try removeIfPresent(temporary)
    let file = try create(temporary, like: path)
    try removing(temporary) {
      try fill(file)
      try file.sync()
      try move(temporary, to: path)
    }
  }

  /// Renames a file or directory atomically, replacing any file at `target`.
  ///
  /// - Throws: A `storage` error if the rename fails, for example because the paths are on different volumes.
  /// - Complexity: One system call. It does not sync.
  public static func move(_ path: String, to target: String) throws {
    try systemCall("replace \(target)") { rename(path, target) }
  }

  /// Removes a file if it exists, and returns whether it did.
  ///
  /// - Throws: A `storage` error if the file cannot be removed, or the path is a directory.
  /// - Complexity: One system call. It does not sync.
  @discardableResult
  public static func removeIfPresent(_ path: String) throws -> Bool {
    try systemCall("remove \(path)", tolerating: meansAbsent) { unlink(path) } != nil
  }

  /// Returns the names of the regular files in a directory, in no particular order.
  ///
  /// - Parameters:
  ///   - path: The directory to list. If it does not exist, the result is empty.
  ///   - skipped: Called with the name of each entry that is left out, except `.` and `..`. Those are the entries that
  ///     are not regular files, and those whose names are not valid UTF-8. Invalid bytes are replaced with U+FFFD.
  /// - Throws: A `storage` error if the directory cannot be read.
  /// - Complexity: O(*n*) in the number of entries. All the names are held in memory.
  public static func names(in path: String, skipped: (_ repairedName: String) -> Void = { _ in }) throws -> [String] {
    guard let directory = opendir(path) else {
      if errno == ENOENT { return [] }
      throw ArchiveError(errno: errno, while: "list \(path)")
    }
    defer { closedir(directory) }
    var names: [String] = []
    while true {
      errno = 0
      guard let entry = readdir(directory) else { break }
      // Read `d_name` through a pointer. An entry's memory ends after its name, so copying the whole fixed-size field
      // could read out of bounds.
      guard let start = entry.pointer(to: \.d_name) else { continue }
      let text = UnsafeRawPointer(start).assumingMemoryBound(to: CChar.self)
      let type = Int(entry.pointee.d_type)
      guard let name = String(validatingCString: text) else {
        skipped(String(cString: text))
        continue
      }
      // Some file systems do not report an entry's type, and then it takes an `lstat` to find out.
      if try type == Int(DT_REG)
        || type == Int(DT_UNKNOWN) && FileStatus(of: path + "/" + name, followingLinks: false)?.isRegular == true
      {
        names.append(name)
      } else if name != ".", name != ".." {
        skipped(name)
      }
    }
    guard errno == 0 else { throw ArchiveError(errno: errno, while: "list \(path)") }
    return names
  }

  /// Returns whether a directory has no entries of any kind. It looks at three entries at most.
  package static func isEmptyDirectory(_ path: String) throws -> Bool {
    guard let directory = opendir(path) else { throw ArchiveError(errno: errno, while: "list \(path)") }
    defer { closedir(directory) }
    // Even an empty directory lists "." and "..", so it is empty if the listing ends before a third entry.
    return (0..<3).contains { _ in readdir(directory) == nil }
  }

  /// Runs `steps` and returns their result, but removes the file at `temporary` if they throw.
  ///
  /// - Throws: The error from `steps`. A failure to remove the file is ignored, since the first error is the one that
  ///   matters and a leftover temporary file is harmless.
  /// - Complexity: The cost of `steps`, and one system call if they throw.
  public static func removing<Result>(_ temporary: String, onFailureOf steps: () throws -> Result) throws -> Result {
    do {
      return try steps()
    } catch {
      unlink(temporary)
      throw error
    }
  }
}
