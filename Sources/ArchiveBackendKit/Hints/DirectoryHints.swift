/// Change notifications from the file system, for a backend that keeps its files in a few directories.
///
/// A *hint* tells observers that the store may have changed, so that they need not wait for their next poll. One is
/// sent when a file in the directories is created, replaced, removed or passed to ``touch(_:)``. A backend that writes
/// a file in place calls `touch` after each commit. The directories need not exist, and none is created. Linux provides
/// the hints through inotify, and Apple's platforms through a dispatch source.
public final class DirectoryHints: StoreHints {
  private let watcher: DirectoryWatcher

  /// The capability that a store declares if it uses these hints.
  public static var capability: StoreCapabilities { .hints }

  /// Starts watching some directories, of which there must be at least one.
  ///
  /// - Throws: A `storage` error if the system has run out of watches or descriptors, or a directory cannot be read.
  /// - Complexity: A few system calls for each directory. The watches last until this object is released.
  public init(_ directories: [String]) throws { watcher = try DirectoryWatcher(directories) }

  /// A descriptor to poll, which becomes readable when a hint arrives and stays so until ``acknowledge()``.
  public var descriptor: Int32 { watcher.descriptor }

  /// Sends a hint to everyone who watches a file's directory, by updating a timestamp.
  ///
  /// Call it after a change that the file system reports too early or not at all, such as a database's commit. A
  /// failure is ignored, since the write has already succeeded and observers also poll.
  ///
  /// - Complexity: One system call.
  public static func touch(_ file: borrowing OpenFile) { DirectoryWatcher.touch(file) }

  /// Discards the hints so far, and adjusts the watches to directories that have been created or removed.
  ///
  /// - Throws: A `storage` error if a directory cannot be watched.
  /// - Complexity: A few system calls for each directory.
  public func acknowledge() throws { try watcher.acknowledge() }
}
