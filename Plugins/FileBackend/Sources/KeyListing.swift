import ArchiveBackendKit

/// An in-memory cache of the sorted keys in a ``Folder``: either users' keys, or those of reserved records' files.
///
/// A small folder is listed again whenever it has changed. A large one is watched with inotify where that is possible,
/// so that only the names that changed are examined.
final class KeyListing: Sendable {
  private struct Known {
    var keys: SortedKeys
    /// Maps the name of each file that is named by a key's hash to that key.
    var hashedKeys: [String: String]
    let statuses: [FileStatus?]
    /// Whether the directories' timestamps were old enough that any further change will alter `statuses`.
    let isSettled: Bool
    var changes: DirectoryChanges?
  }

  private let folder: Folder
  private let isReserved: Bool
  private let directories: [String]
  private let known = Monitor<Known?>(nil)

  /// The number of keys from which a folder is watched. The system limits each user's inotify watches, so they are used
  /// only where they save time.
  private static var keysWorthWatching: Int { 256 }

  init(of folder: Folder, reserved: Bool) {
    self.folder = folder
    isReserved = reserved
    directories = folder.directories(reserved: reserved)
  }

  /// The current keys. Call it only under a lock that keeps writers from changing files, since reading a directory can
  /// miss a file that is being replaced.
  func keys() throws -> SortedKeys {
    try known.withLock { known in
      let statuses = try directories.map { try FileStatus(of: $0) }
      var last = known.take()
      let wasLarge = !isReserved && last?.keys.count(in: KeyScan()) ?? 0 >= Self.keysWorthWatching
      if var listing = last.take() {
        let isUpToDate = try update(&listing, to: statuses)
        if isUpToDate {
          known = listing
          return listing.keys
        }
      }
      let listing = try list(withStatuses: statuses, watching: wasLarge)
      known = listing
      return listing.keys
    }
  }

  private func list(withStatuses statuses: [FileStatus?], watching: Bool) throws -> Known {
    let isSettled = statuses.allSatisfy { $0?.isSettled != false }
    let existing = zip(directories, statuses).filter { $1 != nil }.map(\.0)
    let changes = watching ? DirectoryChanges(existing) : nil
    let hashedKeys = try isReserved ? [:] : folder.hashedKeys()
    let keys = try isReserved ? folder.records.keys() : folder.namedKeys() + hashedKeys.values
    return Known(
      keys: SortedKeys(keys), hashedKeys: hashedKeys, statuses: statuses, isSettled: isSettled, changes: changes)
  }

  /// Brings `listing` up to date from the watch's events, if it has a watch. Returns false if the directories have to
  /// be listed again.
  private func update(_ listing: inout Known, to statuses: [FileStatus?]) throws -> Bool {
    guard let watch = listing.changes else { return listing.isSettled && listing.statuses == statuses }
    guard listing.statuses.map(\.?.identity) == statuses.map(\.?.identity), let changes = try watch.take() else {
      return false
    }
    var keys = Set<String>()
    for (directory, name) in changes {
      if directory == folder.path {
        guard let key = FileNames.key(of: name) else { continue }
        guard !FileNames.isUnusual(name) else { return false }
        keys.insert(key)
      } else {
        let hash = String(name.prefix(64))
        let recorded = try folder.recordedKey(of: hash)
        guard let key = recorded ?? listing.hashedKeys[hash] else { continue }
        listing.hashedKeys[hash] = recorded
        keys.insert(key)
      }
    }
    for key in keys { listing.keys.set(key, isPresent: try !folder.files(of: key).isEmpty) }
    return true
  }
}
