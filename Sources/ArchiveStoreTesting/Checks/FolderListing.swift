import StoreSupport

/// Inspects a store's files directly, without going through the store.
enum FolderListing {
  /// Returns the status of everything in a folder and its subfolders, by relative path. Links are not followed.
  static func statuses(in folder: String) throws -> [String: FileStatus] {
    var statuses: [String: FileStatus] = [:]
    for path in try FileManager.default.subpathsOfDirectory(atPath: folder) {
      statuses[path] = try FileStatus(of: folder + "/" + path, followingLinks: false)
    }
    return statuses
  }

  /// Returns the regular files that contain `bytes` as one contiguous run.
  static func files(holding bytes: Data, in folder: String) throws -> [String: FileStatus] {
    try statuses(in: folder).filter { path, status in
      try status.isRegular && Data(contentsOf: URL(filePath: folder + "/" + path)).range(of: bytes) != nil
    }
  }

  /// Throws if `body` changes or replaces any of `files`.
  ///
  /// Pass only the files that hold values. Even a read-only handle may have to write to others, to take a lock or to
  /// register as a reader.
  static func checkUnchanged(_ files: [String: FileStatus], in folder: String, by body: () throws -> Void) throws {
    func contents(of path: String) throws -> Data? {
      try Files.contents(of: folder + "/" + path, limits: ArchiveLimits())
    }
    let before = try files.map { (path: $0, identity: $1.identity, contents: try contents(of: $0)) }
    try body()
    for file in before {
      let isSame =
        try FileStatus.Identity.of(folder + "/" + file.path) == file.identity
        && contents(of: file.path) == file.contents
      try require(isSame, "\(file.path) was changed", promise: .readOnly)
    }
  }
}
