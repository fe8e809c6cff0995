/// Hints from the file system, for a backend that keeps its files in a few directories.
///
/// A hint comes when a file in those directories is created, replaced, removed or passed to ``touch(_:)``. A backend that
/// writes a file in place calls `touch` after each commit. The directories need not exist, and none is created. Linux
/// gives the hints through inotify, and Apple's platforms through a dispatch source.
public final class DirectoryHints: StoreHints {
  private let watcher: DirectoryWatcher

  /// The capability that a store declares if it uses these hints.
  public static var capability: StoreCapabilities { .hints }

  /// Starts watching some directories, of which there must be at least one.
  ///
  /// - Throws: A `storage` error if the system has no watch or descriptor to spare, or a directory cannot be read.
  /// - Complexity: A few system calls for each directory. The watches last until this object is released.
  public init(_ directories: [String]) throws { watcher = try DirectoryWatcher(directories) }

  /// A descriptor that is readable from a hint until the next ``acknowledge()``.
  public var descriptor: Int32 { watcher.descriptor }

  /// Tells watchers of a change that the file system shows too early or not at all, such as a database's commit.
  ///
  /// It takes one system call. The write has succeeded by then, and observers also poll, so a failure is not reported.
  public static func touch(_ file: borrowing OpenFile) { DirectoryWatcher.touch(file) }

  /// Discards the hints so far, and adjusts the watches to directories that have been created or removed.
  ///
  /// - Throws: A `storage` error if a directory cannot be watched.
  /// - Complexity: A few system calls for each directory.
  public func acknowledge() throws { try watcher.acknowledge() }
}
