#if os(Linux)
  /// Watches directories for ``DirectoryHints`` with inotify.
  final class DirectoryWatcher {
    let descriptor: Int32
    private let directories: [String]
    /// The identifiers of the watches, in the order of the directories.
    private var watches: [Int32] = []

    init(_ directories: [String]) throws {
      self.directories = directories
      descriptor = try systemCall("watch a directory") { inotify_init1(Int32(IN_CLOEXEC | IN_NONBLOCK)) }
      try acknowledge()
    }

    deinit { close(descriptor) }

    /// Updates the file's timestamps, which inotify reports as an `IN_ATTRIB` event in the file's directory.
    static func touch(_ file: borrowing OpenFile) { futimens(file.descriptor, nil) }

    func acknowledge() throws {
      try discardEvents()
      // A missing directory can be created after `watch` has tried it, but before the watch on its parent exists. No
      // event would report that, so repeat until the watches stay the same.
      while true {
        let current = try directories.map(watch)
        guard current != watches else { return }
        for stale in Set(watches).subtracting(current) { inotify_rm_watch(descriptor, stale) }
        watches = current
      }
    }

    private func discardEvents() throws {
      var events = [UInt8](repeating: 0, count: 4096)
      while true {
        let size = try systemCall("watch a directory", tolerating: { $0 == EAGAIN }) {
          read(descriptor, &events, events.count)
        }
        // An event is shorter than 300 bytes. So if a read left half the buffer empty, no more events were waiting.
        guard let size, size > events.count / 2 else { return }
      }
    }

    /// Watches a directory, or its nearest existing ancestor if it does not exist, and returns the watch's identifier.
    ///
    /// `IN_MODIFY` is left out on purpose: a write in progress is not yet visible to readers, so it needs no hint.
    private func watch(_ path: String) throws -> Int32 {
      let events = IN_ATTRIB | IN_CLOSE_WRITE | IN_CREATE | IN_DELETE | IN_MOVED_FROM | IN_MOVED_TO | IN_MOVE_SELF
      let watch = try systemCall("watch \(path)", tolerating: { $0 == ENOENT && path != "/" }) {
        inotify_add_watch(descriptor, path, UInt32(events))
      }
      return try watch ?? self.watch(Files.parent(of: path))
    }
  }
#endif
