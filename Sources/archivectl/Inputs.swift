import ArchiveKit
import StoreSupport

/// The bytes of a file, or of standard input for `-`.
func readInput(_ path: String, limits: ArchiveLimits) throws -> Data {
  try refuseURL(path, hint: "is a key missing?")
  return try (path == "-" ? OpenFile.standardInput() : OpenFile(existing: path)).drain(limits: limits)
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

/// Replaces a file in one step, keeping its permissions. A new file is private.
func writeOutput(_ data: Data, to path: String) throws {
  // These lead to whatever the shell has redirected, which is not ours to replace.
  let number = path.wholeMatch(of: /\/(?:dev|proc\/self)\/fd\/(\d+)/).flatMap { Int32($0.1) }
  if let descriptor = number ?? (path == "/dev/stderr" ? STDERR_FILENO : nil) {
    return try OpenFile.write(data, to: descriptor, named: path)
  }
  guard try FileStatus(of: path)?.isRegular != false else {
    return try OpenFile(creating: path, mustBeNew: false).append(data)
  }
  let target = try Files.resolvingLinks(path)
  let folder = Files.parent(of: target)
  try Files.replace(target, via: "\(folder)/.archivectl-\(UUID())") { try $0.append(data) }
  try Files.syncDirectory(folder)
}

/// The shell creates the file of a redirection with its umask, which mostly lets every user read it.
func makeOutputPrivate() throws {
  guard let status = try FileStatus(of: "/dev/stdout"), status.isRegular, status.size == 0 else { return }
  // A file that belongs to someone else keeps the permissions that its owner chose.
  try systemCall("make the output private", tolerating: { $0 == EPERM }) { fchmod(STDOUT_FILENO, 0o600) }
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

  /// The store that an operand names.
  func store(_ position: Int, for access: Access) throws -> Archives {
    var options: [String: String] = [:]
    options["max_size"] = value(of: "--max-size")
    if access == .reading || access == .changing { options["create"] = "false" }
    if access == .reading || access == .planning { options["readonly"] = "true" }
    var archives = try Archives(configuration: StoreConfiguration(url: self[position], options: options))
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
