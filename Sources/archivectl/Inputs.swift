import ArchiveKit
import StoreSupport

/// Opens a file, or standard input for `-`. `hint` is the advice to give if `path` turns out to be a store's URL.
func openInput(_ path: String, hint: String) throws -> OpenFile {
  try refuseURL(path, hint: hint)
  return try path == "-" ? OpenFile.standardInput() : OpenFile(existing: path)
}

/// Reads the whole of a file, or of standard input for `-`.
func readInput(_ path: String, limits: ArchiveLimits) throws -> Data {
  try openInput(path, hint: "is a key missing?").drain(limits: limits)
}

/// Throws a `UsageError` if `path` looks like a store's URL.
///
/// Otherwise the error about the missing file would quote the URL, with any password in it.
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
  /// How a command opens a store.
  ///
  /// `reading` and `changing` need the store to exist, so that a mistyped path is an error and not a new, empty store.
  /// `creating` and `planning` do not. `reading` and `planning` are read-only, so `planning` suits a dry run of
  /// `creating`.
  enum Access { case reading, changing, creating, planning }

  /// Returns the configuration that an operand gives: either a URL, or for `@FILE` the contents of that configuration
  /// file.
  func configuration(_ position: Int) throws -> StoreConfiguration {
    let operand = self[position]
    guard operand.utf8.first == UInt8(ascii: "@") else { return StoreConfiguration(url: operand) }
    let path = operand.droppingBytes(1)
    guard !path.isEmpty else { throw UsageError(message: "@ must be followed by the path of a configuration file") }
    // Expand ~ here, since a shell does so only at the start of a word, and this word starts with @.
    return try StoreConfiguration(contentsOfFile: path.hasPrefix("~/") ? PathResolver().resolve(new: path) : path)
  }

  /// Opens the store that an operand names.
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
