import ArchiveBackendKit

/// Stores all packed records (index entries, deadlines and so on) as one log of their changes, replayed into memory.
///
/// A commit first appends to the log, and then replaces the ``LogHead``, which gives the committed length. Bytes past
/// that length are ignored, so a killed writer does no harm. ``LogFiles`` keeps two copies of the log, since one
/// damaged byte would otherwise lose the deadlines of all values.
final class RecordLog: Sendable {
  /// The result of replaying the log up to `head`.
  private struct Contents {
    var head: LogHead?
    let records = MemoryStore()
    /// The length that the log would have without outdated entries.
    var liveLength = 0
    /// Whether damage was found, so that the next write should start a new log.
    var needsRewriting = false
    /// Whether the log is damaged beyond repair, so that the records are unknown.
    var isLost = false
    /// Whether the stored head was missing or damaged, and `head` was reconstructed from the end of the log.
    var isRecovered = false
  }

  private let folder: Folder
  private let logFiles: LogFiles
  private let cache = Monitor(Contents())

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

  /// A snapshot of the packed records as of the head in `files`, or nil if the log is damaged beyond repair.
  ///
  /// Call it only under a lock that keeps writers from changing files.
  func records(in files: some StoreSnapshot) throws -> (any StoreSnapshot)? {
    let record = try files.read(LogHead.key)?.data
    let records = try cache.withLock { contents in
      try catchUp(&contents, with: record)
      return contents.isLost ? nil : contents.records
    }
    // A memory store's snapshot is a copy, so it stays valid outside the closure.
    return try records?.withSnapshot { $0 }
  }

  func exists(in files: some StoreSnapshot) throws -> Bool {
    try files.contains(LogHead.key) || !logFiles.generations().isEmpty
  }

  /// Writes `changes` to the log and syncs it. Call it under the writers' lock.
  ///
  /// This starts a new log without the outdated entries if `compacting` is set, if the log is damaged, or if it is more
  /// than 64 KiB longer than twice its live entries.
  ///
  /// - Returns: The change to the ``LogHead``. The new entries take effect only once the caller commits that.
  func append(_ changes: [StoreBatch.Change], to files: some StoreSnapshot, compacting: Bool = false) throws
    -> StoreBatch.Change
  {
    let record = try files.read(LogHead.key)?.data
    let head = try cache.withLock { contents in
      try catchUp(&contents, with: record)
      let entries = LogEntries.encode(changes)
      guard let head = contents.head, !compacting, !contents.needsRewriting else {
        return try rewrite(contents, with: changes)
      }
      if head.length > contents.liveLength * 2 + 65_536 {
        do {
          return try rewrite(contents, with: changes)
        } catch let error as ArchiveError where error.isLackOfSpace {
          // There is no room for a whole new log, but appending the changes may still fit.
        }
      }
      return try logFiles.append(entries, after: head) ?? rewrite(contents, with: changes)
    }
    return StoreBatch.Change(key: LogHead.key, data: head.record)
  }

  /// Removes the logs that a rewrite has replaced or a killed writer has begun. Call it under the writers' lock.
  func removeOutdated(in files: some StoreSnapshot, alsoLost: Bool = false) throws {
    try logFiles.removeAll(but: files.read(LogHead.key).flatMap { LogHead($0.data) }, alsoLost: alsoLost)
  }

  /// Checks the head and both copies of the log, and returns an error for each damaged file, or for a lost log.
  ///
  /// Call it only under a lock that keeps writers from changing files.
  func damage(in files: some StoreSnapshot) throws -> [ArchiveError] {
    guard try !logFiles.hasLostLog, try records(in: files) != nil else { return [lossError] }
    guard let head = cache.withLock({ $0.head }) else { return [] }
    let copies = try logFiles.entries(after: nil, upTo: head, inEveryCopy: true)
    guard copies.contains(where: { $0 != nil }) else { return [lossError] }
    var damaged = zip(logFiles.paths(of: head), copies).filter { $1 == nil }.map(\.0)
    if try files.read(LogHead.key)?.data != head.record { damaged.append(folder.records.file(of: LogHead.key)) }
    if !damaged.isEmpty { cache.withLock { $0.needsRewriting = true } }
    return damaged.map {
      ArchiveError(.corrupt, "\($0) is damaged, and can be made again", remedy: "Compact the store.")
    }
  }

  /// Brings `contents` up to the head stored in `record`, reading only the new entries where it can.
  private func catchUp(_ contents: inout Contents, with record: Data?) throws {
    guard let head = record.flatMap(LogHead.init) else {
      try recover(&contents, hadHead: record != nil)
      return
    }
    guard head != contents.head else { return }
    let continues = contents.head.map { $0.generation == head.generation && $0.length < head.length } ?? false
    if continues, !contents.isLost {
      let didReadNewEntries = try read(into: &contents, upTo: head)
      if didReadNewEntries { return }
    }
    contents = Contents()
    let didReadWholeLog = try read(into: &contents, upTo: head)
    if didReadWholeLog { return }
    contents = Contents(head: head, needsRewriting: true, isLost: true)
  }

  /// Loads the log when its head is missing or damaged, by treating all of its entries as committed.
  ///
  /// That is correct unless the last commit also failed, after it had appended its entries.
  private func recover(_ contents: inout Contents, hadHead: Bool) throws {
    let generations = try logFiles.generations()
    if let head = contents.head, generations == [head.generation], contents.isRecovered { return }
    contents = Contents(isLost: hadHead || !generations.isEmpty)
    guard generations.count == 1, let head = try generations.first.flatMap(logFiles.headAtEnd) else { return }
    var recovered = Contents(needsRewriting: true, isRecovered: true)
    let didRead = try read(into: &recovered, upTo: head)
    if didRead { contents = recovered }
  }

  /// Replays the entries between `contents.head` and `head`. Returns false if neither copy of the log has them intact.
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

  /// Writes a new log with only the live records, `changes` included, and returns its head.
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
