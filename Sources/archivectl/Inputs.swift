import ArchiveKit
import StoreSupport

/// The bytes of a file, or of standard input for `-`.
func readInput(_ path: String, limits: ArchiveLimits = ArchiveLimits()) throws -> Data {
  try (path == "-" ? OpenFile.standardInput() : OpenFile(existing: path)).drain(limits: limits)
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
