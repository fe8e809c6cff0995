import ArchiveBackendKit

/// Keeps the packed records together, as a log of their changes that is read into memory.
///
/// A commit appends to it first, and then moves its ``LogHead``. What lies past the head counts for nothing, so a killed
/// writer leaves no harm. The log is kept twice, since one damaged byte would otherwise cost the deadlines of all values.
final class RecordLog: Sendable {
  private struct Contents {
    var head: LogHead?
    let records = MemoryStore()
    /// The length that the log would have without outdated entries.
    var liveLength = 0
    /// Whether something is damaged, so that the next write should start a new log.
    var needsRewriting = false
    var isLost = false
  }

  private let folder: Folder
  private let directory: String
  private let known = Monitor(Contents())

  private static var lostSuffix: String { ".lost" }

  init(in folder: Folder) {
    self.folder = folder
    directory = folder.reservedPath + "/log"
  }

  var lossError: ArchiveError {
    ArchiveError(
      .corrupt, "both copies of the log in \(directory) are damaged, so the store's indexes and deadlines are lost",
      remedy: "Restore a backup. Or build the indexes afresh, and compact the store.")
  }

  /// The records at the head that `files` have. Nil if they are lost. Call it while no file changes.
  func records(in files: some StoreSnapshot) throws -> (any StoreSnapshot)? {
    let record = try files.read(LogHead.key)?.data
    let records = try known.withLock { contents in
      try catchUp(&contents, with: record)
      return contents.isLost ? nil : contents.records
    }
    // A memory store's state is a copy, and so stays valid.
    return try records?.withSnapshot { $0 }
  }

  /// Writes some changes to disk, and returns the change that makes them count. Call it under the lock.
  func append(_ changes: [StoreBatch.Change], to files: some StoreSnapshot, compacting: Bool = false) throws
    -> StoreBatch.Change
  {
    let record = try files.read(LogHead.key)?.data
    let head = try known.withLock { contents in
      try catchUp(&contents, with: record)
      let entries = LogEntries.encode(changes)
      guard let head = contents.head, !compacting, !contents.needsRewriting else {
        return try rewrite(contents, with: changes)
      }
      if head.length > contents.liveLength * 2 + 65_536 {
        do {
          return try rewrite(contents, with: changes)
        } catch let error as ArchiveError where error.isLackOfSpace {
          // The changes alone may still fit.
        }
      }
      return try append(entries, after: head) ?? rewrite(contents, with: changes)
    }
    return StoreBatch.Change(key: LogHead.key, data: head.record)
  }

  /// Removes the logs that a rewrite has replaced or a killed writer has begun. Call it under the lock.
  func removeOutdated(in files: some StoreSnapshot, alsoLost: Bool = false) throws {
    let names = try Files.names(in: directory).filter { alsoLost || !$0.hasSuffix(Self.lostSuffix) }
    guard names.count > 2, let head = try files.read(LogHead.key).flatMap({ LogHead($0.data) }) else { return }
    // The earlier head must not come back.
    try Files.syncDirectory(folder.records.path)
    for name in names where !name.hasPrefix(head.generation + ".") { try Files.removeIfPresent(directory + "/" + name) }
  }

  /// Call it while no file changes.
  func damage(in files: some StoreSnapshot) throws -> [ArchiveError] {
    let hasLostLog = try Files.names(in: directory).contains { $0.hasSuffix(Self.lostSuffix) }
    guard let record = try files.read(LogHead.key)?.data, !hasLostLog else { return hasLostLog ? [lossError] : [] }
    guard let head = LogHead(record) else { return [lossError] }
    var damaged = try paths(of: head).filter { try entries(in: $0, after: nil, upTo: head) == nil }
    guard damaged.count < 2 else { return [lossError] }
    if record != head.record { damaged.append(folder.records.file(of: LogHead.key)) }
    if !damaged.isEmpty { known.withLock { $0.needsRewriting = true } }
    return damaged.map {
      ArchiveError(.corrupt, "\($0) is damaged, and a copy stands in for it", remedy: "Compact the store.")
    }
  }

  private func paths(of head: LogHead) -> [String] { [1, 2].map { "\(directory)/\(head.generation).\($0)" } }

  private func catchUp(_ contents: inout Contents, with record: Data?) throws {
    guard let head = record.flatMap(LogHead.init) else {
      contents = Contents(isLost: record != nil)
      return
    }
    guard head != contents.head else { return }
    let continues = contents.head.map { $0.generation == head.generation && $0.length < head.length } ?? false
    if continues, !contents.isLost, try read(into: &contents, upTo: head) { return }
    contents = Contents()
    guard try !read(into: &contents, upTo: head) else { return }
    contents = Contents(head: head, needsRewriting: true, isLost: true)
  }

  /// False if neither copy has the rest.
  private func read(into contents: inout Contents, upTo head: LogHead) throws -> Bool {
    for path in paths(of: head) {
      guard let changes = try entries(in: path, after: contents.head, upTo: head) else {
        contents.needsRewriting = true
        continue
      }
      for change in changes {
        let old = contents.records.read(change.key)?.data
        if old != nil { contents.liveLength -= LogEntries.size(ofKey: change.key, data: old) }
        if change.data != nil { contents.liveLength += LogEntries.size(ofKey: change.key, data: change.data) }
        try contents.records.apply(StoreBatch(changes: [change]))
      }
      contents.head = head
      return true
    }
    return false
  }

  /// Nil if this copy is missing or damaged.
  private func entries(in path: String, after start: LogHead?, upTo head: LogHead) throws -> [StoreBatch.Change]? {
    let offset = start?.length ?? 0
    guard let file = try OpenFile.reading(path), try file.status().size >= head.length else { return nil }
    let bytes = try file.read(head.length - offset, at: offset)
    return CRC32C.checksum(of: bytes, after: start?.checksum ?? 0) == head.checksum ? LogEntries.decode(bytes) : nil
  }

  /// Nil if a copy is missing.
  private func append(_ entries: Data, after head: LogHead) throws -> LogHead? {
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

  private func rewrite(_ contents: Contents, with changes: [StoreBatch.Change]) throws -> LogHead {
    let changedKeys = Set(changes.map(\.key))
    var live: [StoreBatch.Change] = []
    try contents.records.withSnapshot { state in
      try state.scan(KeyScan(prefix: ReservedKey.packedPrefix)) { key, value in
        if !changedKeys.contains(key) { live.append(StoreBatch.Change(key: key, data: value.data)) }
        return true
      }
    }
    let entries = LogEntries.encode(live + changes.filter { $0.data != nil })
    try Files.makeDirectory(directory, insideStore: true)
    // The loss stays on record until the store is compacted.
    if contents.isLost { _ = try OpenFile.lockFile(directory + "/records" + Self.lostSuffix) }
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
}
