import ArchiveKit
import StoreSupport

/// A pipe, a device, or whatever the shell has redirected. It is written to as it is, and is not ours to replace.
final class OpenStream {
  let descriptor: Int32
  private let name: String
  /// Keeps the descriptor open, if the stream was opened by its path.
  private let file: OpenFile?

  /// Nil for the path of a regular file, or of none.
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

/// Replaces a file in one step, keeping its permissions. A new file is private.
func writeOutput(_ data: Data, to path: String) throws {
  if let stream = try OpenStream(path) { return try stream.write(data) }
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
