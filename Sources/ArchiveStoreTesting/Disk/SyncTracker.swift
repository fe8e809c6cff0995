import StoreSupport

/// Tracks the syncs in a folder, to work out what is sure to survive a power cut.
///
/// It assumes no more than POSIX promises: a file keeps the contents that it had when it was last synced, and a
/// directory keeps the entries that it had when it was last synced.
struct SyncTracker {
  private typealias Identity = FileStatus.Identity

  private enum Entry {
    case directory(Identity)
    case file(Identity)
    case link(to: String)
  }

  /// Keeps a file open, so that no new file reuses its inode and it can be read after it has been unlinked.
  private final class Pin {
    let file: OpenFile

    init(_ path: String) throws { file = try OpenFile(existing: path) }
  }

  /// The largest file that the checks accept. The limit is low because each image is copied several times.
  private static var maxFileSize: Int { 16 << 20 }

  private let folder: String
  private var pins: [Identity: Pin] = [:]
  private var syncedContents: [Identity: Data] = [:]
  private var syncedEntries: [Identity: [String: Entry]] = [:]
  /// A file whose synchronous write is under way.
  private var pendingSync: Identity?

  /// Starts tracking a folder. What it holds now counts as synced.
  init(of folder: String) throws {
    self.folder = folder
    try syncAll(in: folder, withNames: true)
  }

  /// Records a system call that is about to run, and returns the verdict for the trap.
  ///
  /// A sync is recorded and reported as successful, but not carried out, since the tracker simulates the disk.
  mutating func admit(_ call: SystemCallTrap.Call) throws -> SystemCallTrap.Verdict {
    try settle()
    switch call.effect {
    case .syncs: try sync(call.openFile)
    case .syncsAll: try syncAll(in: folder, withNames: true)
    // It is not known which file is mapped, so count the contents of all files as synced.
    case .syncsMap: try syncAll(in: folder, withNames: false)
    case .looks, .changes, .writes:
      if call.isSynchronous { pendingSync = try pin(call.openFile) }
      return .proceed
    }
    return .succeed(result: 0)
  }

  /// Returns what the folder holds now, which is what a killed process would leave.
  mutating func currentImage() throws -> DiskImage { try image(hasSyncedNames: false, hasSyncedContents: false) }

  /// Returns what a power cut may leave, in which every file has only its synced contents.
  ///
  /// A file system can write directory entries before file contents. So with `keepingNames` all directories have their
  /// current entries, and without it only their synced ones.
  mutating func imageAfterPowerCut(keepingNames: Bool) throws -> DiskImage {
    try image(hasSyncedNames: !keepingNames, hasSyncedContents: true)
  }

  private mutating func image(hasSyncedNames: Bool, hasSyncedContents: Bool) throws -> DiskImage {
    try settle()
    var image = DiskImage()
    var directories = [(prefix: "", identity: try pin(folder))]
    while let (prefix, identity) = directories.popLast() {
      let entries = hasSyncedNames ? syncedEntries[identity] ?? [:] : try entries(of: folder + "/" + prefix)
      for (name, entry) in entries {
        switch entry {
        case .directory(let inner):
          image.items[prefix + name] = .directory
          directories.append((prefix + name + "/", inner))
        case .file(let file):
          image.items[prefix + name] = .file(
            hasSyncedContents ? syncedContents[file] ?? Data() : try contents(of: file))
        case .link(let destination): image.items[prefix + name] = .link(to: destination)
        }
      }
    }
    return image
  }

  /// Counts the last synchronous write as synced. It has finished by the time of the next call or image.
  private mutating func settle() throws {
    guard let file = pendingSync.take() else { return }
    syncedContents[file] = try contents(of: file)
  }

  private mutating func sync(_ path: String) throws {
    let identity = try pin(path)
    if try FileStatus(of: path)?.isDirectory == true {
      syncedEntries[identity] = try entries(of: path)
    } else {
      syncedContents[identity] = try contents(of: identity)
    }
  }

  private mutating func syncAll(in directory: String, withNames: Bool) throws {
    if withNames { try sync(directory) }
    for (name, entry) in try entries(of: directory) {
      switch entry {
      case .directory: try syncAll(in: directory + "/" + name, withNames: withNames)
      case .file(let file): syncedContents[file] = try contents(of: file)
      case .link: break
      }
    }
  }

  private mutating func entries(of directory: String) throws -> [String: Entry] {
    var others: [String] = []
    var entries: [String: Entry] = [:]
    for name in try Files.names(in: directory, skipped: { others.append($0) }) {
      entries[name] = .file(try pin(directory + "/" + name))
    }
    for name in others {
      let path = directory + "/" + name
      if try FileStatus(of: path, followingLinks: false)?.isDirectory == true {
        entries[name] = .directory(try pin(path))
      } else if let destination = try? FileManager.default.destinationOfSymbolicLink(atPath: path) {
        // An item that is neither a directory nor a link is a pipe or a socket. It holds no data, so it is left out.
        entries[name] = .link(to: destination)
      }
    }
    return entries
  }

  private mutating func pin(_ path: String) throws -> Identity {
    if let identity = try Identity.of(path), pins[identity] != nil { return identity }
    let pin = try Pin(path)
    let identity = try pin.file.status().identity
    pins[identity] = pin
    return identity
  }

  private func contents(of identity: Identity) throws -> Data {
    guard let pin = pins[identity] else { return Data() }
    let size = try pin.file.status().size
    guard size <= Self.maxFileSize else {
      throw NotChecked("a small store has a file of over 16 MiB, which is too slow to copy")
    }
    return try pin.file.read(size)
  }
}
