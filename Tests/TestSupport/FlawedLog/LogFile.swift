import StoreSupport

/// One handle's access to a log's file. It locks the folder for each use, so nobody sees an entry while it is appended.
final class LogFile: Sendable {
  let folder: String
  private let settings: StoreSettings
  private let mistake: Mistake?
  private let format: LogFormat
  private let cache: Monitor<LogState>

  init(in folder: String, settings: StoreSettings, mistake: Mistake?) {
    self.folder = folder
    self.settings = settings
    self.mistake = mistake
    format = LogFormat(mistake: mistake)
    cache = Monitor(LogState(mistake: mistake))
  }

  var path: String { folder + "/log" }

  /// The state that was read last.
  var cachedState: LogState { cache.withLock { $0 } }

  func latestState(isOpening: Bool = false) throws -> LogState {
    guard try Files.exists(folder) else { return cachedState }
    return try whileLocked(isOpening: isOpening) { $0 }
  }

  /// Appends one entry, after cutting off any torn one. The caller must hold the writers' lock.
  func append(_ changes: [StoreBatch.Change], syncs: Bool) throws {
    try whileLocked { state in
      guard let file = try OpenFile.updating(path), !state.name.isEmpty else { return try replace(with: changes) }
      let end = mistake == .appendsBehindATornEntry ? try file.status().size : state.length
      try systemCall("trim \(path)") { ftruncate(file.descriptor, off_t(end)) }
      try file.write(format.entry(for: changes), at: end)
      if settings.isDurable, syncs { try sync(file) }
    }
  }

  /// Replaces the log with one that has only the current values. The caller must hold the writers' lock.
  ///
  /// `earlyState` is nil, except for the mistake of compacting a state that was read before taking that lock.
  func compact(to earlyState: LogState?) throws {
    try whileLocked { state in
      let kept = (earlyState ?? state).changes.filter {
        mistake != .compactsReservedRecordsAway || !ReservedKey.contains($0.key)
      }
      if mistake == .compactsInPlace, let file = try OpenFile.updating(path) {
        try systemCall("empty \(path)") { ftruncate(file.descriptor, 0) }
        try file.append(format.newLog(holding: kept))
        return try sync(file)
      }
      if mistake == .compactsWithoutASyncWhenRelaxed, !settings.isDurable {
        try Files.removeIfPresent(path + ".new")
        try Files.create(path + ".new", like: path).append(format.newLog(holding: kept))
        return try Files.move(path + ".new", to: path)
      }
      try replace(with: kept)
    }
  }

  /// Cuts off what follows the last whole entry. Without the lock this is a mistake, since it may cut off an entry that
  /// is being written.
  func trimWithoutLocking() throws {
    guard let file = try OpenFile.updating(path) else { return }
    let bytes = try file.read(file.status().size)
    var rest = bytes.dropFirst(LogFormat.nameLength)
    while try format.takeEntry(from: &rest) != nil {}
    try systemCall("trim \(path)") { ftruncate(file.descriptor, off_t(bytes.count - rest.count)) }
  }

  func writeCopy(of state: LogState, into folder: String) throws {
    try Files.publish(folder + "/log") { file, _ in try file.append(format.newLog(holding: state.changes)) }
  }

  private func replace(with changes: [StoreBatch.Change]) throws {
    try Files.replace(path, via: path + ".new") { file in
      try file.append(format.newLog(holding: changes))
      if mistake == .letsEveryoneRead { fchmod(file.descriptor, 0o644) }
    }
    if mistake != .neverSyncsItsDirectory { try afterCommitPoint { try Files.syncDirectory(folder) } }
  }

  private func sync(_ file: borrowing OpenFile) throws {
    switch mistake {
    case .ignoresAFailedSync: try? file.sync()
    case .callsAFailedSyncAStorageError: try file.sync()
    default: try afterCommitPoint { try file.sync() }
    }
  }

  private func whileLocked<Result>(isOpening: Bool = false, _ body: (LogState) throws -> Result) throws -> Result {
    try OpenFile(existing: folder).whileLocked(shared: false) {
      let state = try cache.withLock { state in
        try catchUp(&state, isOpening: isOpening)
        return state
      }
      return try body(state)
    }
  }

  private func catchUp(_ state: inout LogState, isOpening: Bool) throws {
    let opened = mistake == .takesAnUnreadableFileForNone ? try? OpenFile.reading(path) : try OpenFile.reading(path)
    guard let file = opened else { return }
    if mistake == .leaksADescriptor, state.name.isEmpty { _ = dup(file.descriptor) }
    let size = try file.status().size
    if mistake == .appliesTheSizeLimitToItsFile { try settings.limits.checkSize(size) }
    let name = try file.read(LogFormat.nameLength)
    if state.name.isEmpty || name != state.name && mistake != .missesTheCompactionOfOthers {
      state = LogState(mistake: mistake)
      state.name = name
      state.length = name.count
    }
    var rest = try file.read(max(size - state.length, 0), at: state.length)
    while let changes = try format.takeEntry(from: &rest) {
      for change in changes where !(isOpening && isSkippedWhenOpening(change)) { state.apply(change) }
      state.length = size - rest.count
    }
  }

  private func isSkippedWhenOpening(_ change: StoreBatch.Change) -> Bool {
    mistake == .skipsRemovalsWhenOpening && change.data == nil
      || mistake == .skipsReservedRecordsWhenOpening && ReservedKey.contains(change.key)
  }
}
