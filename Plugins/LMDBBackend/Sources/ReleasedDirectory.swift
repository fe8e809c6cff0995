import ArchiveBackendKit

/// Remembers a store's directory while the store holds no locks, so that it does not go on with another one, or none.
final class ReleasedDirectory: Sendable {
  private let path: String
  private let identity: FileStatus.Identity
  private let hadData: Bool
  /// Kept open, without a lock, so that no new directory can get the same identity.
  private let directory: OpenFile?

  init(path: String, identity: FileStatus.Identity) throws {
    self.path = path
    self.identity = identity
    hadData = try Files.exists(path + "/data.mdb")
    directory = try OpenFile.reading(path)
  }

  /// Throws if the directory or its data is gone. The data file may be a new one, since a compaction replaces it.
  func checkIsInPlace() throws {
    guard try FileStatus.Identity.of(path) == identity, try !hadData || Files.exists(path + "/data.mdb") else {
      throw ArchiveError.displaced(path)
    }
  }
}
