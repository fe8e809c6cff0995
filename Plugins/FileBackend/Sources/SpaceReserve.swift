import ArchiveBackendKit
import Synchronization

/// A 64 KiB file that a store with reserved records deletes when it needs room to remove values from a full disk.
///
/// In such a store a removal also changes reserved records, so it goes through the ``Journal``, which needs disk space
/// before any is freed.
final class SpaceReserve: Sendable {
  private let folder: Folder
  private let isHeld = Atomic(false)

  init(in folder: Folder) { self.folder = folder }

  /// Runs a commit that writes no user's value. If the disk is full, deletes the reserve and runs the commit once more.
  func retryingOnFullDisk(_ commit: () throws -> Void) throws {
    do {
      try commit()
    } catch let error as ArchiveError where error.isLackOfSpace {
      isHeld.store(false, ordering: .relaxed)
      let didFreeSpace = try Files.removeIfPresent(path)
      guard didFreeSpace else { throw error }
      defer { refill() }
      try commit()
    }
  }

  /// Creates the reserve if it is missing. Call it under the writers' lock, after a write.
  ///
  /// That write has already succeeded, so a failure is ignored, and the next write tries again.
  func refill() {
    guard !isHeld.load(ordering: .relaxed) else { return }
    let exists = (try? create()) != nil
    isHeld.store(exists, ordering: .relaxed)
  }

  private var path: String { folder.reservedPath + "/reserve" }

  private func create() throws {
    guard try !Files.exists(path) else { return }
    try Files.replace(path, via: folder.temporaryPath(Folder.uniqueName())) { try $0.append(Data(count: 65_536)) }
  }
}
