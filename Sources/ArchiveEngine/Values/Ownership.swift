import KeyedArchive

/// How sure it is that a file in a store's folder is one of its values. Other stores have only values.
enum Ownership: Comparable {
  /// Another program's file. `verify` and `copy` skip it unless it is a sound property list.
  case other
  /// It can be a damaged value, or an app's property list. `verify` and `copy` check it, and nothing changes it.
  case doubtful
  /// It has the very form in which release 1.1 wrote a preference. `rewrite` stores it again.
  case likely
  /// A keyed archive, or something else that the store wrote. Only these are removed unless they are named.
  case certain
}

extension Engine {
  func origin(ofKey key: String) throws -> ValueOrigin { try layers.folder?.origin(ofKey: key) ?? .storeUnverified }

  /// Whether the backend is a defaults domain, which other programs write to as well. A layer can hide that from `storage`.
  var isDomain: Bool { layers.backend.capabilities.contains(.nativeValues) }

  package func isOwn(_ key: String) throws -> Bool { try ownership(ofKey: key) == .certain }

  func ownership(ofKey key: String) throws -> Ownership {
    let origin = try origin(ofKey: key)
    guard origin == .changed || origin == .unknown else { return .certain }
    let atLeast: Ownership = origin == .changed ? .doubtful : .other
    guard let raw = try readIfPossible(key, in: layers.backend) else { return atLeast }
    let inflated = layers.zlibProbe.contents(of: raw) ?? raw
    if try inflated.hasMarkOfLayer || isArchive(raw) || isEncrypted(key) { return .certain }

    // This is what damage leaves of a value.
    if origin == .changed, raw.allSatisfy({ $0 == 0 }) || DataFormat(detecting: raw) == .binary { return .certain }

    let decoded = try readIfPossible(key, in: storage.store) ?? raw
    if isArchive(decoded) { return .certain }
    if isInOurEncoding(decoded) { return .likely }
    let hasDamagedStart = raw.endsAsBinaryPlist && raw.mentionsArchiver
    return hasDamagedStart || decoded.claimsToBePlist ? .doubtful : atLeast
  }

  /// Whatever layers lie below the one that encrypts.
  private func isEncrypted(_ key: String) throws -> Bool {
    guard let (transform, base) = storage.store.confidentialLayer else { return false }
    return try readIfPossible(key, in: base).flatMap(transform.keyID) != nil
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
    guard data.claimsToBeArchive else { return false }
    if Checksum.hasTrailer(data) { return true }
    // An app's own plist can hold an archive, or merely that word.
    return (try? StoredArchive.check(data, limits: options.limits)) ?? true
  }

  private func isInOurEncoding(_ data: Data) -> Bool {
    // Our writer puts the root last, and others put it first. That spares building a tree of most other files.
    let hasRootLast = (try? ByteView.lending(data) { try BinaryPlist($0).hasRootLast }) == true
    return hasRootLast && (try? PlistValue(data: data, limits: options.limits).encoded(as: .binary)) == data
  }
}

extension Data {
  /// Whether this starts or ends as a property list does, sound or not.
  var claimsToBePlist: Bool {
    let format = DataFormat(detecting: self)
    return format == .binary || Checksum.hasTrailer(self)
      || format == .xml && prefix(1024).range(of: Data("plist".utf8)) != nil
  }

  /// The three numbers that end a trailer have eight bytes each, and never need the upper four.
  var endsAsBinaryPlist: Bool {
    ByteView.lending(self) { bytes in
      bytes.count > 32 && [24, 16, 8].allSatisfy { bytes.load(UInt32.self, at: bytes.count - $0) == 0 }
        && bytes.load(UInt32.self, at: bytes.count - 4) != 0
    }
  }

  /// Whether this looks like a keyed archive or has a store's checksum, sound or not.
  var claimsToBeArchive: Bool { Checksum.hasTrailer(self) || claimsToBePlist && mentionsArchiver }

  /// Whether this has the mark of `encrypted+` or `checked+`, which no other program's file has.
  package var hasMarkOfLayer: Bool { [.encrypted, .checked].contains(MissingLayer(formOf: self)) }

  var mentionsArchiver: Bool { range(of: Data("$archiver".utf8)) != nil }
}
