import Foundation
import Plist

/// Whole-file operations that are atomic and durable.
package enum Files {
  package static func parent(of path: String) -> String {
    guard let slash = path.utf8.lastIndex(of: UInt8(ascii: "/")) else { return "." }
    return slash == path.startIndex ? "/" : String(decoding: path.utf8[..<slash], as: UTF8.self)
  }

  /// Replacing a link would cut it, so a write goes to where the link leads.
  package static func resolvingLinks(_ path: String) throws -> String {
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
  package static func realPath(_ path: String) throws -> String? {
    guard let resolved = realpath(path, nil) else {
      if meansAbsent(errno) { return nil }
      throw ArchiveError(errno: errno, while: "examine \(path)")
    }
    defer { free(resolved) }
    // A name that is not UTF-8 can only be reached the way it was given.
    return String(validatingCString: resolved) ?? path
  }

  /// Cheaper than a failing `open`.
  package static func exists(_ path: String) throws -> Bool {
    try systemCall("examine \(path)", tolerating: meansAbsent) { access(path, F_OK) } != nil
  }

  /// Nil unless a regular file is there.
  package static func contents(of path: String, followingLinks: Bool = true, limits: ArchiveLimits) throws -> Data? {
    guard let file = try OpenFile.reading(path, followingLinks: followingLinks) else { return nil }
    let status = try file.status()
    guard status.isRegular else { return nil }
    try limits.checkSize(status.size)
    return try file.read(status.size)
  }

  /// Makes a directory and its missing parents, private to the user.
  package static func makeDirectory(_ path: String) throws {
    guard try FileStatus(of: path)?.isDirectory != true else { return }
    let parent = parent(of: path)
    if parent != path { try makeDirectory(parent) }
    try systemCall("create the directory \(path)", tolerating: { $0 == EEXIST }) { mkdir(path, 0o700) }
    guard try FileStatus(of: path)?.isDirectory == true else {
      throw ArchiveError(errno: ENOTDIR, while: "use \(path)")
    }
    try syncDirectory(parent)
  }

  package static func syncDirectory(_ path: String) throws { try OpenFile(existing: path).sync() }

  /// Writes and syncs a new file, and leaves nothing behind if that fails.
  package static func stage(at path: String, accessOf old: FileStatus? = nil, fill: (borrowing OpenFile) throws -> Void)
    throws
  {
    let file = try OpenFile(creating: path, mustBeNew: true)
    try removing(path) {
      if let old { try file.adoptAccess(of: old) }
      try fill(file)
      try file.sync()
    }
  }

  /// Replaces a file in one step. The directory is not synced yet.
  package static func replace(_ path: String, via temporary: String, fill: (borrowing OpenFile) throws -> Void) throws {
    try stage(at: temporary, accessOf: FileStatus(of: path), fill: fill)
    try removing(temporary) { try move(temporary, to: path) }
  }

  package static func move(_ path: String, to target: String) throws {
    try systemCall("replace \(target)") { rename(path, target) }
  }

  @discardableResult
  package static func removeIfPresent(_ path: String) throws -> Bool {
    try systemCall("remove \(path)", tolerating: meansAbsent) { unlink(path) } != nil
  }

  /// The regular files in a directory whose names are UTF-8. None if the directory is absent.
  package static func names(in path: String, skipped: (_ repairedName: String) -> Void = { _ in }) throws -> [String] {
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
        if type == DT_REG || type == DT_UNKNOWN { skipped(String(cString: text)) }
        continue
      }
      if try type == DT_REG
        || type == DT_UNKNOWN && FileStatus(of: path + "/" + name, followingLinks: false)?.isRegular == true
      {
        names.append(name)
      }
    }
    guard errno == 0 else { throw ArchiveError(errno: errno, while: "list \(path)") }
    return names
  }

  /// Removes a temporary file if `steps` fail. Theirs is the error to report, and a leftover is harmless.
  package static func removing<Result>(_ temporary: String, onFailureOf steps: () throws -> Result) throws -> Result {
    do {
      return try steps()
    } catch {
      unlink(temporary)
      throw error
    }
  }
}
