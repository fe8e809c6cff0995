import CLinux
import Foundation
import Plist

/// An open file or directory, whose descriptor is closed when this value is destroyed.
///
/// All calls block the thread while they work. A failed system call is thrown as an ``ArchiveError`` of the kind
/// `storage`, whose `errno` you can test with `isErrno`. To create or replace a file, use ``Files``.
public struct OpenFile: ~Copyable, Sendable {
  /// The file descriptor, for passing to C functions. Do not close it, or use it after this value is destroyed.
  public let descriptor: Int32
  package let path: String

  private init(descriptor: Int32, path: String) {
    self.descriptor = descriptor
    self.path = path
  }

  /// An error from `close` is ignored. A writer that needs durability has called `sync()`, which reports lost writes.
  deinit { Descriptors.release(descriptor) }

  /// Opens a file or directory for reading, or returns nil if nothing is there.
  ///
  /// If `followingLinks` is false, a symbolic link at `path` also gives nil. The file is opened in non-blocking mode,
  /// so a named pipe at `path` does not make this call wait for a writer.
  ///
  /// - Throws: A `storage` error if the file cannot be opened.
  /// - Complexity: A few system calls at most.
  public static func reading(_ path: String, followingLinks: Bool = true) throws -> OpenFile? {
    let flags = O_RDONLY | O_CLOEXEC | O_NONBLOCK | (followingLinks ? 0 : O_NOFOLLOW)
    func isAbsent(_ code: Int32) -> Bool { meansAbsent(code) || (!followingLinks && (code == ELOOP || code == ENXIO)) }
    guard let descriptor = try systemCall("open \(path)", tolerating: isAbsent, { Descriptors.open(path, flags) })
    else {
      return nil
    }
    return OpenFile(descriptor: descriptor, path: path)
  }

  /// Opens an existing file for reading and writing, or returns nil if nothing is there.
  ///
  /// The file keeps its contents, and the file position is at its start.
  ///
  /// - Throws: A `storage` error if the file cannot be opened.
  /// - Complexity: A few system calls at most.
  public static func updating(_ path: String) throws -> OpenFile? {
    guard
      let descriptor = try systemCall(
        "open \(path)", tolerating: meansAbsent, { Descriptors.open(path, O_RDWR | O_CLOEXEC) })
    else { return nil }
    return OpenFile(descriptor: descriptor, path: path)
  }

  /// Opens a file for writing, and creates it private to the user if it does not exist. With `mustBeNew`, an existing
  /// file is an error.
  package init(creating path: String, mustBeNew: Bool) throws {
    let flags = O_WRONLY | O_CREAT | O_CLOEXEC | (mustBeNew ? O_EXCL : 0)
    self.init(descriptor: try systemCall("create \(path)") { open(path, flags, 0o600) }, path: path)
  }

  /// Opens a file, directory or named pipe for reading, and throws if it does not exist.
  ///
  /// - Throws: A `storage` error if nothing is at `path`, or it cannot be opened.
  /// - Complexity: A few system calls at most. For a named pipe, it blocks until a writer opens the pipe.
  public init(existing path: String) throws {
    self.init(descriptor: try systemCall("open \(path)") { Descriptors.open(path, O_RDONLY | O_CLOEXEC) }, path: path)
  }

  package static func standardInput() throws -> OpenFile {
    OpenFile(descriptor: try systemCall("read standard input") { dup(STDIN_FILENO) }, path: "standard input")
  }

  /// Returns the file's current metadata, such as its size.
  ///
  /// - Throws: A `storage` error if the file cannot be examined.
  /// - Complexity: One system call.
  public func status() throws -> FileStatus {
    var info = stat()
    try systemCall("examine \(path)") { fstat(descriptor, &info) }
    return FileStatus(info)
  }

  /// Whether the path with which this file was opened still leads to it.
  ///
  /// It is false if the file has been removed, moved or replaced.
  ///
  /// - Throws: A `storage` error if the file or the path cannot be examined.
  /// - Complexity: Two or three system calls.
  public var isInPlace: Bool { get throws { try FileStatus.Identity.of(path) == status().identity } }

  /// Reads `count` bytes, starting at `offset`. The result is shorter only if the file ends first.
  ///
  /// This call neither uses nor changes the file position.
  ///
  /// - Throws: A `storage` error if reading fails.
  /// - Complexity: O(`count`). Memory for `count` bytes is allocated first, however short the file is.
  public func read(_ count: Int, at offset: Int = 0) throws -> Data {
    var buffer = Buffer<UInt8>()
    while buffer.count < count {
      let wanted = min(count - buffer.count, Self.maxTransferSize)
      let position = off_t(offset + buffer.count)
      let didRead = try fill(&buffer, upTo: wanted) { pread(descriptor, $0, wanted, position) }
      guard didRead else { break }
    }
    return buffer.takeData()
  }

