import ArchiveKit
import StoreSupport

/// A file, or standard input for `-`.
func openInput(_ path: String, hint: String) throws -> OpenFile {
  try refuseURL(path, hint: hint)
  return try path == "-" ? OpenFile.standardInput() : OpenFile(existing: path)
}

/// The bytes of a file, or of standard input for `-`.
func readInput(_ path: String, limits: ArchiveLimits) throws -> Data {
  try openInput(path, hint: "is a key missing?").drain(limits: limits)
}

/// An error about such a file would quote it, password and all.
func refuseURL(_ path: String, hint: String) throws {
  let scheme = path.prefix { $0 != ":" }.split(separator: "+").first.map(String.init) ?? ""
  let schemes =
    BackendRegistry.standard.backends.flatMap { [$0.scheme] + $0.aliases } + BackendRegistry.optionalSchemes.keys
  let isURL =
    try path.contains("://") || (path.contains(":") && schemes.contains(scheme) && FileStatus(of: path) == nil)
  guard !isURL else { throw UsageError(message: "a URL stands where a path belongs; " + hint) }
}

extension Data {
  var isCompressed: Bool { [.zlib, .gzip].contains(DataFormat(detecting: self)) }

  func inflatedIfCompressed(limits: ArchiveLimits) throws -> Data {
    isCompressed ? try ZlibTransform(limits: limits).decode(self, forKey: "") : self
  }
}

extension Arguments {
  /// For the first two, a mistyped path is an error, not a new and empty store. `planning` is a dry run of `creating`.
  enum Access { case reading, changing, creating, planning }

  /// What an operand says: a URL, or with `@FILE` all that the app's configuration file does.
  func configuration(_ position: Int) throws -> StoreConfiguration {
    let operand = self[position]
    guard operand.utf8.first == UInt8(ascii: "@") else { return StoreConfiguration(url: operand) }
    let path = operand.droppingBytes(1)
    guard !path.isEmpty else { throw UsageError(message: "@ must be followed by the path of a configuration file") }
    // A shell expands ~ only at the start of a word.
    return try StoreConfiguration(contentsOfFile: path.hasPrefix("~/") ? PathResolver().resolve(new: path) : path)
  }

  /// The store that an operand names.
  func store(_ position: Int, for access: Access) throws -> Archives { try open(configuration(position), for: access) }

  func open(_ given: StoreConfiguration, for access: Access) throws -> Archives {
    var options: [String: String] = [:]
    options["max_size"] = value(of: "--max-size")
    if access == .reading || access == .changing { options["create"] = "false" }
    if access == .reading || access == .planning { options["readonly"] = "true" }
    var configuration = given
    configuration.options.merge(options) { $1 }
    configuration.next?.options.merge(options) { $1 }
    var archives = try Archives(configuration: configuration)
    archives.unarchiver.limits.maxExpansion = limits.maxExpansion
    return archives
  }
}

extension Archives {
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
