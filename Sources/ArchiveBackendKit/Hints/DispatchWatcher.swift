#if canImport(Darwin)
  import Dispatch

  /// Watches directories for ``DirectoryHints`` with dispatch sources. Their events make a pipe readable.
  final class DirectoryWatcher {
    private let directories: [String]
    private let waker: PipeWaker
    /// The dispatch source of each watched directory.
    private var sources: [FileStatus.Identity: any DispatchSourceFileSystemObject] = [:]

    init(_ directories: [String]) throws {
      self.directories = directories
      waker = try PipeWaker()
      try acknowledge()
    }

    deinit { for source in sources.values { source.cancel() } }

    var descriptor: Int32 { waker.descriptor }

    /// Updates the timestamps of the file's directory. A dispatch source reports changes to the directory itself, but
    /// not to the files in it, so touching the file would have no effect.
    static func touch(_ file: borrowing OpenFile) { utimes(Files.parent(of: file.path), nil) }

    func acknowledge() throws {
      _ = waker.wait(orFor: nil, upTo: .zero)
      let wanted = Set(try directories.map(watch))
      for identity in Set(sources.keys).subtracting(wanted) { sources.removeValue(forKey: identity)?.cancel() }
    }

    /// Watches a directory, or its nearest existing ancestor if it does not exist, unless that is watched already.
    /// Returns the identity of the watched directory.
    private func watch(_ path: String) throws -> FileStatus.Identity {
      guard let identity = try FileStatus.Identity.of(path) else { return try watch(Files.parent(of: path)) }
      guard sources[identity] == nil else { return identity }
      let directory = try systemCall("watch \(path)") { open(path, O_EVTONLY | O_CLOEXEC) }
      let source = DispatchSource.makeFileSystemObjectSource(
        fileDescriptor: directory, eventMask: [.write, .attrib, .delete, .rename], queue: .global())
      source.setEventHandler { [waker] in waker.wake() }
      // A source starts watching only a moment after it is activated. Send a hint then, in case a change was missed.
      source.setRegistrationHandler { [waker] in waker.wake() }
      source.setCancelHandler { close(directory) }
      source.activate()
      sources[identity] = source
      return identity
    }
  }
#endif
