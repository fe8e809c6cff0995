import CLinux
import Foundation
import Plist

/// Reports which names have been added to or removed from some directories, by any program.
///
/// A backend can use it to keep a listing up to date without reading the directories again. To wake observers when a
/// directory changes, use `DirectoryHints` instead.
public final class DirectoryChanges: Sendable {
  private let descriptor: Int32
  private let directories: [Int32: String]

  /// Starts watching some existing directories, but not their subdirectories.
  ///
  /// Returns nil where changes could be missed: outside Linux, and on any volume that is not known to be local, such as
  /// a network volume. Also returns nil if a directory cannot be watched, for example because the system's limit on
  /// inotify watches has been reached.
  ///
  /// - Complexity: Two system calls for each directory. The watches last until this object is released.
  public init?(_ paths: [String]) {
    #if os(Linux)
      guard paths.allSatisfy({ archivekit_is_local($0) != 0 }) else { return nil }
      let descriptor = inotify_init1(Int32(IN_CLOEXEC | IN_NONBLOCK))
      guard descriptor >= 0 else { return nil }
      let events = UInt32(IN_CREATE | IN_DELETE | IN_MOVED_FROM | IN_MOVED_TO | IN_MOVE_SELF)
      let watches = paths.map { inotify_add_watch(descriptor, $0, events) }
      guard watches.allSatisfy({ $0 >= 0 }) else {
        close(descriptor)
        return nil
      }
      self.descriptor = descriptor
      directories = Dictionary(zip(watches, paths)) { first, _ in first }
    #else
      return nil
    #endif
  }

  deinit { close(descriptor) }

  /// Returns the names that have been added, removed or replaced since the last call, or since watching began.
  ///
  /// The result does not say what happened to a name, and a name can appear more than once. Names that are not valid
  /// UTF-8 are left out.
  ///
  /// - Returns: The changed names, or nil if events were lost or a watched directory was moved or removed. After nil,
  ///   create a new `DirectoryChanges` and list the directories again.
  /// - Throws: A `storage` error if the events cannot be read.
  /// - Complexity: O(*n*) in the number of changes. It never waits for a change.
  public func take() throws -> [(directory: String, name: String)]? {
    var changes: [(directory: String, name: String)] = []
    var buffer = [UInt8](repeating: 0, count: 4096)
    while let size = try systemCall(
      "follow a directory", tolerating: { $0 == EAGAIN }, { read(descriptor, &buffer, buffer.count) })
    {
      var start = 0
      // Each `inotify_event` has four 32-bit fields (watch, mask, cookie and name length), followed by the name, which
      // is padded with zeros.
      while start < size {
        let watch = buffer.withUnsafeBytes { $0.loadUnaligned(fromByteOffset: start, as: Int32.self) }
        let length = Int(buffer.withUnsafeBytes { $0.loadUnaligned(fromByteOffset: start + 12, as: UInt32.self) })
        // An event without a name means that the queue overflowed, or that the directory itself is gone.
        guard length > 0, let directory = directories[watch] else { return nil }
        let name = buffer[(start + 16)..<(start + 16 + length)].prefix { $0 != 0 }
        if let name = String(validating: name, as: UTF8.self) { changes.append((directory, name)) }
        start += 16 + length
      }
    }
    return changes
  }
}
