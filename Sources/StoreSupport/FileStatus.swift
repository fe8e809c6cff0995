import CLinux
import Foundation

/// What `stat` says about a file. Equal values of a settled file mean equal contents.
public struct FileStatus: Equatable, Sendable {
  /// Tells a file from any other that exists at the same time.
  public struct Identity: Hashable, Sendable {
    let device: UInt64
    let inode: UInt64

    /// That of the file at a path. Nil if nothing is there.
    ///
    /// Prefer this to a whole status for a file that is being written. Once Linux has told a file's times, the next
    /// write must record a new one, which makes its sync slower by half.
    public static func of(_ path: String) throws -> Identity? {
      #if os(Linux)
        var device: UInt64 = 0
        var inode: UInt64 = 0
        // Some sandboxes refuse the call. Any real failure shows below too.
        if archivekit_identify(path, &device, &inode) == 0 { return Identity(device: device, inode: inode) }
      #endif
      return try FileStatus(of: path)?.identity
    }
  }

  /// Which file this is.
  public let identity: Identity
  /// The length in bytes.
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

  /// Nil if nothing is there.
  public init?(of path: String, followingLinks: Bool = true) throws {
    var info = stat()
    let result = try systemCall("examine \(path)", tolerating: meansAbsent) {
      followingLinks ? stat(path, &info) : lstat(path, &info)
    }
    guard result != nil else { return nil }
    self.init(info)
  }

  /// Whether this is an ordinary file.
  public var isRegular: Bool { mode & S_IFMT == S_IFREG }
  /// Whether this is a directory.
  public var isDirectory: Bool { mode & S_IFMT == S_IFDIR }
  /// The nine permission bits.
  public var permissions: mode_t { mode & 0o777 }

  /// Whether every user may change this file, or replace others' files in this directory.
  public var isOpenToAll: Bool { mode & S_IWOTH != 0 && !(isDirectory && mode & S_ISVTX != 0) }

  /// Seconds since the last change.
  public var age: Double { Date().timeIntervalSince1970 - Double(changeSeconds) - Double(changeNanoseconds) / 1e9 }

  /// Timestamps are coarse, so a file that has just changed can change again without a new one.
  public var isSettled: Bool { age > (changeNanoseconds == 0 ? 2.5 : 0.03) }
}
