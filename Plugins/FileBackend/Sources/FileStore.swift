import ArchiveCore
import StoreSupport
import Synchronization

/// A file per key. Writers take turns under one lock; readers take none, since files are only ever replaced whole.
final class FileStore: ArchiveStore {
  private let folder: Folder
  private let journal: Journal
  private let isDurable: Bool
  private let isPrepared = Atomic(false)

  init(directory: String, settings: StoreSettings) throws {
    folder = Folder(path: directory, limits: settings.limits)
    journal = Journal(folder: folder)
    isDurable = settings.isDurable
    let status = try FileStatus(of: directory)
    if status == nil, settings.mustExist { throw settings.missingStore(directory) }
    guard status?.isDirectory != false else {
      throw ArchiveError(
        .configuration, "\(directory) is not a directory", remedy: "A file store is a directory with a file per key.")
    }
    try folder.checkFormat()
  }

  func read(_ key: String) throws -> StoredValue? {
    switch try journal.pending()?[key] {
    case .remove: return nil
    case .write(let staged):
      // If the staged file is gone, it has been moved into place.
      if let data = try Files.contents(of: folder.temporaryPath(staged), limits: folder.limits) {
        return StoredValue(data)
      }
    case nil: break
    }
    return try folder.read(key).map { StoredValue($0) }
  }

  func contains(_ key: String) throws -> Bool {
    if let step = try journal.pending()?[key] { return step != .remove }
    return try !folder.files(of: key).isEmpty
  }

  func keys(in range: KeyRange) throws -> [String] {
    func list() throws -> [String] {
      let pending = try journal.pending() ?? [:]
      return try (folder.keys() + pending.keys).filter { pending[$0] != .remove }
    }
    // Reading a directory can miss a file that is being replaced.
    guard let lock = try OpenFile.reading(folder.lockPath) else { return range.page(from: try list()) }
    // A waiting writer holds this turnstile. Listings that overlap would otherwise keep it out for good.
    try OpenFile.reading(folder.reservedPath)?.whileLocked(shared: true) {}
    return range.page(from: try lock.whileLocked(shared: true, list))
  }

  func apply(_ batch: StoreBatch) throws {
    try whileWriting {
      try batch.checkConditions { try folder.read($0).map { StoredValue($0) } }
      guard batch.changes.count <= 1 else { return try journal.commit(batch.changes) }
      guard let change = batch.changes.first else { return }
      let changed = try change.data.map { try write($0, forKey: change.key) } ?? folder.remove(change.key)
      if isDurable { try afterCommitPoint { try changed.forEach(Files.syncDirectory) } }
    }
  }

  func unlistedDamage() throws -> [ArchiveError] { try folder.valuesWithoutKeys() + folder.unreachableFiles() }

  func compact() throws { try whileWriting(folder.removeLeftovers) }

  /// Returns the directory that changed.
  private func write(_ data: Data, forKey key: String) throws -> [String] {
    let (target, old) = try folder.destination(for: key)
    let staged = folder.temporaryPath(Folder.uniqueName())
    try Files.stage(at: staged, accessOf: old) { try $0.append(data) }
    return [Files.parent(of: try Files.removing(staged) { try folder.move(staged, to: target, forKey: key) })]
  }

  private func whileWriting(_ body: () throws -> Void) throws {
    let isFirst = !isPrepared.load(ordering: .relaxed)
    do {
      if isFirst { try Files.makeDirectory(folder.temporaryPath("")) }
      try OpenFile(existing: folder.reservedPath).whileLocked(shared: false) {
        try OpenFile(creating: folder.lockPath, mustBeNew: false).whileLocked(shared: false) {
          try journal.finishPending()
          if isFirst { try folder.removeLeftovers() }
          isPrepared.store(true, ordering: .relaxed)
          try body()
        }
      }
    } catch let error as ArchiveError where !isFirst && error.kind == .storage && error.nativeCode == "\(ENOENT)" {
      // The directory was removed under us.
      isPrepared.store(false, ordering: .relaxed)
      try whileWriting(body)
    }
  }
}
