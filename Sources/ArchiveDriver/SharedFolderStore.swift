/// A store in a folder where other programs keep files too, such as an app's photos beside its archives.
///
/// With this, `removeAll` spares those files, and `verify` and `copy` list them as skipped.
public protocol SharedFolderStore: ArchiveStore {
  /// What the store knows about who wrote the file that holds a key.
  func origin(ofKey key: String) throws -> ValueOrigin

  /// The names of what is in the folder and is no key, such as subfolders and links.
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
  /// The store has no note of the file. Another program may have written it, or a release that kept no notes.
  case unknown
}
