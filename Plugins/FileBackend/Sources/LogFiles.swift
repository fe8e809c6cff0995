import ArchiveBackendKit

/// The files of a ``RecordLog``: two copies of each generation.
struct LogFiles {
  private let folder: Folder
  let directory: String

  /// Marks a log that could not be read. It stays for a rescue, and keeps the loss on record, until the store is compacted.
  private static var lostSuffix: String { ".lost" }

  init(in folder: Folder) {
    self.folder = folder
    directory = folder.reservedPath + "/log"
  }

  var hasLostLog: Bool { get throws { try Files.names(in: directory).contains { $0.hasSuffix(Self.lostSuffix) } } }

  func paths(of head: LogHead) -> [String] { [1, 2].map { "\(directory)/\(head.generation).\($0)" } }

  /// What each copy has between two heads, up to the first that is sound. Nil stands for a missing or damaged one.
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
    // A failing disk may recover, so it is no loss.
    if let failure, found.allSatisfy({ $0 == nil }) { throw failure }
    return found
  }

  /// The generations that have any entries.
  func generations() throws -> Set<String> {
    let names = try currentNames().filter { try FileStatus(of: directory + "/" + $0)?.size ?? 0 > 0 }
    return Set(names.map { String($0.prefix { $0 != "." }) })
  }

  /// A head at the end of a generation's entries, in place of one that is lost. Nil if no copy ends with a whole entry.
  func headAtEnd(of generation: String) throws -> LogHead? {
    var head = LogHead(generation: generation)
    let copies = try paths(of: head).compactMap { try Files.contents(of: $0, limits: ArchiveLimits(maxSize: .max)) }
    // What only one copy has is from a commit that did not finish.
    guard let bytes = copies.filter({ !$0.isEmpty && LogEntries.decode($0) != nil }).min(by: { $0.count < $1.count })
    else { return nil }
    head.extend(by: bytes)
    return head
  }

  /// Nil if a copy is missing.
  func append(_ entries: Data, after head: LogHead) throws -> LogHead? {
    // A commit that found the disk full has left its entries behind, and a smaller one needs their room.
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

  func startGeneration(with entries: Data) throws -> LogHead {
    try Files.makeDirectory(directory, insideStore: true)
    var head = LogHead()
    let paths = paths(of: head)
    try Files.removing(paths[0]) {
      for path in paths {
        try Files.replace(path, via: folder.temporaryPath(Folder.uniqueName())) { file in
          // Every writer of the store has to get in.
          try file.adoptAccess(of: folder.reservedPath)
          try file.append(entries)
        }
      }
    }
    try Files.syncDirectory(directory)
    head.extend(by: entries)
    return head
  }

  func markAllAsLost() throws {
    try Files.makeDirectory(directory, insideStore: true)
    _ = try OpenFile.lockFile(directory + "/records" + Self.lostSuffix)
    for path in try currentNames().map({ directory + "/" + $0 }) { try Files.move(path, to: path + Self.lostSuffix) }
  }

  func removeAll(but head: @autoclosure () throws -> LogHead?, alsoLost: Bool) throws {
    let names = try alsoLost ? Files.names(in: directory) : currentNames()
    guard names.count > 2, let head = try head() else { return }
    // The earlier head must not come back.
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
