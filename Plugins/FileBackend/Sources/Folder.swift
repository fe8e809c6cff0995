import ArchiveBackendKit

/// Maps keys to the files that hold their values, and reads, moves and removes those files.
///
/// A key that is a usable file name is the name of its file. Any other key, or one whose name is taken, is "hashed":
/// its value is in `.archivekit/keys/<SHA-256>`, and the key itself in the key file `<SHA-256>.key` beside it.
/// ``RecordFiles`` maps reserved keys. This type takes no locks and knows nothing of the ``Journal``.
final class Folder: Sendable {
  let limits: ArchiveLimits
  let path: String
  /// The `.archivekit` directory, which holds everything but the values that are named after their keys.
  let reservedPath: String
  let records: RecordFiles
  private let hashedPath: String
  private let names: FileNames
  /// Whether the volume is case-insensitive. Nil until `isSpeltExactly` has found out.
  private let foldsCase = Monitor<Bool?>(nil)

  init(path: String, limits: ArchiveLimits) {
    self.path = path
    self.limits = limits
    names = FileNames(path: path)
    reservedPath = path + "/.archivekit"
    hashedPath = reservedPath + "/keys"
    records = RecordFiles(path: reservedPath + "/records")
  }

  /// The directories that hold users' values, or reserved records.
  func directories(reserved: Bool) -> [String] { reserved ? [records.path] : [path, hashedPath] }

  static func uniqueName() -> String { String(UInt128.random(in: 0 ... .max), radix: 36) }

  func temporaryPath(_ name: String) -> String { reservedPath + "/tmp" + (name.isEmpty ? "" : "/" + name) }

  /// Throws `configuration` if the directory holds an LMDB store, whose files would otherwise be listed as values.
  func checkIsNotLMDB() throws {
    guard try FileStatus(of: reservedPath) == nil, try FileStatus(of: path + "/data.mdb")?.isRegular == true,
      let header = try OpenFile.reading(path + "/data.mdb")?.read(32),
      // The offset of LMDB's magic number depends on its version and on the machine's word size.
      stride(from: 8, through: 28, by: 4).contains(where: {
        header.dropFirst($0).starts(with: [0xDE, 0xC0, 0xEF, 0xBE])
      })
    else { return }
    throw ArchiveError(.configuration, "\(path) is an LMDB store", remedy: "Start its URL with lmdb:.")
  }

  /// Reads the value of `key` from `file`, which may be a staged or a kept copy. Returns nil if there is no such file.
  func value(in file: String, forKey key: String) throws -> Data? {
    guard ReservedKey.contains(key) else { return try Files.contents(of: file, followingLinks: false, limits: limits) }
    return try records.value(in: file, forKey: key)
  }

  /// Writes a value to a temporary file, which is not synced yet.
  func stage(_ data: Data, forKey key: String, at staged: String, replacing target: String) throws -> OpenFile {
    let file = try Files.create(staged, like: target)
    try Files.removing(staged) {
      if ReservedKey.contains(key) { try file.append(records.header(for: key)) }
      try file.append(data)
    }
    return file
  }

  func read(_ key: String) throws -> Data? {
    if ReservedKey.contains(key) { return try value(in: records.file(of: key), forKey: key) }
    for name in try names.candidates(for: key) {
      if let data = try Files.contents(of: path + "/" + name, followingLinks: false, limits: limits),
        try isSpeltExactly(name)
      {
        return data
      }
    }
    return try Files.contents(of: hashedFile(of: key), followingLinks: false, limits: limits)
  }

  /// The existing files that hold a value for `key`, in the order in which a read tries them.
  ///
  /// There is more than one only if another program has added a file.
  func files(of key: String) throws -> [String] {
    if ReservedKey.contains(key) { return try [records.file(of: key)].filter(isFile) }
    return try names.candidates(for: key).filter { try isFile(path + "/" + $0) && isSpeltExactly($0) }.map {
      path + "/" + $0
    }
      + [hashedFile(of: key)].filter(isFile)
  }

  /// The keys whose files are in the top directory, spelt as their file names are.
  func namedKeys() throws -> [String] { try names.list().filter { !ReservedKey.contains($0) } }

  /// Maps the file name of each hashed key's value to that key.
  func hashedKeys() throws -> [String: String] {
    var keys: [String: String] = [:]
    for name in try hashedNames() { keys[name] = try recordedKey(of: name) }
    return keys
  }

  /// The names of what other programs put in the directory and no key can reach, such as subfolders and links.
  func unlistedItems() throws -> [String] {
    var skipped: [String] = []
    let listed = try names.list { skipped.append($0) }
    return skipped + listed.filter { ReservedKey.contains($0) || FileNames.key(of: $0) == nil }
  }

  /// An error for each name that several files have in different Unicode spellings.
  func filesWithOneName() throws -> [ArchiveError] {
    try Dictionary(grouping: names.list(), by: \.self).filter { $0.value.count > 1 }.keys.sorted().map {
      ArchiveError(
        .conflict, "several files have this name in different Unicode spellings, and only one is read",
        remedy: "Rename the others.", key: FileNames.key(of: $0))
    }
  }

  /// An error for each hashed value whose key file is missing or damaged.
  func valuesWithoutKeys() throws -> [ArchiveError] {
    try hashedNames().filter { try recordedKey(of: $0) == nil && isFile(hashedPath + "/" + $0) }.map {
      ArchiveError(
        .corrupt, "\(hashedPath)/\($0).key is missing or damaged, so a value's key is unknown",
        remedy: "Save that key again, or move the value's file out of the store.")
    }
  }

