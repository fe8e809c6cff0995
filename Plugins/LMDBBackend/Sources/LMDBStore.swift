import ArchiveCore
import StoreSupport

/// One user of a directory's ``Database``. Nothing is created before the first write.
final class LMDBStore: ArchiveStore {
  private let path: String
  private let access: Access
  private let isDurable: Bool
  private let limits: ArchiveLimits
  private let attachment = Monitor<(database: Database?, isClosed: Bool)>((nil, false))

  init(path: String, settings: StoreSettings) throws {
    (self.path, isDurable, limits) = (path, settings.isDurable, settings.limits)
    access = settings.isReadOnly ? .readOnly : .existing
    guard try FileStatus(of: path)?.isDirectory != false else {
      throw ArchiveError(
        .configuration, "\(path) is not a directory", remedy: "Name the directory that holds data.mdb.")
    }
    if try Files.exists(path + "/.archivekit"), try !Files.exists(path + "/data.mdb") {
      throw ArchiveError(
        .configuration, "\(path) is a file store", remedy: "Start its URL with file:, or name another directory.")
    }
    if settings.mustExist, try FileStatus(of: path + "/data.mdb")?.size ?? 0 == 0 { throw settings.missingStore(path) }
  }

  func read(_ key: String) throws -> StoredValue? {
    try database()?.read(access) { try $0.storedValue(forKey: key, limits: limits) } ?? nil
  }

  func contains(_ key: String) throws -> Bool { try database()?.read(access) { try $0.contains(key) } ?? false }

  func keys(in range: KeyRange) throws -> [String] { try database()?.read(access) { try $0.keys(in: range) } ?? [] }

  func unlistedDamage() throws -> [ArchiveError] { try database()?.read(access) { try $0.damagedLongEntries() } ?? [] }

  func apply(_ batch: StoreBatch) throws {
    if try database() == nil { try Files.makeDirectory(path) }
    guard let database = try database() else { throw ArchiveError(errno: ENOENT, while: "open \(path)") }
    try database.commits.submit(batch, isDurable: isDurable, to: database)
  }

  func backup(to target: String) throws {
    func checkTarget() throws {
      guard try Files.names(in: target).allSatisfy({ $0 == "data.mdb.tmp" }) else {
        throw ArchiveError(.conflict, "\(target) already holds files", remedy: "Name a new directory.")
      }
    }
    try checkTarget()
    let copied: Void? = try database()?.use(access) { environment in
      try Files.makeDirectory(target)
      // Another backup to the same place would take this one's temporary file for a leftover.
      try OpenFile(existing: target).whileLocked(shared: false) {
        try checkTarget()
        try environment.writeCompactCopy(into: target)
      }
    }
    guard copied != nil else { throw ArchiveError(.storage, "nothing was ever saved at \(path)") }
  }

  func compact() throws { try database()?.compact() }

  func close() { _ = attachment.withLock { exchange(&$0, with: (nil, true)) } }

  /// Nil while the directory does not exist.
  @inline(__always)
  private func database() throws -> Database? {
    try attachment.withLock { attachment in
      if let database = attachment.database { return database }
      guard !attachment.isClosed else { throw ArchiveError.closedStore }
      attachment.database = try Database.shared(at: path)
      return attachment.database
    }
  }
}