  /// Reads from the file position to the end of a file or pipe.
  ///
  /// - Throws: A `limit` error as soon as more than `limits.maxSize` bytes have been read. A `storage` error if reading
  ///   fails.
  /// - Complexity: O(*n*) in the number of bytes, all of which are held in memory. On a pipe that was opened with
  ///   `init(existing:)`, it blocks until the writer closes the pipe.
  public func drain(limits: ArchiveLimits) throws -> Data {
    var buffer = Buffer<UInt8>()
    while try fill(&buffer, upTo: 1 << 16, { Foundation.read(descriptor, $0, 1 << 16) }) {
      try limits.checkSize(buffer.count)
    }
    return buffer.takeData()
  }

  /// Writes all of `data` at the file position, and advances that position.
  ///
  /// Successive calls therefore write one after the other. But a file that has just been opened is positioned at its
  /// start, so this call overwrites any contents that it already has.
  ///
  /// - Throws: A `storage` error if writing fails. Part of `data` may have been written.
  /// - Complexity: O(*n*) in the length of `data`. It does not sync.
  public func append(_ data: Data) throws { try Self.write(data, to: descriptor, named: path) }

  /// Writes all of `data` at an offset. This call neither uses nor changes the file position.
  ///
  /// - Throws: A `storage` error if writing fails. Part of `data` may have been written.
  /// - Complexity: O(*n*) in the length of `data`. It does not sync.
  public func write(_ data: Data, at offset: Int) throws {
    try Self.write(data, named: path) { start, count, done in pwrite(descriptor, start, count, off_t(offset + done)) }
  }

  /// Reserves disk space for a range of the file's bytes, without changing the file's length.
  ///
  /// This call does nothing outside Linux, or on a volume that cannot reserve space.
  ///
  /// - Throws: A `storage` error if the space cannot be reserved. For a full disk, the error's `isLackOfSpace` is true.
  /// - Complexity: One system call.
  public func claimSpace(for bytes: Range<Int>) throws {
    #if os(Linux)
      let keepingLength: Int32 = 1  // FALLOC_FL_KEEP_SIZE
      try systemCall("write \(path)", tolerating: { $0 == EOPNOTSUPP || $0 == ENOSYS }) {
        fallocate(descriptor, keepingLength, off_t(bytes.lowerBound), off_t(bytes.count))
      }
    #endif
  }

  /// Reads the next bytes of a file or pipe, at most `count` of them. The result is empty only at the end of the input.
  package static func read(upTo count: Int, from descriptor: Int32, named name: String) throws -> Data {
    var buffer = Buffer<UInt8>()
    try buffer.append(upTo: count) { target in
      try systemCall("read \(name)") { Foundation.read(descriptor, target, count) }
    }
    return buffer.takeData()
  }

  /// Writes all of `data` to a descriptor, continuing after partial writes. `name` is used in error messages.
  package static func write(_ data: Data, to descriptor: Int32, named name: String) throws {
    try write(data, named: name) { start, count, _ in Foundation.write(descriptor, start, count) }
  }

  /// Repeats a system call until it has written all of `data`. The call is also told how many bytes are written already.
  private static func write(
    _ data: Data, named name: String, with call: (_ start: UnsafeRawPointer, _ count: Int, _ done: Int) -> Int
  ) throws {
    try ByteView.lending(data) { bytes in
      var done = 0
      while done < bytes.count {
        let count = min(bytes.count - done, maxTransferSize)
        done += try systemCall("write \(name)") { call(bytes.base + done, count, done) }
      }
    }
  }

  /// Apple's platforms refuse to read or write 2 GiB in one call.
  private static var maxTransferSize: Int { 1 << 30 }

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

  /// Appends up to `size` bytes to `buffer` with one read, which `call` makes. Returns false at the end of the file.
  private func fill(_ buffer: inout Buffer<UInt8>, upTo size: Int, _ call: (UnsafeMutablePointer<UInt8>) -> Int) throws
    -> Bool
  {
    let before = buffer.count
    try buffer.append(upTo: size) { target in try systemCall("read \(path)") { call(target) } }
    return buffer.count > before
  }
}
