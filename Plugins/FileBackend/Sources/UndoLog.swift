import ArchiveBackendKit

/// What writers keep for one open snapshot: a link to each file that they replace, and a log of the keys.
///
/// It is a directory in `.archivekit/tmp/snapshots`. Its reader holds a lock on the log, which shows that it is alive.
/// An entry is a line feed, `+` or `-` for a key that was there or not, the key and a zero, so a torn one is no entry.
final class UndoLog {
  private let directory: String
  private let log: OpenFile
  private var logSize = 0
  /// For each key that has changed, whether it was there.
  private(set) var changed: [String: Bool] = [:]

  /// Call it while no file changes.
  init(in folder: Folder) throws {
    let directory = Self.parent(in: folder) + "/" + Folder.uniqueName()
    for path in [Self.parent(in: folder), directory] where try !Files.exists(path) {
      // Every writer of the store has to get in.
      try systemCall("create \(path)", tolerating: { $0 == EEXIST }) { mkdir(path, 0o700) }
      try OpenFile(existing: path).adoptAccess(of: folder.reservedPath)
    }
    let log = try Files.create(directory + "/log", like: directory + "/log")
    try log.adoptAccess(of: folder.reservedPath)
    _ = try log.lockIfFree(shared: true)
    self.directory = directory
    self.log = log
  }

  /// What cannot be removed now is removed by a later writer.
  deinit { try? Self.remove(directory) }

  func file(of key: String) -> String { Self.file(of: key, in: directory) }

  /// Reads the entries that are new. Call it after reading the store, since writers log before they change.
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

  /// Keeps the present values of some keys for all open snapshots. Call it under the lock, before changing them.
  static func preserve(_ keys: some Sequence<String>, in folder: Folder) throws {
    let parent = parent(in: folder)
    guard try Files.exists(parent), case let names = try FileManager.default.contentsOfDirectory(atPath: parent),
      !names.isEmpty
    else { return }
    let files = try keys.map { ($0, try folder.files(of: $0).first) }
    let entries = files.map { "\n\($1 == nil ? "-" : "+")\($0)\0" }.joined()
    for directory in names.map({ parent + "/" + $0 }) {
      do {
        guard try OpenFile.reading(directory + "/log")?.lockIfFree() == false else {
          try remove(directory)
          continue
        }
        for case (let key, let source?) in files { try keep(source, as: file(of: key, in: directory)) }
        try append(Data(entries.utf8), to: directory + "/log")
      } catch {
        // The write matters more, and the snapshot's next read reports the loss.
        try remove(directory)
      }
    }
  }

  private static func parent(in folder: Folder) -> String { folder.temporaryPath("snapshots") }

  private static func file(of key: String, in directory: String) -> String {
    directory + "/" + SHA256.hexDigest(of: key.utf8)
  }

  private static func keep(_ source: String, as target: String) throws {
    guard link(source, target) != 0, errno != EEXIST else { return }
    // Some volumes have no links, and Linux allows none to another user's file.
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

  /// The log goes first, so that a reader never takes a missing file for an answer.
  private static func remove(_ directory: String) throws {
    try Files.removeIfPresent(directory + "/log")
    for name in try Files.names(in: directory) { try Files.removeIfPresent(directory + "/" + name) }
    try systemCall("remove \(directory)", tolerating: { $0 == ENOENT || $0 == ENOTEMPTY }) { rmdir(directory) }
  }
}
