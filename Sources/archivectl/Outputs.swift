import ArchiveKit
import StoreSupport

/// An output that must be written in place and not replaced: a pipe, a device, or a descriptor that the shell has
/// opened.
final class OpenStream {
  let descriptor: Int32
  private let name: String
  /// Keeps the descriptor open, if the stream was opened by its path.
  private let file: OpenFile?

  /// Opens the stream at `path`, where `-` is standard output. Returns nil if `path` is a regular file or does not
  /// exist.
  init?(_ path: String) throws {
    name = path == "-" ? "standard output" : path
    let number = path.wholeMatch(of: /\/(?:dev|proc\/self)\/fd\/(\d+)/).flatMap { Int32($0.1) }
    if let known = number ?? ["-": STDOUT_FILENO, "/dev/stdout": STDOUT_FILENO, "/dev/stderr": STDERR_FILENO][path] {
      descriptor = known
      file = nil
      return
    }
    guard try FileStatus(of: path)?.isRegular == false else { return nil }
    let opened = try OpenFile(creating: path, mustBeNew: false)
    descriptor = opened.descriptor
    file = consume opened
  }

  func write(_ data: Data) throws { try OpenFile.write(data, to: descriptor, named: name) }
}

/// Writes `data` to a stream, or atomically replaces a file with it.
///
/// An existing file keeps its permissions, and a new file is private to the user.
func writeOutput(_ data: Data, to path: String) throws {
  if let stream = try OpenStream(path) {
    try stream.write(data)
    return
  }
  let target = try Files.resolvingLinks(path)
  let folder = Files.parent(of: target)
  try Files.replace(target, via: "\(folder)/.archivectl-\(UUID())") { try $0.append(data) }
  try Files.syncDirectory(folder)
}

/// Makes standard output private to the user, if it is an empty regular file.
///
/// The shell creates the file of a redirection under its umask, which usually lets every user read it.
func makeOutputPrivate() throws {
  guard let status = try FileStatus(of: "/dev/stdout"), status.isRegular, status.size == 0 else { return }
  // A file that belongs to someone else keeps the permissions that its owner chose.
  try systemCall("make the output private", tolerating: { $0 == EPERM }) { fchmod(STDOUT_FILENO, 0o600) }
}
