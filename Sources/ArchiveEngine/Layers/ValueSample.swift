/// Counts the encrypted and the plaintext values among a store's first few. Values that are clearly neither are
/// ignored.
///
/// This is the fallback for a store without a `KeyList`: one from release 1.1, or one that cannot keep reserved
/// records.
struct ValueSample {
  private(set) var encryptedCount = 0
  private(set) var plainCount = 0

  init(of backend: any ArchiveStore, zlibProbe: ZlibProbe) throws {
    let isFolder = backend is any SharedFolderStore
    // A folder can hold large files of other programs, so limit the bytes read.
    var bytesLeft = 64 << 20
    for key in try backend.keys(in: KeyRange(limit: 64)) where bytesLeft > 0 && encryptedCount + plainCount < 8 {
      // Skip an unreadable value, whose error the call that needs it reports. Skip a defaults domain's native entries
      // too, which may be another program's.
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

  /// Whether at least half of the counted values are encrypted. A majority decides, since either kind of store can hold
  /// a stray value of the other kind.
  var showsEncryptedStore: Bool { encryptedCount > 0 && encryptedCount >= plainCount }
  var showsPlainStore: Bool { encryptedCount == 0 && plainCount > 0 }
}
