import ArchiveBackendKit

/// The old values that writers keep for one open ``FileSnapshot``.
///
/// It is a directory in `.archivekit/tmp/snapshots`, with a hard link to each file that a writer has replaced or
/// removed, and a log of the changed keys. The reader holds a lock on the log, by which writers can tell that it is
/// alive.
///
/// An entry of the log is a line feed, `+` if the key had a value or `-` if not, the key, and a zero byte. A partly
/// written entry lacks the zero, and is ignored.
final class UndoLog {
  private let directory: String
  private let log: OpenFile
  private var logSize = 0
  /// Maps each key that has changed since the snapshot began to whether it had a value at the beginning.
  private(set) var changed: [String: Bool] = [:]

  /// Creates the directory and locks its log. Call it only under a lock that keeps writers from changing files.
  init(in folder: Folder) throws {
    let directory = Self.parent(in: folder) + "/" + Folder.uniqueName()
    for path in [Self.parent(in: folder), directory] where try !Files.exists(path) {
      // The directory gets the owner and permissions of `.archivekit`, so that every writer of the store can use it.
      try systemCall("create \(path)", tolerating: { $0 == EEXIST }) { mkdir(path, 0o700) }
      try OpenFile(existing: path).adoptAccess(of: folder.reservedPath)
    }
    let log = try Files.create(directory + "/log", like: directory + "/log")
    try log.adoptAccess(of: folder.reservedPath)
    _ = try log.lockIfFree(shared: true)
    self.directory = directory
    self.log = log
  }

  /// Removes the directory. If that fails, a later writer removes it.
  deinit { try? Self.remove(directory) }

  func file(of key: String) -> String { Self.file(of: key, in: directory) }

  /// Adds the log's new entries to `changed`. Throws `conflict` if a writer has had to remove the log.
  ///
  /// Call it after reading the store. Writers log a key before they change it, so any change that the read saw is
  /// found.
  func catchUp() throws {
    guard let size = try FileStatus(of: directory + "/log")?.size else {
      throw ArchiveError(
        .conflict, "a writer could not keep the snapshot's values", remedy: "Check the disk, and try again.")
    }
    guard size > logSize, let bytes = try OpenFile.reading(directory + "/log")?.read(size - logSize, at: logSize),
      let end = bytes.lastIndex(of: 0)
    else { return }
    for entry in bytes[...end].split(separator: 0x0A) where entry.last == 0 {
      let key = String(decoding: entry.dropFirst().dropLast(), as: UTF8.self)
      changed[key] = changed[key] ?? (entry.first == UInt8(ascii: "+"))
    }
    logSize += end + 1
  }

  /// Keeps the current values of `keys` for all open snapshots, and removes the undo logs of dead readers.
  ///
  /// Call it under the writers' lock and the files lock, before changing those keys.
  static func preserve(_ keys: some Sequence<String>, in folder: Folder) throws {
    let parent = parent(in: folder)
    guard try Files.exists(parent), case let names = try FileManager.default.contentsOfDirectory(atPath: parent),
      !names.isEmpty
    else { return }
    let files = try keys.map { ($0, try folder.files(of: $0).first) }
    let entries = files.map { "\n\($1 == nil ? "-" : "+")\($0)\0" }.joined()
    for directory in names.map({ parent + "/" + $0 }) {
      do {
        let isReaderAlive = try OpenFile.reading(directory + "/log")?.lockIfFree() == false
        guard isReaderAlive else {
          try remove(directory)
          continue
        }
        for case (let key, let source?) in files { try keep(source, as: file(of: key, in: directory)) }
        try append(Data(entries.utf8), to: directory + "/log")
      } catch {
        // Give up this snapshot rather than fail the write. Its next read finds the log gone, and throws `conflict`.
        try remove(directory)
      }
    }
  }

  private static func parent(in folder: Folder) -> String { folder.temporaryPath("snapshots") }

  private static func file(of key: String, in directory: String) -> String {
    directory + "/" + SHA256.hexDigest(of: key.utf8)
  }

  /// Links or copies `source` to `target`. An existing `target` stays, since it holds the value that the snapshot
  /// needs.
  private static func keep(_ source: String, as target: String) throws {
    let isKept = link(source, target) == 0 || errno == EEXIST
    if isKept { return }
    // Fall back to a copy: some volumes have no hard links, and Linux allows none to another user's file.
    let data = try Files.contents(of: source, limits: ArchiveLimits(maxSize: .max)) ?? Data()
    let file = try Files.create(target + ".tmp", like: source)
    try file.append(data)
    try Files.move(target + ".tmp", to: target)
  }

  private static func append(_ data: Data, to path: String) throws {
    let file = try FileHandle(forWritingTo: URL(filePath: path))
    try file.seekToEnd()
    try file.write(contentsOf: data)
  }

  /// Removes an undo log's directory. The log goes first, so that a reader gets an error instead of mistaking a missing
  /// file for an absent value.
  private static func remove(_ directory: String) throws {
    try Files.removeIfPresent(directory + "/log")
    for name in try Files.names(in: directory) { try Files.removeIfPresent(directory + "/" + name) }
    try systemCall("remove \(directory)", tolerating: { $0 == ENOENT || $0 == ENOTEMPTY }) { rmdir(directory) }
  }
}
