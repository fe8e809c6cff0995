import ArchiveBackendKit

/// A store that keeps all its values in one file.
///
/// Writers take a lock and replace the file atomically. So readers need no lock, and never see part of a batch.
final class OneFileStore: ArchiveStore {
  static var capabilities: StoreCapabilities { [.records, .backup, DirectoryHints.capability] }

  private let path: String
  private let isDurable: Bool
  /// The version that was read last.
  private let cache = Monitor<FileContents?>(nil)

  init(path: String, isDurable: Bool) {
    self.path = path
    self.isDurable = isDurable
  }

  var capabilities: StoreCapabilities { Self.capabilities }

  func read(_ key: String) throws -> StoredValue? { try latest().read(key) }

  func keys(in range: KeyRange) throws -> [String] { try latest().keys(in: KeyScan(range)) }

  func withSnapshot<Result>(_ body: (any StoreSnapshot) throws -> Result) throws -> Result { try body(latest()) }

  func apply(_ batch: StoreBatch) throws { try applyExclusively { _ in batch } }

  func applyExclusively(_ makeBatch: (any StoreSnapshot) throws -> StoreBatch) throws {
    try Files.makeDirectory(folder)
    // Lock a separate file, since each write replaces the store's file. The system releases the lock if its holder is
    // killed.
    try OpenFile.lockFile(path + ".lock").whileLocked(shared: false) {
      let contents = try latest()
      let batch = try makeBatch(contents)
      try batch.checkConditions(reading: contents.read)
      if !batch.changes.isEmpty { try replaceFile(with: contents.applying(batch.changes)) }
    }
  }

  func hints() throws -> any StoreHints { try DirectoryHints([folder]) }

  func backup(to target: String) throws {
    let bytes = try latest().encoded()
    try Files.publish(target) { file, _ in try file.append(bytes) }
  }

  private var folder: String { Files.parent(of: path) }

  /// Returns the current contents. It checks the file's stamp on every call, since another handle or process may have
  /// written.
  private func latest() throws -> FileContents {
    guard let file = try OpenFile.reading(path) else { return FileContents() }
    let stamp = try file.read(FileContents.stampLength)
    if let cached = cache.withLock({ $0 }), cached.stamp == stamp { return cached }
    let contents = try FileContents(decoding: file.read(file.status().size))
    cache.withLock { $0 = contents }
    return contents
  }

  private func replaceFile(with contents: FileContents) throws {
    let bytes = try contents.encoded()
    // `Files.replace` syncs the new file before renaming it, so a power cut leaves either the old version or the new
    // one.
    try Files.replace(path, via: path + ".new") { try $0.append(bytes) }
    cache.withLock { $0 = contents }
    // The write is already visible, so an error here must not claim that nothing was written. `afterCommitPoint` turns
    // it into `outcomeUnknown`.
    if isDurable { try afterCommitPoint { try Files.syncDirectory(folder) } }
  }
}
