/// Hints from the file system: a file in some directories was written, replaced, removed or ``touch(_:)``ed.
///
/// The directories need not exist, and none is created.
public final class DirectoryHints: StoreHints {
  /// What inotify makes readable.
  public let descriptor: Int32
  private let directories: [String]
  /// The identifiers of the watches, in the order of the directories.
  private var watches: [Int32] = []

  /// What a store that uses these hints declares. Only Linux has them, so elsewhere observers poll.
  public static var capability: StoreCapabilities {
    #if os(Linux)
      .hints
    #else
      []
    #endif
  }

  /// Starts watching.
  public init(_ directories: [String]) throws {
    self.directories = directories
    #if os(Linux)
      descriptor = try systemCall("watch \(directories[0])") { inotify_init1(Int32(IN_CLOEXEC | IN_NONBLOCK)) }
      try acknowledge()
    #else
      throw ArchiveError(.unsupported, "directories cannot be watched on this platform")
    #endif
  }

  deinit { close(descriptor) }

  /// Tells watchers about a change that the file system shows too early or not at all, such as a database's commit.
  ///
  /// The write has succeeded by then, and observers also poll, so a failure is not reported.
  public static func touch(_ file: borrowing OpenFile) { futimens(file.descriptor, nil) }

  /// Forgets the events so far, and follows directories that have come or gone.
  public func acknowledge() throws {
    #if os(Linux)
      var events = [UInt8](repeating: 0, count: 4096)
      while try systemCall(
        "watch \(directories[0])", tolerating: { $0 == EAGAIN }, { read(descriptor, &events, events.count) }) ?? 0
        > 2048
      {}
      // A directory can appear between the look at it and the watch on its parent.
      while case let current = try directories.map(watch), current != watches {
        for stale in Set(watches).subtracting(current) { inotify_rm_watch(descriptor, stale) }
        watches = current
      }
    #endif
  }

  #if os(Linux)
    /// Watches a directory, or else its nearest ancestor. A write in progress is no hint: it is not visible yet.
    private func watch(_ path: String) throws -> Int32 {
      let events = IN_ATTRIB | IN_CLOSE_WRITE | IN_CREATE | IN_DELETE | IN_MOVED_FROM | IN_MOVED_TO | IN_MOVE_SELF
      let watch = try systemCall("watch \(path)", tolerating: { $0 == ENOENT && path != "/" }) {
        inotify_add_watch(descriptor, path, UInt32(events))
      }
      return try watch ?? self.watch(Files.parent(of: path))
    }
  #endif
}
