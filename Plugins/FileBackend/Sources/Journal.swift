import ArchiveBackendKit

/// Makes a batch of several changes atomic, through the file `.archivekit/journal`.
///
/// The new values are first staged as temporary files. The batch is committed at the moment when the journal, which
/// lists them, appears. The writer then moves the files into place and removes the journal. Until that is done, readers
/// consult the journal before the files, and if the writer dies, the next writer finishes the work.
struct Journal: Sendable {
  enum Step: Equatable {
    case write(staged: String)
    case remove
  }

  private let folder: Folder
  private let path: String
  /// The journal as it was last parsed, since parsing a large one for each key would take quadratic time.
  ///
  /// `status` is nil if the file was so new that it could change again without a new timestamp.
  private let cache = Monitor<(status: FileStatus?, bytes: Data, steps: [String: Step])?>(nil)

  init(folder: Folder) {
    self.folder = folder
    path = folder.reservedPath + "/journal"
  }

  /// The step for each key of a batch that is committed but not yet fully carried out. Nil if there is no journal.
  func pending() throws -> [String: Step]? {
    guard let status = try FileStatus(of: path) else { return nil }
    let known = cache.withLock { $0 }
    let isSettled = status.isSettled
    if let known, known.status == status { return known.steps }
    guard let bytes = try Files.contents(of: path, limits: Self.limits) else { return nil }
    let steps = try known.flatMap { $0.bytes == bytes ? $0.steps : nil } ?? parse(bytes)
    cache.withLock { $0 = (isSettled ? status : nil, bytes, steps) }
    return steps
  }

  /// Stages, commits and carries out a batch. Call it under the writers' lock and the files lock.
  func commit(_ changes: [StoreBatch.Change]) throws {
    var steps: [String: Step] = [:]
    do {
      for change in changes { steps[change.key] = try change.data.map { try stage($0, forKey: change.key) } ?? .remove }
      try Files.sync(
        steps.values.compactMap { if case .write(let name) = $0 { folder.temporaryPath(name) } else { nil } })
      try Files.syncDirectory(folder.temporaryPath(""))
      let bytes = try encode(steps)
      try Files.replace(path, via: folder.temporaryPath(Folder.uniqueName())) { try $0.append(bytes) }
    } catch {
      // Free the staged files, which may be what filled the disk. If that fails too, a later writer removes them.
      try? folder.removeLeftovers()
      throw error
    }
    try afterCommitPoint { try carryOut(steps) }
  }

  /// Completes the batch of a writer that failed or was killed. Call it under the writers' lock and the files lock.
  func finishPending() throws {
    if let steps = try pending() { try carryOut(steps) }
  }

  private static var limits: ArchiveLimits { ArchiveLimits(maxSize: .max) }

  private func stage(_ data: Data, forKey key: String) throws -> Step {
    let name = Folder.uniqueName()
    _ = try folder.stage(data, forKey: key, at: folder.temporaryPath(name), replacing: folder.destination(for: key))
    return .write(staged: name)
  }

  /// Moves the staged files into place, makes the removals, and removes the journal. Each step is safe to repeat.
  ///
  /// This syncs even with relaxed durability: a journal that reappeared after a power cut would undo later writes.
  private func carryOut(_ steps: [String: Step]) throws {
    try Files.syncDirectory(folder.reservedPath)
    for (key, step) in steps {
      guard case .write(let name) = step else {
        _ = try folder.remove(key)
        continue
      }
      let staged = folder.temporaryPath(name)
      if try FileStatus(of: staged) != nil {
        try folder.move(staged, to: folder.destination(for: key), forKey: key)
      }
    }
    try folder.syncValueDirectories()
    try Files.removeIfPresent(path)
    try Files.syncDirectory(folder.reservedPath)
    cache.withLock { $0 = nil }
  }

  /// Encodes the journal as a binary plist. It has the `format` number, and `steps`, which maps each key to the name of
  /// its staged file, or to an empty string for a removal.
  private func encode(_ steps: [String: Step]) throws -> Data {
    let entries = steps.map { key, step -> PlistDictionary.Entry in
      if case .write(let name) = step { (.string(key), .string(name)) } else { (.string(key), .string("")) }
    }
    return try PlistValue.dictionary(["format": .integer(1), "steps": .dictionary(PlistDictionary(entries))]).encoded(
      as: .binary, limits: Self.limits)
  }

  private func parse(_ bytes: Data) throws -> [String: Step] {
    var damage = ArchiveError(
      .corrupt, "the journal \(path) is damaged",
      remedy: "Restore the store from a backup, or remove the journal to give up the rest of its batch.")
    let plist: PlistValue
    do {
      plist = try PlistValue(data: bytes, limits: Self.limits)
    } catch {
      damage.underlyingError = error
      throw damage
    }
    if case .integer(2...) = plist["format"] {
      throw ArchiveError(.tooNew, "\(path) has a later format", remedy: "Update ArchiveKit.")
    }
    guard case .dictionary(let steps) = plist["steps"] else { throw damage }
    let pairs = try steps.entries.map { entry -> (String, Step) in
      guard let key = entry.key.string, ReservedKey.contains(key) || KeyRange().contains(key),
        let name = entry.value.string,
        name.allSatisfy({ $0.isLetter || $0.isNumber })
      else { throw damage }
      return (key, name.isEmpty ? .remove : .write(staged: name))
    }
    return Dictionary(pairs) { first, _ in first }
  }
}
