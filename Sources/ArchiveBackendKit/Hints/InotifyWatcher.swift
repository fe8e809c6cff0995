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

    /// A new modification time is an event in the file's directory.
    static func touch(_ file: borrowing OpenFile) { futimens(file.descriptor, nil) }

    func acknowledge() throws {
      try discardEvents()
      // A directory can be created between the look at it and the watch on its parent, so repeat until nothing changes.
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
        // An event has under 300 bytes, so a read that leaves half the buffer empty has taken all of them.
        guard let size, size > events.count / 2 else { return }
      }
    }

    /// Watches a directory, or else its nearest ancestor. A write in progress gives no hint, as it is not visible yet.
    private func watch(_ path: String) throws -> Int32 {
      let events = IN_ATTRIB | IN_CLOSE_WRITE | IN_CREATE | IN_DELETE | IN_MOVED_FROM | IN_MOVED_TO | IN_MOVE_SELF
      let watch = try systemCall("watch \(path)", tolerating: { $0 == ENOENT && path != "/" }) {
        inotify_add_watch(descriptor, path, UInt32(events))
      }
      return try watch ?? self.watch(Files.parent(of: path))
    }
  }
#endif
