import ArchiveBackendKit
import Synchronization

/// Disk space that a store with reserved records holds back. Removing a value there is a batch, and its journal needs room
/// before anything is freed.
final class SpaceReserve: Sendable {
  private let folder: Folder
  private let isHeld = Atomic(false)

  init(in folder: Folder) { self.folder = folder }

  /// Runs a commit that only removes values. On a full disk it gets the reserve, and a second try.
  func lending(to commit: () throws -> Void) throws {
    do {
      try commit()
    } catch let error as ArchiveError where error.isLackOfSpace {
      isHeld.store(false, ordering: .relaxed)
      guard try Files.removeIfPresent(path) else { throw error }
      defer { refill() }
      try commit()
    }
  }

  /// Call it under the lock, after a write. That has succeeded, so a disk without room is left for the next to find.
  func refill() {
    guard !isHeld.load(ordering: .relaxed) else { return }
    isHeld.store((try? create()) != nil, ordering: .relaxed)
  }

  private var path: String { folder.reservedPath + "/reserve" }

  private func create() throws {
    guard try !Files.exists(path) else { return }
    try Files.replace(path, via: folder.temporaryPath(Folder.uniqueName())) { try $0.append(Data(count: 65_536)) }
  }
}
