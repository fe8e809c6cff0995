/// How many of a store's first values are encrypted, and how many are not. What shows neither is not counted.
///
/// This stands in for the ``KeyList`` of a store from release 1.1, or of one that cannot keep reserved records.
struct ValueSample {
  private(set) var encryptedCount = 0
  private(set) var plainCount = 0

  init(of backend: any ArchiveStore, zlibProbe: ZlibProbe) throws {
    let isFolder = backend is any SharedFolderStore
    // The search goes only so far past a folder's other files, which can be large.
    var bytesLeft = 64 << 20
    for key in try backend.keys(in: KeyRange(limit: 64)) where bytesLeft > 0 && encryptedCount + plainCount < 8 {
      // Whoever needs a value that cannot be read gets the error. A domain's plain entries can be another program's.
      guard let stored = try? backend.read(key), !stored.isNative else { continue }
      let data = zlibProbe.contents(of: stored.data) ?? stored.data
      bytesLeft -= data.count
      if MissingLayer(formOf: data) == .encrypted {
        encryptedCount += 1
      } else if isFolder ? data.claimsToBeArchive : data.claimsToBePlist {
        plainCount += 1
      }
    }
  }

  /// Either kind of store can hold a stray value of the other kind.
  var showsEncryptedStore: Bool { encryptedCount > 0 && encryptedCount >= plainCount }
  var showsPlainStore: Bool { encryptedCount == 0 && plainCount > 0 }
}
