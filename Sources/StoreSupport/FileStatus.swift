import CLinux
import Foundation

/// A file's metadata at one moment, as `stat` reports it.
///
/// Use it to tell whether a file has changed without reading the file again. Take a status and check ``isSettled``
/// before you read. If that was true, the contents are unchanged for as long as later statuses equal the first.
public struct FileStatus: Equatable, Sendable {
  /// A file's device and inode numbers, which distinguish it from every other file that exists at the same time.
  public struct Identity: Hashable, Sendable {
    let device: UInt64
    let inode: UInt64

    /// Returns the identity of the file at a path, following symbolic links, or nil if nothing is there.
    ///
    /// For a file that is being written, prefer this to a whole ``FileStatus``. Once Linux has reported a file's
    /// timestamps, the next write has to record a new one, which makes that write's sync about 50% slower.
    ///
    /// - Throws: A `storage` error if the path cannot be examined.
    /// - Complexity: One or two system calls.
    public static func of(_ path: String) throws -> Identity? {
      #if os(Linux)
        var device: UInt64 = 0
        var inode: UInt64 = 0
        // On any failure, fall back to `stat`. Some sandboxes forbid `statx`, and `stat` reports real errors too.
        if archivekit_identify(path, &device, &inode) == 0 { return Identity(device: device, inode: inode) }
      #endif
      return try FileStatus(of: path)?.identity
    }
  }

  /// The identity of the file, which stays the same when the file is renamed or written in place.
  public let identity: Identity
  /// The file's length in bytes.
  public let size: Int
  let owner: uid_t
  let group: gid_t
  private let mode: mode_t
  private let changeSeconds: Int
  private let changeNanoseconds: Int

  init(_ info: stat) {
    identity = Identity(device: UInt64(truncatingIfNeeded: info.st_dev), inode: UInt64(info.st_ino))
    size = Int(clamping: info.st_size)
    mode = info.st_mode
    owner = info.st_uid
    group = info.st_gid
    #if canImport(Darwin)
      changeSeconds = info.st_ctimespec.tv_sec
      changeNanoseconds = info.st_ctimespec.tv_nsec
    #else
      changeSeconds = info.st_ctim.tv_sec
      changeNanoseconds = info.st_ctim.tv_nsec
    #endif
  }

  /// Reads the status of the file or directory at a path, or returns nil if nothing is there.
  ///
  /// If `followingLinks` is false and the path is a symbolic link, the status describes the link itself.
  ///
  /// - Throws: A `storage` error if the path cannot be examined.
  /// - Complexity: One system call.
  public init?(of path: String, followingLinks: Bool = true) throws {
    var info = stat()
    let result = try systemCall("examine \(path)", tolerating: meansAbsent) {
      followingLinks ? stat(path, &info) : lstat(path, &info)
    }
    guard result != nil else { return nil }
    self.init(info)
  }

  /// Whether this is a regular file, and not a directory, symbolic link, pipe, socket or device.
  public var isRegular: Bool { mode & S_IFMT == S_IFREG }
  /// Whether this is a directory.
  public var isDirectory: Bool { mode & S_IFMT == S_IFDIR }
  /// The nine permission bits: read, write and execute for the owner, the group and others.
  public var permissions: mode_t { mode & 0o777 }

  /// Whether every user may write to this file or, for a directory, replace other users' files in it.
  ///
  /// It is false for a directory with the sticky bit, such as `/tmp`.
  public var isOpenToAll: Bool { mode & S_IWOTH != 0 && !(isDirectory && mode & S_ISVTX != 0) }

  /// The seconds from the file's last change of contents or metadata (its `ctime`) to the current time.
  public var age: Double { Date().timeIntervalSince1970 - Double(changeSeconds) - Double(changeNanoseconds) / 1e9 }

  /// Whether the file's last change is so long ago that any further change will give it a different status.
  ///
  /// Timestamps are coarse, so a file that has just changed can change again and keep the same timestamp. A file is
  /// settled after 30 milliseconds, or after 2.5 seconds if its timestamp has only whole seconds.
  public var isSettled: Bool { age > (changeNanoseconds == 0 ? 2.5 : 0.03) }
}
