import CLinux
import Foundation
import Plist

/// Whole-file operations that are atomic and durable.
public enum Files {
  /// The directory that holds a path.
  public static func parent(of path: String) -> String {
    guard let slash = path.utf8.lastIndex(of: UInt8(ascii: "/")) else { return "." }
    return slash == path.startIndex ? "/" : String(decoding: path.utf8[..<slash], as: UTF8.self)
  }

  /// Replacing a link would cut it, so a write goes to where the link leads.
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

  /// The path without links. Nil if nothing is there.
  public static func realPath(_ path: String) throws -> String? {
    guard let resolved = realpath(path, nil) else {
      if meansAbsent(errno) { return nil }
      throw ArchiveError(errno: errno, while: "examine \(path)")
    }
    defer { free(resolved) }
    // A name that is not UTF-8 can only be reached the way it was given.
    return String(validatingCString: resolved) ?? path
  }

  /// Cheaper than a failing `open`.
  public static func exists(_ path: String) throws -> Bool {
    try systemCall("examine \(path)", tolerating: meansAbsent) { access(path, F_OK) } != nil
  }

  /// Nil unless a regular file is there.
  public static func contents(of path: String, followingLinks: Bool = true, limits: ArchiveLimits) throws -> Data? {
    guard let file = try OpenFile.reading(path, followingLinks: followingLinks) else { return nil }
    let status = try file.status()
    guard status.isRegular else { return nil }
    try limits.checkSize(status.size)
    return try file.read(status.size)
  }

  /// Makes a directory and its missing parents, private to the user.
  ///
  /// Where root makes one `insideStore`, it belongs to the owner of its parent.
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

  /// Waits until a directory's entries are on disk.
  public static func syncDirectory(_ path: String) throws { try OpenFile(existing: path).sync() }

  /// Waits until the contents of some files on one volume are on disk. Many take one flush of the volume.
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

  /// Creates a file that must be new. It gets the access of `model`; if there is none, it is private.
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

  /// Replaces a file in one step, keeping its access, and leaves nothing behind if that fails.
  ///
  /// The file is synced, and its directory is not. What a killed writer left at `temporary` is removed, so writers that
  /// share that name must hold a lock.
  public static func replace(_ path: String, via temporary: String, fill: (borrowing OpenFile) throws -> Void) throws {
    try removeIfPresent(temporary)
    let file = try create(temporary, like: path)
    try removing(temporary) {
      try fill(file)
      try file.sync()
      try move(temporary, to: path)
    }
  }

  /// Renames a file, replacing what has the new name.
  public static func move(_ path: String, to target: String) throws {
    try systemCall("replace \(target)") { rename(path, target) }
  }

  /// Removes a file. Returns whether there was one.
  @discardableResult
  public static func removeIfPresent(_ path: String) throws -> Bool {
    try systemCall("remove \(path)", tolerating: meansAbsent) { unlink(path) } != nil
  }

  /// The regular files in a directory whose names are UTF-8. None if the directory is absent.
  ///
  /// `skipped` gets the name of each other entry.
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
      // An entry is only as long as its name, so the name's field must not be copied whole.
      guard let start = entry.pointer(to: \.d_name) else { continue }
      let text = UnsafeRawPointer(start).assumingMemoryBound(to: CChar.self)
      let type = Int(entry.pointee.d_type)
      guard let name = String(validatingCString: text) else {
        skipped(String(cString: text))
        continue
      }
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

  /// Whether a directory has no entries of any kind. It reads no more than the first few.
  package static func isEmptyDirectory(_ path: String) throws -> Bool {
    guard let directory = opendir(path) else { throw ArchiveError(errno: errno, while: "list \(path)") }
    defer { closedir(directory) }
    // The first two are "." and "..".
    return (0..<3).contains { _ in readdir(directory) == nil }
  }

  /// Removes a temporary file if `steps` fail. Theirs is the error to report, and a leftover is harmless.
  public static func removing<Result>(_ temporary: String, onFailureOf steps: () throws -> Result) throws -> Result {
    do {
      return try steps()
    } catch {
      unlink(temporary)
      throw error
    }
  }
}
