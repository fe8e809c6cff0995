#if canImport(Darwin)
  import Dispatch

  /// Watches directories for ``DirectoryHints`` with dispatch sources. Their events make a pipe readable.
  final class DirectoryWatcher {
    private let directories: [String]
    private let waker: PipeWaker
    /// The sources, by the directory that each one watches.
    private var sources: [FileStatus.Identity: any DispatchSourceFileSystemObject] = [:]

    init(_ directories: [String]) throws {
      self.directories = directories
      waker = try PipeWaker()
      try acknowledge()
    }

    deinit { for source in sources.values { source.cancel() } }

    var descriptor: Int32 { waker.descriptor }

    /// A source sees changes to the directory itself, and none inside its files. So this touches the file's directory.
    static func touch(_ file: borrowing OpenFile) { utimes(Files.parent(of: file.path), nil) }

    func acknowledge() throws {
      _ = waker.wait(orFor: nil, upTo: .zero)
      let wanted = Set(try directories.map(watch))
      for identity in Set(sources.keys).subtracting(wanted) { sources.removeValue(forKey: identity)?.cancel() }
    }

    /// Makes sure that a directory is watched, or else its nearest ancestor, and returns the one that is.
    private func watch(_ path: String) throws -> FileStatus.Identity {
      guard let identity = try FileStatus.Identity.of(path) else { return try watch(Files.parent(of: path)) }
      guard sources[identity] == nil else { return identity }
      let directory = try systemCall("watch \(path)") { open(path, O_EVTONLY | O_CLOEXEC) }
      let source = DispatchSource.makeFileSystemObjectSource(
        fileDescriptor: directory, eventMask: [.write, .attrib, .delete, .rename], queue: .global())
      source.setEventHandler { [waker] in waker.wake() }
      // A source starts to watch a moment after it is activated. This hint stands for any change until then.
      source.setRegistrationHandler { [waker] in waker.wake() }
      source.setCancelHandler { close(directory) }
      source.activate()
      sources[identity] = source
      return identity
    }
  }
#endif
