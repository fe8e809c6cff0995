import Foundation
import Plist

extension OpenFile {
  /// Opens a file to use as a lock, and creates it empty if it does not exist. This call does not take the lock.
  ///
  /// - Parameters:
  ///   - path: The lock file. Its directory must exist.
  ///   - model: A file whose owner, group, permissions and ACL a new lock file gets, so that the same users can open
  ///     both. Without such a file, the lock file is private to the user, or to the directory's owner if root creates
  ///     it.
  /// - Throws: A `storage` error if the file cannot be opened or created.
  /// - Complexity: A few system calls. It does not sync.
  public static func lockFile(_ path: String, like model: String? = nil) throws -> OpenFile {
    if let file = try reading(path) { return file }
    do {
      return try Files.create(path, like: model ?? path)
    } catch let error as ArchiveError where error.isErrno(EEXIST) {
      // Another thread or process has just created the file.
      return try OpenFile(existing: path)
    }
  }

  /// Runs `body` while holding a lock on this file that works between threads as well as between processes.
  ///
  /// The lock is an advisory `flock` lock and belongs to this `OpenFile`. Threads that share one `OpenFile` do not
  /// exclude each other, so each must open the file for itself.
  ///
  /// - Parameters:
  ///   - shared: Whether others may hold shared locks at the same time. Pass false for an exclusive lock.
  ///   - body: The work to do under the lock.
  /// - Throws: A `storage` error if the file cannot be locked. `CancellationError` if the lock is taken and the current
  ///   ``StoreCall`` is cancelled before it becomes free. Errors from `body` pass through.
  /// - Complexity: Blocks the thread until the lock is free, with no time limit.
  public func whileLocked<Result>(shared: Bool, _ body: () throws -> Result) throws -> Result {
    // This comes first because `lock` can get the lock and then throw, if the call was cancelled during the wait.
    defer { unlock() }
    try lock(shared: shared)
    return try body()
  }

  /// Takes a `flock` lock on this file if that is possible without waiting, and returns whether it did.
  ///
  /// The lock is exclusive unless `shared` is true, and lasts until the file is closed.
  ///
  /// - Throws: A `storage` error if locking fails for any reason other than a conflicting lock.
  /// - Complexity: One system call.
  public func lockIfFree(shared: Bool = false) throws -> Bool {
    try systemCall("lock \(path)", tolerating: { $0 == EWOULDBLOCK }) {
      flock(descriptor, (shared ? LOCK_SH : LOCK_EX) | LOCK_NB)
    } != nil
  }

  fileprivate func lock(shared: Bool) throws {
    if StoreCall.current != nil {
      // Try without waiting first, so that cancellation takes effect here only if the call would really have to wait.
      let didLock = try lockIfFree(shared: shared)
      if didLock { return }
    }
    try StoreCall.waiting { try systemCall("lock \(path)") { flock(descriptor, shared ? LOCK_SH : LOCK_EX) } }
  }

  /// Releases the lock. Closing the file would not always do so at once, because a child process that is being started
  /// shares the descriptor for a moment.
  fileprivate func unlock() { flock(descriptor, LOCK_UN) }
}

#if os(Linux)
  // Byte-range locks, for working alongside C libraries such as SQLite and LMDB. Those use POSIX locks, which a process
  // loses when it closes any descriptor of the file, for example after copying the file. The locks here are Linux's
  // open file description locks. They conflict with POSIX locks, but belong to one open file and so are not lost.
  extension OpenFile {
    static var getLock: Int32 { 36 }  // F_OFD_GETLK
    static var setLock: Int32 { 37 }  // F_OFD_SETLK

    /// Locks or unlocks a range of this file's bytes, without waiting.
    ///
    /// The lock belongs to this `OpenFile`, and lasts until it is changed or the file is closed. It conflicts with
    /// POSIX locks, even those of the same process.
    ///
    /// - Parameters:
    ///   - type: `F_RDLCK` for a shared lock, `F_WRLCK` for an exclusive one, or `F_UNLCK` to unlock.
    ///   - bytes: The range to lock. An empty range means all bytes from its lower bound onwards.
    /// - Returns: True on success, or false if a conflicting lock is held.
    /// - Throws: A `storage` error for any other failure, such as `F_WRLCK` on a file that is not open for writing.
    /// - Complexity: One system call.
    @discardableResult
    public func setLock(_ type: Int32, on bytes: Range<Int>) throws -> Bool {
      var request = Self.request(type, on: bytes)
      return try systemCall("lock \(path)", tolerating: { $0 == EAGAIN || $0 == EACCES }) {
        fcntl(descriptor, Self.setLock, &request)
      } != nil
    }

    /// Returns whether any of some bytes have a byte-range lock that does not belong to this `OpenFile`.
    ///
    /// Shared and exclusive locks both count, whether they are held by this process or by another.
    ///
    /// - Throws: A `storage` error if the locks cannot be examined.
    /// - Complexity: One system call.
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

/// A lock on a file or directory that is held until this value is destroyed.
///
/// It is the same kind of lock as `OpenFile.whileLocked` takes. Use it where the lock has to outlive a closure.
public struct HeldLock: ~Copyable {
  private let file: OpenFile

  /// Opens an existing file or directory and locks it, exclusively unless `shared` is true.
  ///
  /// - Throws: A `storage` error if the path cannot be opened or locked. `CancellationError` if the lock is taken and
  ///   the current ``StoreCall`` is cancelled before it becomes free.
  /// - Complexity: Blocks the thread until the lock is free, with no time limit.
  public init(on path: String, shared: Bool) throws {
    let file = try OpenFile(existing: path)
    try file.lock(shared: shared)
    self.file = file
  }

  deinit { file.unlock() }
}
