/// A store in a folder that other programs put files in too, such as an app's photos beside its archives.
///
/// If a store adopts this protocol, `removeAll` leaves those files alone unless they are keyed archives. By default,
/// `verify` and `copy` list them as skipped unless they look like property lists.
public protocol SharedFolderStore: ArchiveStore {
  /// Returns what the store knows about who wrote the file that holds a key.
  ///
  /// - Throws: A `storage` error if the file cannot be examined.
  func origin(ofKey key: String) throws -> ValueOrigin

  /// Returns the names of the items in the folder that are not listed as keys, such as subfolders and links.
  ///
  /// - Throws: A `storage` error if the folder cannot be listed.
  func unlistedItems() throws -> [String]
}

/// Who wrote a file of a ``SharedFolderStore``.
public enum ValueOrigin: Sendable {
  /// The store wrote exactly these bytes, or there is no such file.
  case store
  /// The file is where only the store writes, but nothing shows that its bytes are unchanged.
  case storeUnverified
  /// The store wrote other bytes. They have been damaged since, or another program has replaced them.
  case changed
  /// Nothing shows that the store wrote the file. Another program may have written it, or a release of ArchiveKit that
  /// did not track its own files.
  case unknown
}
