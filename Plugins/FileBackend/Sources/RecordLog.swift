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
    /// Whether the head is only the end of the log.
    var isRecovered = false
  }

  private let folder: Folder
  private let logFiles: LogFiles
  private let known = Monitor(Contents())

  init(in folder: Folder) {
    self.folder = folder
    logFiles = LogFiles(in: folder)
  }

  var lossError: ArchiveError {
    ArchiveError(
      .corrupt,
      "the log in \(logFiles.directory) is damaged beyond repair, so the store's indexes and deadlines are lost",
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

  func exists(in files: some StoreSnapshot) throws -> Bool {
    try files.contains(LogHead.key) || !logFiles.generations().isEmpty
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
      return try logFiles.append(entries, after: head) ?? rewrite(contents, with: changes)
    }
    return StoreBatch.Change(key: LogHead.key, data: head.record)
  }

  /// Removes the logs that a rewrite has replaced or a killed writer has begun. Call it under the lock.
  func removeOutdated(in files: some StoreSnapshot, alsoLost: Bool = false) throws {
    try logFiles.removeAll(but: files.read(LogHead.key).flatMap { LogHead($0.data) }, alsoLost: alsoLost)
  }

  /// Call it while no file changes.
  func damage(in files: some StoreSnapshot) throws -> [ArchiveError] {
    guard try !logFiles.hasLostLog, try records(in: files) != nil else { return [lossError] }
    guard let head = known.withLock({ $0.head }) else { return [] }
    let copies = try logFiles.entries(after: nil, upTo: head, inEveryCopy: true)
    guard copies.contains(where: { $0 != nil }) else { return [lossError] }
    var damaged = zip(logFiles.paths(of: head), copies).filter { $1 == nil }.map(\.0)
    if try files.read(LogHead.key)?.data != head.record { damaged.append(folder.records.file(of: LogHead.key)) }
    if !damaged.isEmpty { known.withLock { $0.needsRewriting = true } }
    return damaged.map {
      ArchiveError(.corrupt, "\($0) is damaged, and can be made again", remedy: "Compact the store.")
    }
  }

  private func catchUp(_ contents: inout Contents, with record: Data?) throws {
    guard let head = record.flatMap(LogHead.init) else { return try recover(&contents, hadHead: record != nil) }
    guard head != contents.head else { return }
    let continues = contents.head.map { $0.generation == head.generation && $0.length < head.length } ?? false
    if continues, !contents.isLost, try read(into: &contents, upTo: head) { return }
    contents = Contents()
    guard try !read(into: &contents, upTo: head) else { return }
    contents = Contents(head: head, needsRewriting: true, isLost: true)
  }

  /// Without a head, all of the log counts. That is right unless the last commit failed too.
  private func recover(_ contents: inout Contents, hadHead: Bool) throws {
    let generations = try logFiles.generations()
    if let head = contents.head, generations == [head.generation], contents.isRecovered { return }
    contents = Contents(isLost: hadHead || !generations.isEmpty)
    guard generations.count == 1, let head = try generations.first.flatMap(logFiles.headAtEnd) else { return }
    var recovered = Contents(needsRewriting: true, isRecovered: true)
    if try read(into: &recovered, upTo: head) { contents = recovered }
  }

  /// False if neither copy has the rest.
  private func read(into contents: inout Contents, upTo head: LogHead) throws -> Bool {
    let copies = try logFiles.entries(after: contents.head, upTo: head)
    if copies.count > 1 { contents.needsRewriting = true }
    guard let changes = copies.last ?? nil else { return false }
    for change in changes {
      let old = contents.records.read(change.key)?.data
      if old != nil { contents.liveLength -= LogEntries.size(ofKey: change.key, data: old) }
      if change.data != nil { contents.liveLength += LogEntries.size(ofKey: change.key, data: change.data) }
      try contents.records.apply(StoreBatch(changes: [change]))
    }
    contents.head = head
    return true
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
    if contents.isLost { try logFiles.markAllAsLost() }
    return try logFiles.startGeneration(with: LogEntries.encode(live + changes.filter { $0.data != nil }))
  }
}
