import CLinux
import Foundation
import Plist

/// The names that have come or gone in some directories, whichever program changed them.
///
/// With it, a backend can keep a listing up to date without reading the directories again.
public final class DirectoryChanges: Sendable {
  private let descriptor: Int32
  private let directories: [Int32: String]

  /// Nil where changes could be missed, as on a network volume or outside Linux, and when the system has no watch to spare.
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

  /// The changes since the last call, without names that are not UTF-8. Nil if some were lost, or a directory has gone.
  public func take() throws -> [(directory: String, name: String)]? {
    var changes: [(directory: String, name: String)] = []
    var buffer = [UInt8](repeating: 0, count: 4096)
    while let size = try systemCall(
      "follow a directory", tolerating: { $0 == EAGAIN }, { read(descriptor, &buffer, buffer.count) })
    {
      var start = 0
      // An event is its watch, a mask, a cookie and a length, in 32 bits each, and then a name that zeros fill up.
      while start < size {
        let watch = buffer.withUnsafeBytes { $0.loadUnaligned(fromByteOffset: start, as: Int32.self) }
        let length = Int(buffer.withUnsafeBytes { $0.loadUnaligned(fromByteOffset: start + 12, as: UInt32.self) })
        guard length > 0, let directory = directories[watch] else { return nil }
        let name = buffer[(start + 16)..<(start + 16 + length)].prefix { $0 != 0 }
        if let name = String(validating: name, as: UTF8.self) { changes.append((directory, name)) }
        start += 16 + length
      }
    }
    return changes
  }
}
