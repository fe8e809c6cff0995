// Tells a store's values from the files that an app keeps in the same folder. Other stores have only values.
extension RecordKeeper {
  func origin(ofKey key: String) throws -> ValueOrigin { try lineage.folder?.origin(ofKey: key) ?? .storeUnverified }

  /// Whether a key holds a keyed archive or something else that the store wrote. In doubt it does not.
  func isOwn(_ key: String) throws -> Bool {
    let origin = try origin(ofKey: key)
    guard origin == .changed || origin == .unknown else { return true }
    guard let raw = try readIfPossible(key, in: lineage.backend) else { return false }
    if [.encrypted, .checked].contains(MissingLayer(formOf: raw)) || isArchive(raw) { return true }
    // This is what damage leaves of a value.
    if origin == .changed, DataFormat(detecting: raw) == .binary || raw.allSatisfy({ $0 == 0 }) { return true }
    guard let decoded = try readIfPossible(key, in: store), decoded != raw else { return false }
    // The zlib layer reads gzip files, and never writes one.
    return isArchive(decoded) || DataFormat(detecting: raw) != .gzip
  }

  /// Whether a key holds a file that the store never wrote, and that does not even claim to be a property list.
  func isOtherFile(_ key: String) throws -> Bool {
    guard try origin(ofKey: key) == .unknown, try !isOwn(key) else { return false }
    return try readIfPossible(key, in: lineage.backend)?.claimsToBePlist != true
  }

  /// Nil for a file that is too large, that is not for this user to read, or that a layer refuses.
  private func readIfPossible(_ key: String, in store: any ArchiveStore) throws -> Data? {
    do {
      return try store.read(key)?.data
    } catch let error as ArchiveError where error.isAboutValue || error.isErrno(EACCES, EPERM) {
      return nil
    }
  }

  /// Whether this is a keyed archive or has a store's checksum, or is what damage has left of either.
  private func isArchive(_ data: Data) -> Bool {
    if Checksum.hasTrailer(data) { return true }
    guard data.claimsToBePlist, data.range(of: Data("$archiver".utf8)) != nil else { return false }
    // An app's own plist can hold an archive, or merely that word.
    return (try? PlistValue(data: data, limits: limits))?.isKeyedArchive ?? true
  }
}

extension Data {
  /// Whether this starts or ends as a property list does, sound or not.
  var claimsToBePlist: Bool {
    let format = DataFormat(detecting: self)
    return format == .binary || Checksum.hasTrailer(self)
      || format == .xml && prefix(1024).range(of: Data("plist".utf8)) != nil
  }
}
