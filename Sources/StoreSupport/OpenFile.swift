import CLinux
import Foundation
import Plist

/// A file descriptor, closed when the value ends.
public struct OpenFile: ~Copyable, Sendable {
  /// For C calls. Do not close it.
  public let descriptor: Int32
  package let path: String

  private init(descriptor: Int32, path: String) {
    self.descriptor = descriptor
    self.path = path
  }

  /// Whatever was written has been synced by now, so `close` has nothing left to report.
  deinit { Descriptors.release(descriptor) }

  /// Nil if nothing is there, or a link that is not to be followed. A pipe in the file's place does not block.
  public static func reading(_ path: String, followingLinks: Bool = true) throws -> OpenFile? {
    let flags = O_RDONLY | O_CLOEXEC | O_NONBLOCK | (followingLinks ? 0 : O_NOFOLLOW)
    func isAbsent(_ code: Int32) -> Bool { meansAbsent(code) || (!followingLinks && (code == ELOOP || code == ENXIO)) }
    guard let descriptor = try systemCall("open \(path)", tolerating: isAbsent, { Descriptors.open(path, flags) })
    else {
      return nil
    }
    return OpenFile(descriptor: descriptor, path: path)
  }

  /// Opens a file for reading and writing. Nil if nothing is there.
  public static func updating(_ path: String) throws -> OpenFile? {
    guard
      let descriptor = try systemCall(
        "open \(path)", tolerating: meansAbsent, { Descriptors.open(path, O_RDWR | O_CLOEXEC) })
    else { return nil }
    return OpenFile(descriptor: descriptor, path: path)
  }

  /// Opens a file for writing. A new one is private to the user.
  package init(creating path: String, mustBeNew: Bool) throws {
    let flags = O_WRONLY | O_CREAT | O_CLOEXEC | (mustBeNew ? O_EXCL : 0)
    self.init(descriptor: try systemCall("create \(path)") { open(path, flags, 0o600) }, path: path)
  }

  /// Opens a directory, or waits for the writer of a pipe.
  public init(existing path: String) throws {
    self.init(descriptor: try systemCall("open \(path)") { Descriptors.open(path, O_RDONLY | O_CLOEXEC) }, path: path)
  }

  package static func standardInput() throws -> OpenFile {
    OpenFile(descriptor: try systemCall("read standard input") { dup(STDIN_FILENO) }, path: "standard input")
  }

  /// What the file is like now.
  public func status() throws -> FileStatus {
    var info = stat()
    try systemCall("examine \(path)") { fstat(descriptor, &info) }
    return FileStatus(info)
  }

  /// False once the path with which this was opened leads to another file, or to none.
  public var isInPlace: Bool { get throws { try FileStatus.Identity.of(path) == status().identity } }

  /// Fewer bytes where the file ends first.
  public func read(_ count: Int, at offset: Int = 0) throws -> Data {
    var buffer = Buffer<UInt8>()
    while buffer.count < count {
      let wanted = count - buffer.count
      let position = off_t(offset + buffer.count)
      guard try fill(&buffer, upTo: wanted, { pread(descriptor, $0, wanted, position) }) else { break }
    }
    return buffer.takeData()
  }

  /// Reads to the end of a file or a pipe.
  public func drain(limits: ArchiveLimits) throws -> Data {
    var buffer = Buffer<UInt8>()
    while try fill(&buffer, upTo: 1 << 16, { Foundation.read(descriptor, $0, 1 << 16) }) {
      try limits.checkSize(buffer.count)
    }
    return buffer.takeData()
  }

  /// Writes all of `data`.
  public func append(_ data: Data) throws { try Self.write(data, to: descriptor, named: path) }

  /// Writes all of `data` at an offset.
  public func write(_ data: Data, at offset: Int) throws {
    try systemCall("write \(path)") { lseek(descriptor, off_t(offset), SEEK_SET) }
    try append(data)
  }

  /// Makes sure that the disk has room for some bytes, and leaves the file's length as it is.
  ///
  /// Where the platform or the volume cannot do that, this does nothing.
  public func claimSpace(for bytes: Range<Int>) throws {
    #if os(Linux)
      let keepingLength: Int32 = 1
      try systemCall("write \(path)", tolerating: { $0 == EOPNOTSUPP || $0 == ENOSYS }) {
        fallocate(descriptor, keepingLength, off_t(bytes.lowerBound), off_t(bytes.count))
      }
    #endif
  }

  /// What a file or a pipe has next. It is empty only at the end.
  package static func read(upTo count: Int, from descriptor: Int32, named name: String) throws -> Data {
    var buffer = Buffer<UInt8>()
    try buffer.append(upTo: count) { target in
      try systemCall("read \(name)") { Foundation.read(descriptor, target, count) }
    }
    return buffer.takeData()
  }

  package static func write(_ data: Data, to descriptor: Int32, named name: String) throws {
    try ByteView.lending(data) { bytes in
      var done = 0
      while done < bytes.count {
        done += try systemCall("write \(name)") { Foundation.write(descriptor, bytes.base + done, bytes.count - done) }
      }
    }
  }

  /// Waits until what was written is on disk.
  ///
  /// - Throws: A `storage` error if the disk reports a failure. The written bytes may then be lost.
  /// - Complexity: It blocks for one flush of the file, which takes milliseconds on most disks.
  public func sync() throws {
    #if canImport(Darwin)
      // On Apple's platforms, fsync leaves the bytes in the drive's cache.
      try sync(preferring: { fcntl($0, F_FULLFSYNC) })
    #else
      try syncPlainly()
    #endif
  }

  /// Syncs with a stronger call than `fsync`, and falls back to `fsync` only on a volume that lacks that call.
  ///
  /// Any other error is thrown. A second sync could succeed although the first has reported that bytes were lost.
  package func sync(preferring fullSync: (_ descriptor: Int32) -> Int32) throws {
    let unsupported = [ENOTSUP, EINVAL, ENOTTY]
    let result = try systemCall("sync \(path)", tolerating: unsupported.contains) { fullSync(descriptor) }
    if result == nil { try syncPlainly() }
  }

  private func syncPlainly() throws {
    // EINVAL comes from file systems that have no way to sync a directory.
    try systemCall("sync \(path)", tolerating: { $0 == EINVAL && (try? status().isDirectory) == true }) {
      fsync(descriptor)
    }
  }

  /// False at the end of the file.
  private func fill(_ buffer: inout Buffer<UInt8>, upTo size: Int, _ call: (UnsafeMutablePointer<UInt8>) -> Int) throws
    -> Bool
  {
    let before = buffer.count
    try buffer.append(upTo: size) { target in try systemCall("read \(path)") { call(target) } }
    return buffer.count > before
  }
}