  /// Moves a staged value to `target`, and returns the path that it ended up at. Call it under the writers' lock.
  @discardableResult
  func move(_ staged: String, to target: String, forKey key: String) throws -> String {
    do {
      try Files.move(staged, to: target)
      return target
    } catch let error as ArchiveError where error.isErrno(ENAMETOOLONG, EILSEQ, EINVAL) && !ReservedKey.contains(key) {
      // The volume refuses this file name, so fall back to the hashed one.
      try record(key)
      try Files.move(staged, to: hashedFile(of: key))
      return hashedFile(of: key)
    }
  }

  /// The path to which the next value of `key` should be written. Call it under the writers' lock.
  ///
  /// For a hashed key, this also writes the key file.
  func destination(for key: String) throws -> String {
    if ReservedKey.contains(key) { return records.file(of: key) }
    var isNameFree = false
    for (position, name) in try names.candidates(for: key).enumerated() {
      let status = try FileStatus(of: path + "/" + name, followingLinks: false)
      if let status, status.isRegular, try isSpeltExactly(name) { return path + "/" + name }
      if position == 0 { isNameFree = status == nil && FileNames.isUsable(key) && SystemFile(name: key) == nil }
    }
    let hashed = hashedFile(of: key)
    if isNameFree, try FileStatus(of: hashed) == nil { return path + "/" + key }
    try record(key)
    return hashed
  }

  /// Removes all files of `key`, and returns the directories that changed.
  ///
  /// The file that reads prefer is removed last, so that a reader never sees an older value in one of the others.
  func remove(_ key: String) throws -> [String] {
    try files(of: key).reversed().map { file in
      try Files.removeIfPresent(file)
      return Files.parent(of: file)
    }
  }

  func syncValueDirectories() throws {
    try Files.syncDirectory(path)
    for directory in [hashedPath, records.path] where try Files.exists(directory) { try Files.syncDirectory(directory) }
  }

  /// Removes the key files of hashed keys whose values have been removed. Call it under the writers' lock.
  func forget(removedKeys keys: [String]) throws {
    guard !keys.isEmpty, try Files.exists(hashedPath) else { return }
    try removeKeyFiles(keys.map { hashedFile(of: $0) + ".key" }.filter(Files.exists))
  }

  /// Removes the temporary files of killed writers, and key files whose values are gone.
  ///
  /// Call it under the writers' lock, and only when the journal has no pending batch, whose staged files it would
  /// remove.
  func removeLeftovers() throws {
    for name in try Files.names(in: temporaryPath("")) { try Files.removeIfPresent(temporaryPath(name)) }
    let names = Set(try Files.names(in: hashedPath))
    let orphans = names.filter { $0.hasSuffix(".key") && !names.contains(String($0.dropLast(4))) }
    try removeKeyFiles(orphans.map { hashedPath + "/" + $0 })
  }

  private func removeKeyFiles(_ paths: [String]) throws {
    // Sync the removal of the values first. Otherwise a power cut could bring a value back without its key file.
    if !paths.isEmpty { try Files.syncDirectory(hashedPath) }
    for path in paths { try Files.removeIfPresent(path) }
  }

  private func hashedFile(of key: String) -> String { hashedPath + "/" + SHA256.hexDigest(of: key.utf8) }

  private func isFile(_ path: String) throws -> Bool {
    try FileStatus(of: path, followingLinks: false)?.isRegular == true
  }

  private func hashedNames() throws -> [String] { try Files.names(in: hashedPath).filter { $0.utf8.count == 64 } }

  /// Durably writes the key file of a hashed key, unless a sound one exists.
  private func record(_ key: String) throws {
    let name = SHA256.hexDigest(of: key.utf8)
    guard try recordedKey(of: name) == nil else { return }
    try Files.makeDirectory(hashedPath, insideStore: true)
    try Files.replace(hashedPath + "/" + name + ".key", via: temporaryPath(Self.uniqueName())) {
      try $0.append(Data(key.utf8))
    }
    try Files.syncDirectory(hashedPath)
  }

  /// The key in the key file for the hash `name`, or nil if that file is missing or damaged.
  func recordedKey(of name: String) throws -> String? {
    guard let bytes = try OpenFile.reading(hashedPath + "/" + name + ".key")?.read(2048),
      SHA256.hexDigest(of: bytes) == name
    else { return nil }
    return String(decoding: bytes, as: UTF8.self)
  }

  /// Whether the existing file that `name` opens has that very name. On a case-insensitive volume it may differ in
  /// case.
  private func isSpeltExactly(_ name: String) throws -> Bool {
    let known = foldsCase.withLock { $0 }
    if known == false { return true }
    let upper = name.uppercased()
    let lower = name.lowercased()
    if upper == lower { return true }
    if known == nil, name.isASCII {
      let own = try FileStatus.Identity.of(path + "/" + name)
      let twin = try FileStatus.Identity.of(path + "/" + (name == upper ? lower : upper))
      // Trust the comparison only if no writer has replaced or removed the file between the two look-ups.
      if own != nil, try FileStatus.Identity.of(path + "/" + name) == own { foldsCase.withLock { $0 = twin == own } }
      if foldsCase.withLock({ $0 }) == false { return true }
    } else if known == nil, try FileStatus(of: reservedPath) != nil {
      let folds = try FileStatus(of: path + "/.ARCHIVEKIT") != nil
      foldsCase.withLock { $0 = folds }
      if !folds { return true }
    }
    #if canImport(Darwin)
      return try URL(filePath: path + "/" + name).resourceValues(forKeys: [.nameKey]).name == name
    #else
      return try Files.names(in: path).contains(name)
    #endif
  }
}
