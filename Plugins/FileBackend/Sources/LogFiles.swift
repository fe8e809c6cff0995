import ArchiveBackendKit

/// Reads and writes the files of a ``RecordLog``, in `.archivekit/log`.
///
/// Each rewrite of the log starts a "generation" with a random name. It has two identical copies, `<name>.1` and
/// `<name>.2`.
struct LogFiles {
  private let folder: Folder
  let directory: String

  /// The suffix given to the files of a log that could not be read.
  ///
  /// They stay until the store is compacted, so that they can be rescued by hand and the loss keeps being reported.
  private static var lostSuffix: String { ".lost" }

  init(in folder: Folder) {
    self.folder = folder
    directory = folder.reservedPath + "/log"
  }

  var hasLostLog: Bool { get throws { try Files.names(in: directory).contains { $0.hasSuffix(Self.lostSuffix) } } }

  func paths(of head: LogHead) -> [String] { [1, 2].map { "\(directory)/\(head.generation).\($0)" } }

  /// Reads the entries between the positions that two ``LogHead`` values give, from each copy in turn, with nil for a
  /// copy that is missing or damaged.
  ///
  /// It stops after the first sound copy, unless `inEveryCopy` is set.
  func entries(after start: LogHead?, upTo head: LogHead, inEveryCopy: Bool = false) throws -> [[StoreBatch.Change]?] {
    var found: [[StoreBatch.Change]?] = []
    var failure: (any Error)?
    for path in paths(of: head) where inEveryCopy || found.allSatisfy({ $0 == nil }) {
      do {
        found.append(try entries(in: path, after: start, upTo: head))
      } catch {
        failure = error
        found.append(nil)
      }
    }
    // A read error may be temporary, so throw it rather than let the caller treat the log as lost.
    if let failure, found.allSatisfy({ $0 == nil }) { throw failure }
    return found
  }

  /// The names of the generations that have any entries.
  func generations() throws -> Set<String> {
    let names = try currentNames().filter { try FileStatus(of: directory + "/" + $0)?.size ?? 0 > 0 }
    return Set(names.map { String($0.prefix { $0 != "." }) })
  }

  /// Reconstructs a lost ``LogHead`` from the end of a generation's entries. Returns nil if no copy ends with a whole
  /// entry.
  func headAtEnd(of generation: String) throws -> LogHead? {
    var head = LogHead(generation: generation)
    let copies = try paths(of: head).compactMap { try Files.contents(of: $0, limits: ArchiveLimits(maxSize: .max)) }
    // Take the shorter copy: entries that only one copy has belong to a commit that did not finish.
    guard let bytes = copies.filter({ !$0.isEmpty && LogEntries.decode($0) != nil }).min(by: { $0.count < $1.count })
    else { return nil }
    head.extend(by: bytes)
    return head
  }

  /// Writes `entries` after `head` in both copies and syncs them. Returns the new head, or nil if a copy is missing.
  func append(_ entries: Data, after head: LogHead) throws -> LogHead? {
    // Cut off the entries of a commit that failed on a full disk, since a smaller commit may need that space.
    for path in paths(of: head) where try FileStatus(of: path)?.size ?? 0 > head.length {
      try systemCall("shorten \(path)") { truncate(path, off_t(head.length)) }
    }
    for path in paths(of: head) {
      guard let file = try OpenFile.updating(path) else { return nil }
      try file.write(entries, at: head.length)
      try file.sync()
    }
    var longer = head
    longer.extend(by: entries)
    return longer
  }

  /// Durably writes both copies of a new log that holds `entries`, and returns its head.
  func startGeneration(with entries: Data) throws -> LogHead {
    try Files.makeDirectory(directory, insideStore: true)
    var head = LogHead()
    let paths = paths(of: head)
    try Files.removing(paths[0]) {
      for path in paths {
        try Files.replace(path, via: folder.temporaryPath(Folder.uniqueName())) { file in
          // Copy the owner and permissions of `.archivekit`, so that every user who writes to the store can append.
          try file.adoptAccess(of: folder.reservedPath)
          try file.append(entries)
        }
      }
    }
    try Files.syncDirectory(directory)
    head.extend(by: entries)
    return head
  }

  /// Renames the log's files with `lostSuffix`, and adds an empty file with that suffix in case the log has no files.
  func markAllAsLost() throws {
    try Files.makeDirectory(directory, insideStore: true)
    _ = try OpenFile.lockFile(directory + "/records" + Self.lostSuffix)
    for path in try currentNames().map({ directory + "/" + $0 }) { try Files.move(path, to: path + Self.lostSuffix) }
  }

  /// Removes all generations but that of `head`. Files marked as lost are removed only if `alsoLost` is set.
  func removeAll(but head: @autoclosure () throws -> LogHead?, alsoLost: Bool) throws {
    let names = try alsoLost ? Files.names(in: directory) : currentNames()
    guard names.count > 2, let head = try head() else { return }
    // Sync the new head first. Otherwise a power cut could bring back the earlier head, whose log would be gone.
    try Files.syncDirectory(folder.records.path)
    for name in names where !name.hasPrefix(head.generation + ".") { try Files.removeIfPresent(directory + "/" + name) }
  }

  private func currentNames() throws -> [String] {
    try Files.names(in: directory).filter { !$0.hasSuffix(Self.lostSuffix) }
  }

  private func entries(in path: String, after start: LogHead?, upTo head: LogHead) throws -> [StoreBatch.Change]? {
    let offset = start?.length ?? 0
    guard let file = try OpenFile.reading(path), try file.status().size >= head.length else { return nil }
    let bytes = try file.read(head.length - offset, at: offset)
    return CRC32C.checksum(of: bytes, after: start?.checksum ?? 0) == head.checksum ? LogEntries.decode(bytes) : nil
  }
}
