import Foundation
import Synchronization

/// Opens and closes files that other code in the process may have locked, such as an app's own SQLite database.
///
/// Closing any descriptor of a file drops all POSIX locks that the process has on it. So on Linux, the descriptor of a
/// locked file stays open until the locks are gone, and serves again meanwhile.
enum Descriptors {
  #if os(Linux)
    private struct Spare {
      let descriptor: Int32
      let accessMode: Int32
    }

    private static let spares = Monitor<[FileStatus.Identity: [Spare]]>([:])
    /// Mostly there are none, and then no call needs the lock.
    private static let hasSpares = Atomic(false)
    private static let sweeps = Throttle(milliseconds: 1000)

    /// As `open`.
    static func open(_ path: String, _ flags: Int32) -> Int32 {
      takeSpare(for: path, flags: flags) ?? Foundation.open(path, flags)
    }

    static func release(_ descriptor: Int32) {
      let isLocked = hasOtherLocks(descriptor)
      var info = stat()
      guard isLocked || hasSpares.load(ordering: .relaxed), fstat(descriptor, &info) == 0 else {
        close(descriptor)
        return
      }
      let identity = FileStatus(info).identity
      if isLocked, unlock(descriptor) {
        keep(descriptor, of: identity)
      } else {
        close(descriptor)
        closeUnlockedSpares(of: [identity])
      }
      sweeps.check { closeUnlockedSpares(of: spares.withLock { Array($0.keys) }) }
    }

    private static func keep(_ descriptor: Int32, of identity: FileStatus.Identity) {
      let spare = Spare(descriptor: descriptor, accessMode: fcntl(descriptor, F_GETFL) & O_ACCMODE)
      spares.withLock { spares in
        spares[identity, default: []].append(spare)
        hasSpares.store(true, ordering: .relaxed)
      }
    }

    private static func takeSpare(for path: String, flags: Int32) -> Int32? {
      guard hasSpares.load(ordering: .relaxed) else { return nil }
      // If this fails, so does opening the file, which reports why.
      guard let status = try? FileStatus(of: path, followingLinks: flags & O_NOFOLLOW == 0) else { return nil }
      return spares.withLock { spares in
        let position = spares[status.identity]?.firstIndex { $0.accessMode == flags & O_ACCMODE }
        guard let position, let spare = spares[status.identity]?.remove(at: position) else { return nil }
        lseek(spare.descriptor, 0, SEEK_SET)
        return spare.descriptor
      }
    }

    private static func closeUnlockedSpares(of identities: [FileStatus.Identity]) {
      spares.withLock { spares in
        for identity in identities {
          if let first = spares[identity]?.first, hasOtherLocks(first.descriptor) { continue }
          for spare in spares.removeValue(forKey: identity) ?? [] { close(spare.descriptor) }
        }
        hasSpares.store(!spares.isEmpty, ordering: .relaxed)
      }
    }

    /// Whether the file has any lock that is not this descriptor's. The system names only one, and that of another
    /// process can hide one of this process, so all of them count.
    private static func hasOtherLocks(_ descriptor: Int32) -> Bool {
      var request = OpenFile.request(F_WRLCK, on: wholeFile)
      return fcntl(descriptor, OpenFile.getLock, &request) == 0 && request.l_type != F_UNLCK
    }

    /// Gives up the locks that belong to this descriptor alone.
    private static func unlock(_ descriptor: Int32) -> Bool {
      var request = OpenFile.request(F_UNLCK, on: wholeFile)
      return fcntl(descriptor, OpenFile.setLock, &request) == 0 && flock(descriptor, LOCK_UN) == 0
    }

    /// A length of zero means all that follows.
    private static var wholeFile: Range<Int> { 0..<0 }
  #else
    static func open(_ path: String, _ flags: Int32) -> Int32 { Foundation.open(path, flags) }
    static func release(_ descriptor: Int32) { close(descriptor) }
  #endif
}
