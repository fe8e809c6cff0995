import ArchiveKit
import StoreSupport

/// The bytes of a file, or of standard input for `-`.
func readInput(_ path: String, limits: ArchiveLimits = ArchiveLimits()) throws -> Data {
  // An error would quote it, password and all.
  let isURL = try path.contains("://") || (path.prefix { $0 != "/" }.contains(":") && FileStatus(of: path) == nil)
  guard !isURL else { throw UsageError(message: "a URL stands where a file belongs; is a key missing?") }
  return try (path == "-" ? OpenFile.standardInput() : OpenFile(existing: path)).drain(limits: limits)
}

/// Replaces a file in one step, keeping its permissions. A new file is private.
func writeOutput(_ data: Data, to path: String) throws {
  guard try FileStatus(of: path)?.isRegular != false else {
    return try OpenFile(creating: path, mustBeNew: false).append(data)
  }
  let target = try Files.resolvingLinks(path)
  let folder = Files.parent(of: target)
  try Files.replace(target, via: "\(folder)/.archivectl-\(UUID())") { try $0.append(data) }
  try Files.syncDirectory(folder)
}

extension Data {
  var isCompressed: Bool { [.zlib, .gzip].contains(DataFormat(detecting: self)) }

  func inflatedIfCompressed(limits: ArchiveLimits = ArchiveLimits()) throws -> Data {
    isCompressed ? try Codec(limits: limits).inflate(self) : self
  }
}

extension Archives {
  /// A mistyped path is an error, not a new and empty store.
  init(existing url: String, isReadOnly: Bool = true) throws {
    try self.init(
      configuration: StoreConfiguration(
        url: url, options: isReadOnly ? ["create": "false", "readonly": "true"] : ["create": "false"]))
  }

  func requireData(forKey key: String) throws -> Data {
    guard let data = try loadData(forKey: key) else { throw ArchiveError.noSuchKey(key) }
    return data
  }
}

extension ArchiveError {
  static func noSuchKey(_ key: String) -> ArchiveError {
    ArchiveError(.missingValue, "the store has no such key", key: key)
  }
}
