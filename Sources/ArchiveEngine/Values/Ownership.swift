import KeyedArchive

/// How certain it is that a file in a store's folder is one of the store's values, and not another program's file.
///
/// In a store that is not a shared folder, every key is `certain`.
enum Ownership: Comparable {
  /// Another program's file. `verify` and `copy` skip it unless it is a valid property list.
  case other
  /// Either a damaged value or an app's own property list. `verify` and `copy` check it, and maintenance never changes
  /// it.
  case doubtful
  /// A file with exactly the encoding in which release 1.1 wrote a preference. `rewrite` stores it again.
  case likely
  /// A keyed archive, or anything else that the store wrote. `removeAll` and eviction remove only such files.
  case certain
}

extension Engine {
  func origin(ofKey key: String) throws -> ValueOrigin { try layers.folder?.origin(ofKey: key) ?? .storeUnverified }

  /// Whether the backend is a defaults domain, which other programs also write to. This asks the backend, because a
  /// layer can hide that capability from `storage`.
  var isDomain: Bool { layers.backend.capabilities.contains(.nativeValues) }

  package func isOwn(_ key: String) throws -> Bool { try ownership(ofKey: key) == .certain }

  func ownership(ofKey key: String) throws -> Ownership {
    let origin = try origin(ofKey: key)
    guard origin == .changed || origin == .unknown else { return .certain }
    let atLeast: Ownership = origin == .changed ? .doubtful : .other
    guard let raw = try readIfPossible(key, in: layers.backend) else { return atLeast }
    let inflated = layers.zlibProbe.contents(of: raw) ?? raw
    if try inflated.hasMarkOfLayer || isArchive(raw) || isEncrypted(key) { return .certain }

    // The store once wrote this file, and its bytes have changed since. Damage typically leaves zeros or a broken
    // binary plist, so treat either as the store's own damaged value, and not as another program's file.
    if origin == .changed, raw.allSatisfy({ $0 == 0 }) || DataFormat(detecting: raw) == .binary { return .certain }

    let decoded = try readIfPossible(key, in: storage.store) ?? raw
    if isArchive(decoded) { return .certain }
    if isInOurEncoding(decoded) { return .likely }
    let hasDamagedStart = raw.endsAsBinaryPlist && raw.mentionsArchiver
    return hasDamagedStart || decoded.claimsToBePlist ? .doubtful : atLeast
  }

  /// Whether the value is encrypted. This reads it just below the encrypting layer, so lower layers are undone first.
  private func isEncrypted(_ key: String) throws -> Bool {
    guard let (transform, base) = storage.store.confidentialLayer else { return false }
    return try readIfPossible(key, in: base).flatMap(transform.keyID) != nil
  }

  /// Reads a value. Returns nil if the file is too large, this user may not read it, or a layer rejects it.
  private func readIfPossible(_ key: String, in store: any ArchiveStore) throws -> Data? {
    do {
      return try store.read(key)?.data
    } catch let error as ArchiveError where error.isAboutValue || error.isErrno(EACCES, EPERM) {
      return nil
    }
  }

  /// Whether `data` is a keyed archive or has a store's checksum, or is a damaged remnant of either.
  private func isArchive(_ data: Data) -> Bool {
    guard data.claimsToBeArchive else { return false }
    if Checksum.hasTrailer(data) { return true }
    // An app's own plist may embed an archive, or just contain "$archiver", so parse it. If that fails, take it for a
    // damaged archive.
    return (try? StoredArchive.check(data, limits: options.limits)) ?? true
  }

  /// Whether `data` is a binary plist that our writer would produce byte for byte.
  private func isInOurEncoding(_ data: Data) -> Bool {
    // Our writer puts the root object last, and others put it first. Testing that avoids parsing most other files.
    let hasRootLast = (try? ByteView.lending(data) { try BinaryPlist($0).hasRootLast }) == true
    return hasRootLast && (try? PlistValue(data: data, limits: options.limits).encoded(as: .binary)) == data
  }
}

extension Data {
  /// Whether these bytes start or end like a property list, valid or not.
  var claimsToBePlist: Bool {
    let format = DataFormat(detecting: self)
    return format == .binary || Checksum.hasTrailer(self)
      || format == .xml && prefix(1024).range(of: Data("plist".utf8)) != nil
  }

  /// Whether these bytes end like a binary plist. Its trailer ends with three 64-bit numbers, whose upper four bytes
  /// are always zero in practice.
  var endsAsBinaryPlist: Bool {
    ByteView.lending(self) { bytes in
      bytes.count > 32 && [24, 16, 8].allSatisfy { bytes.load(UInt32.self, at: bytes.count - $0) == 0 }
        && bytes.load(UInt32.self, at: bytes.count - 4) != 0
    }
  }

  /// Whether these bytes look like a keyed archive or have a store's checksum, valid or not.
  var claimsToBeArchive: Bool { Checksum.hasTrailer(self) || claimsToBePlist && mentionsArchiver }

  /// Whether these bytes have the signature of the layer `encrypted+` or `checked+`, which no other program's file has.
  package var hasMarkOfLayer: Bool { [.encrypted, .checked].contains(MissingLayer(formOf: self)) }

  var mentionsArchiver: Bool { range(of: Data("$archiver".utf8)) != nil }
}
