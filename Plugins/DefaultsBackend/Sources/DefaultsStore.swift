import ArchiveCore
import StoreSupport

/// A domain's file, parsed once for each change and replaced whole by each write.
final class DefaultsStore: ArchiveStore {
  private struct Snapshot {
    let domain: Domain
    let bytes: Data
    /// Nil while the file is too fresh for its status to show a further change.
    let status: FileStatus?
  }

  private let path: String
  private let isDurable: Bool
  private let snapshot = Monitor<Snapshot?>(nil)

  init(directory: String, domain: String, settings: StoreSettings) throws {
    path = "\(directory)/\(domain).plist"
    isDurable = settings.isDurable
    if settings.mustExist, try FileStatus(of: path) == nil { throw settings.missingStore(path) }
  }

  func read(_ key: String) throws -> StoredValue? { try current().value(forKey: key) }

  func keys(in range: KeyRange) throws -> [String] { range.page(from: try current().keys) }

  func apply(_ batch: StoreBatch) throws {
    let target = try Files.resolvingLinks(path)
    let directory = Files.parent(of: target)
    let hidden = directory + "/." + URL(filePath: target).lastPathComponent
    try Files.makeDirectory(directory)
    // The lock has a file of its own, since the domain's file is replaced.
    try OpenFile(creating: hidden + ".lock", mustBeNew: false).whileLocked(shared: false) {
      var domain = try current()
      try batch.checkConditions(reading: domain.value)
      guard !batch.changes.isEmpty else { return }
      domain.apply(batch.changes)
      let bytes = try domain.encoded()
      try Files.removeIfPresent(hidden + ".tmp")
      try Files.replace(target, via: hidden + ".tmp") { try $0.append(bytes) }
      snapshot.withLock { $0 = Snapshot(domain: domain, bytes: bytes, status: nil) }
      if isDurable { try afterCommitPoint { try Files.syncDirectory(directory) } }
    }
  }

  private func current() throws -> Domain {
    guard let status = try FileStatus(of: path) else { return Domain() }
    if let domain = snapshot.withLock({ $0?.status == status ? $0?.domain : nil }) { return domain }
    // Foundation truncates the file and writes it in place, so a fresh file that does not parse is read again.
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

  /// Nil if the file changed while it was read.
  private func load() throws -> Domain? {
    guard let file = try OpenFile.reading(path) else { return Domain() }
    let status = try file.status()
    guard status.isRegular else { throw ArchiveError(.storage, "\(path) is not a regular file") }
    try Domain.limits.checkSize(status.size)
    let isSettled = status.isSettled
    let bytes = try file.read(status.size)
    guard try file.status() == status else { return nil }
    let domain = try snapshot.withLock { $0?.bytes == bytes ? $0?.domain : nil } ?? Domain(bytes)
    snapshot.withLock { $0 = Snapshot(domain: domain, bytes: bytes, status: isSettled ? status : nil) }
    return domain
  }
}
