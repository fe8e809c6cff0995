import Foundation
import Plist

extension OpenFile {
  /// Opens a file that exists only to be locked. A new one gets the access of `model`, or else its directory's owner.
  public static func lockFile(_ path: String, like model: String? = nil) throws -> OpenFile {
    if let file = try reading(path) { return file }
    do {
      return try Files.create(path, like: model ?? path)
    } catch let error as ArchiveError where error.isErrno(EEXIST) {
      return try OpenFile(existing: path)
    }
  }

  /// Runs `body` under a lock that keeps out other threads as well as other processes. The wait can be cancelled.
  ///
  /// The lock belongs to this open file, so each contender opens its own.
  public func whileLocked<Result>(shared: Bool, _ body: () throws -> Result) throws -> Result {
    defer { unlock() }
    try lock(shared: shared)
    return try body()
  }

  /// Takes the lock unless someone holds it. It lasts until the file is closed.
  public func lockIfFree(shared: Bool = false) throws -> Bool {
    try systemCall("lock \(path)", tolerating: { $0 == EWOULDBLOCK }) {
      flock(descriptor, (shared ? LOCK_SH : LOCK_EX) | LOCK_NB)
    } != nil
  }

  fileprivate func lock(shared: Bool) throws {
    if StoreCall.current != nil, try lockIfFree(shared: shared) { return }
    try StoreCall.waiting { try systemCall("lock \(path)") { flock(descriptor, shared ? LOCK_SH : LOCK_EX) } }
  }

  /// Closing would not be enough: a child process that is being started shares the descriptor for a moment.
  fileprivate func unlock() { flock(descriptor, LOCK_UN) }
}

#if os(Linux)
  // C libraries lock ranges of bytes with POSIX locks, which a process loses when it closes any descriptor of the file,
  // as by copying it. These locks conflict with those, but belong to the open file, and so survive.
  extension OpenFile {
    static var getLock: Int32 { 36 }  // F_OFD_GETLK
    static var setLock: Int32 { 37 }  // F_OFD_SETLK

    /// Sets this file's lock on some bytes to `F_RDLCK`, `F_WRLCK` or `F_UNLCK`. False if another lock is in the way.
    @discardableResult
    public func setLock(_ type: Int32, on bytes: Range<Int>) throws -> Bool {
      var request = Self.request(type, on: bytes)
      return try systemCall("lock \(path)", tolerating: { $0 == EAGAIN || $0 == EACCES }) {
        fcntl(descriptor, Self.setLock, &request)
      } != nil
    }

    /// Whether anything but this open file holds a lock on some bytes.
    public func isLockedByOthers(_ bytes: Range<Int>) throws -> Bool {
      var request = Self.request(F_WRLCK, on: bytes)
      try systemCall("examine the locks of \(path)") { fcntl(descriptor, Self.getLock, &request) }
      return request.l_type != F_UNLCK
    }

    static func request(_ type: Int32, on bytes: Range<Int>) -> flock {
      var request = flock()
      request.l_type = Int16(type)
      request.l_start = off_t(bytes.lowerBound)
      request.l_len = off_t(bytes.count)
      return request
    }
  }
#endif

/// A lock on a file or directory, held until the value ends.
public struct HeldLock: ~Copyable {
  private let file: OpenFile

  /// Waits for the lock.
  public init(on path: String, shared: Bool) throws {
    let file = try OpenFile(existing: path)
    try file.lock(shared: shared)
    self.file = file
  }

  deinit { file.unlock() }
}
