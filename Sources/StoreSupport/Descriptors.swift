import Foundation
import Synchronization

/// Opens and closes descriptors for ``OpenFile`` without dropping locks that other code in the process holds.
///
/// Closing any descriptor of a file drops all POSIX locks that the process has on that file, such as those of an app's
/// own SQLite database. So on Linux, the descriptor of a locked file is not closed, but kept as a *spare* until the
/// locks are gone. Opening the same file in the meantime reuses a spare, so that spares do not pile up.
enum Descriptors {
  #if os(Linux)
    /// A descriptor that is no longer in use, but cannot be closed yet.
    private struct Spare {
      let descriptor: Int32
      let accessMode: Int32
    }

    private static let spares = Monitor<[FileStatus.Identity: [Spare]]>([:])
    /// Whether `spares` has any entries. It is usually empty, and this flag lets calls see that without taking its
    /// lock.
    private static let hasSpares = Atomic(false)
    /// Limits the check of all files' spares to once a second.
    private static let sweeps = Throttle(milliseconds: 1000)

    /// Opens a file like the system's `open`, but reuses a spare descriptor if there is one with the same access mode.
    static func open(_ path: String, _ flags: Int32) -> Int32 {
      takeSpare(for: path, flags: flags) ?? Foundation.open(path, flags)
    }

    /// Closes a descriptor, or keeps it as a spare if its file is locked. Also closes spares whose locks are gone.
    static func release(_ descriptor: Int32) {
      let isLocked = hasOtherLocks(descriptor)
      var info = stat()
      guard isLocked || hasSpares.load(ordering: .relaxed), fstat(descriptor, &info) == 0 else {
        close(descriptor)
        return
      }
      let identity = FileStatus(info).identity
      let canKeep = isLocked ? unlock(descriptor) : false
      if canKeep {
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
      // The error can be ignored: opening the file will fail for the same reason, and report it.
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

    /// Returns whether the file has any byte-range lock that does not belong to this descriptor.
    ///
    /// Only this process's locks matter. But the system reports just one lock, and another process's lock could hide
    /// one of ours, so every lock counts.
    private static func hasOtherLocks(_ descriptor: Int32) -> Bool {
      var request = OpenFile.request(F_WRLCK, on: wholeFile)
      return fcntl(descriptor, OpenFile.getLock, &request) == 0 && request.l_type != F_UNLCK
    }

    /// Releases the `flock` lock and the open file description locks of this descriptor, as closing it would. Returns
    /// whether that succeeded. The process's POSIX locks are not affected.
    private static func unlock(_ descriptor: Int32) -> Bool {
      var request = OpenFile.request(F_UNLCK, on: wholeFile)
      return fcntl(descriptor, OpenFile.setLock, &request) == 0 && flock(descriptor, LOCK_UN) == 0
    }

    /// The range that covers a whole file: to `fcntl`, a length of zero means "from the start offset onwards".
    private static var wholeFile: Range<Int> { 0..<0 }
  #else
    static func open(_ path: String, _ flags: Int32) -> Int32 { Foundation.open(path, flags) }
    static func release(_ descriptor: Int32) { close(descriptor) }
  #endif
}
