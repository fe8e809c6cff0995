import ArchiveBackendKit
import Synchronization

/// The store behind `defaults:` URLs, which keeps a ``Domain`` in one plist file.
///
/// The parsed file is cached until it changes. Each write replaces the whole file, under a lock.
final class DefaultsStore: ArchiveStore {
  /// The cached contents of the file.
  private struct Snapshot {
    let domain: Domain
    let bytes: Data
    /// The file's status when it was read. Nil if the file was so new that it could change again without a new
    /// timestamp.
    let status: FileStatus?
  }

  private let path: String
  private let isDurable: Bool
  private let snapshot = Monitor<Snapshot?>(nil)
  private let hasRecords = Atomic(false)
  private let hasMoveMark = Atomic(false)

  static var capabilities: StoreCapabilities { [.records, .nativeValues, .backup, DirectoryHints.capability] }

  init(path: String, settings: StoreSettings) throws {
    self.path = path
    isDurable = settings.isDurable
    if settings.mustExist, try FileStatus(of: path) == nil { throw settings.missingStore(path) }
  }

  var capabilities: StoreCapabilities { Self.capabilities }
  var mayHoldReservedRecords: Bool { hasRecords.load(ordering: .acquiring) }
  var mayHaveMoveMark: Bool { hasMoveMark.load(ordering: .acquiring) }

  func read(_ key: String) throws -> StoredValue? { try current().read(key) }

  func keys(in range: KeyRange) throws -> [String] { try current().keys(in: KeyScan(range)) }

  func withSnapshot<Result>(_ body: (any StoreSnapshot) throws -> Result) throws -> Result { try body(current()) }

  func hints() throws -> any StoreHints { try DirectoryHints([path, Files.resolvingLinks(path)].map(Files.parent)) }

  func apply(_ batch: StoreBatch) throws { try applyExclusively { _ in batch } }

  func applyExclusively(_ makeBatch: (any StoreSnapshot) throws -> StoreBatch) throws {
    let target = try Files.resolvingLinks(path)
    let directory = Files.parent(of: target)
    let hidden = directory + "/." + URL(filePath: target).lastPathComponent
    try Files.makeDirectory(directory)
    // Lock a separate file, since each write replaces the domain's file and a lock on that would be lost.
    let lock = try OpenFile.lockFile(hidden + ".lock", like: target)
    try lock.whileLocked(shared: false) {
      let batch = try makeBatch(current())
      // Read again: UserDefaults takes no lock, and may have written while `makeBatch` ran.
      var domain = try current()
      try batch.checkConditions(reading: domain.read)
      guard !batch.changes.isEmpty else { return }
      try domain.apply(batch.changes)
      let bytes = try domain.encoded()
      // If the lock file has been removed, the lock excludes nobody, so start the write again.
      guard try lock.isInPlace else {
        try applyExclusively(makeBatch)
        return
      }
      do {
        try Files.replace(target, via: hidden + ".tmp") { try $0.append(bytes) }
        remember(Snapshot(domain: domain, bytes: bytes, status: nil))
      } catch let error as ArchiveError where error.isLackOfSpace && domain.isEmpty {
        // The disk has no room even for an empty plist, and a missing file means the same.
        try Files.removeIfPresent(target)
      }
      if isDurable { try afterCommitPoint { try Files.syncDirectory(directory) } }
    }
  }

  func backup(to target: String) throws {
    let bytes = try current().encoded()
    try Files.publish(target) { file, _ in try file.append(bytes) }
  }

  private func remember(_ latest: Snapshot) {
    if latest.domain.hasRecords { hasRecords.store(true, ordering: .releasing) }
    if latest.domain.hasMoveMark { hasMoveMark.store(true, ordering: .releasing) }
    snapshot.withLock { $0 = latest }
  }

  /// Returns the latest contents of the file, from the cache if its status is unchanged. A missing file is an empty
  /// domain. If another program is writing the file, this waits for up to about two seconds.
  private func current() throws -> Domain {
    guard let status = try FileStatus(of: path) else { return Domain() }
    if let domain = snapshot.withLock({ $0?.status == status ? $0?.domain : nil }) { return domain }
    // Foundation truncates the file and writes it in place, so it can be caught half written. If it does not parse and
    // changed within the last second, wait 10 ms and read it again.
    for _ in 0..<200 {
      do {
        if let domain = try load() { return domain }
      } catch var error as ArchiveError where error.kind == .corrupt {
        guard let age = try FileStatus(of: path)?.age, age > 1 || age < -1 else {
          Thread.sleep(forTimeInterval: 0.01)
          continue
        }
        error.message = "the domain \(path) is unreadable: \(error.message)"
        error.remedy = "Repair the file or move it away; it is never overwritten."
        throw error
      }
    }
    throw ArchiveError(.storage, "another program keeps rewriting \(path)", remedy: "Try again.")
  }

  /// Reads, parses and caches the file. Returns nil if it changed while it was read.
  private func load() throws -> Domain? {
    guard let file = try OpenFile.reading(path) else { return Domain() }
    let status = try file.status()
    guard status.isRegular else { throw ArchiveError(.storage, "\(path) is not a regular file") }
    try Domain.limits.checkSize(status.size)
    let isSettled = status.isSettled
    let bytes = try file.read(status.size)
    guard try file.status() == status else { return nil }
    let domain = try snapshot.withLock { $0?.bytes == bytes ? $0?.domain : nil } ?? Domain(bytes)
    remember(Snapshot(domain: domain, bytes: bytes, status: isSettled ? status : nil))
    return domain
  }
}
