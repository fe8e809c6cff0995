import ArchiveBackendKit

/// Which file holds which key.
///
/// A key that is a usable name is the file's name. Any other, or one whose name is taken, is stored as
/// `.archivekit/keys/<SHA-256>`, with the key beside it in `<SHA-256>.key`.
final class Folder: Sendable {
  let limits: ArchiveLimits
  let path: String
  let reservedPath: String
  let records: RecordFiles
  private let hashedPath: String
  private let names: FileNames
  /// Nil until a file has shown whether the volume merges names that differ in case.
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

  /// A file store would list an LMDB store's files as values.
  func checkIsNotLMDB() throws {
    guard try FileStatus(of: reservedPath) == nil, try FileStatus(of: path + "/data.mdb")?.isRegular == true,
      let header = try OpenFile.reading(path + "/data.mdb")?.read(32),
      // The magic number's place depends on the version and on the size of a word.
      stride(from: 8, through: 28, by: 4).contains(where: {
        header.dropFirst($0).starts(with: [0xDE, 0xC0, 0xEF, 0xBE])
      })
    else { return }
    throw ArchiveError(.configuration, "\(path) is an LMDB store", remedy: "Start its URL with lmdb:.")
  }

  /// The value in a file that holds a key.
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

  /// The files that hold a key, the one that is read first. Only another program can make it more than one.
  func files(of key: String) throws -> [String] {
    if ReservedKey.contains(key) { return try [records.file(of: key)].filter(isFile) }
    return try names.candidates(for: key).filter { try isFile(path + "/" + $0) && isSpeltExactly($0) }.map {
      path + "/" + $0
    }
      + [hashedFile(of: key)].filter(isFile)
  }

  /// The keys whose files are in the folder itself, in any spelling.
  func namedKeys() throws -> [String] { try names.list().filter { !ReservedKey.contains($0) } }

  /// The other keys, by the names of their files.
  func hashedKeys() throws -> [String: String] {
    var keys: [String: String] = [:]
    for name in try hashedNames() { keys[name] = try recordedKey(of: name) }
    return keys
  }

  /// What another program put here, and no key leads to.
  func unlistedItems() throws -> [String] {
    var skipped: [String] = []
    let listed = try names.list { skipped.append($0) }
    return skipped + listed.filter { ReservedKey.contains($0) || FileNames.key(of: $0) == nil }
  }

  func filesWithOneName() throws -> [ArchiveError] {
    try Dictionary(grouping: names.list(), by: \.self).filter { $0.value.count > 1 }.keys.sorted().map {
      ArchiveError(
        .conflict, "several files have this name in different Unicode spellings, and only one is read",
        remedy: "Rename the others.", key: FileNames.key(of: $0))
    }
  }

  func valuesWithoutKeys() throws -> [ArchiveError] {
    try hashedNames().filter { try recordedKey(of: $0) == nil && isFile(hashedPath + "/" + $0) }.map {
      ArchiveError(
        .corrupt, "\(hashedPath)/\($0).key is missing or damaged, so a value's key is unknown",
        remedy: "Save that key again, or move the value's file out of the store.")
    }
  }

  /// Moves a staged value to its destination, and returns where it went. Call it under the lock.
  @discardableResult
  func move(_ staged: String, to target: String, forKey key: String) throws -> String {
    do {
      try Files.move(staged, to: target)
      return target
    } catch let error as ArchiveError where error.isErrno(ENAMETOOLONG, EILSEQ, EINVAL) && !ReservedKey.contains(key) {
      // This volume refuses the name.
      try record(key)
      try Files.move(staged, to: hashedFile(of: key))
      return hashedFile(of: key)
    }
  }

  /// Where a key's next value goes. Call it under the lock.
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

  /// Returns the directories that changed. The file that is read goes last, so that no older value shows.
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

  /// Removes the files that say which key a removed value had. Call it under the lock.
  func forget(removedKeys keys: [String]) throws {
    guard !keys.isEmpty, try Files.exists(hashedPath) else { return }
    try removeKeyFiles(keys.map { hashedFile(of: $0) + ".key" }.filter(Files.exists))
  }

  /// Removes what killed writers left, and the records of removed keys. Call it under the lock, with no batch pending.
  func removeLeftovers() throws {
    for name in try Files.names(in: temporaryPath("")) { try Files.removeIfPresent(temporaryPath(name)) }
    let names = Set(try Files.names(in: hashedPath))
    let orphans = names.filter { $0.hasSuffix(".key") && !names.contains(String($0.dropLast(4))) }
    try removeKeyFiles(orphans.map { hashedPath + "/" + $0 })
  }

  private func removeKeyFiles(_ paths: [String]) throws {
    // A value whose removal is not on disk yet could come back without its key.
    if !paths.isEmpty { try Files.syncDirectory(hashedPath) }
    for path in paths { try Files.removeIfPresent(path) }
  }

  private func hashedFile(of key: String) -> String { hashedPath + "/" + SHA256.hexDigest(of: key.utf8) }

  private func isFile(_ path: String) throws -> Bool {
    try FileStatus(of: path, followingLinks: false)?.isRegular == true
  }

  private func hashedNames() throws -> [String] { try Files.names(in: hashedPath).filter { $0.utf8.count == 64 } }

  private func record(_ key: String) throws {
    let name = SHA256.hexDigest(of: key.utf8)
    guard try recordedKey(of: name) == nil else { return }
    try Files.makeDirectory(hashedPath, insideStore: true)
    try Files.replace(hashedPath + "/" + name + ".key", via: temporaryPath(Self.uniqueName())) {
      try $0.append(Data(key.utf8))
    }
    try Files.syncDirectory(hashedPath)
  }

  /// Nil if the record is missing or damaged.
  func recordedKey(of name: String) throws -> String? {
    guard let bytes = try OpenFile.reading(hashedPath + "/" + name + ".key")?.read(2048),
      SHA256.hexDigest(of: bytes) == name
    else { return nil }
    return String(decoding: bytes, as: UTF8.self)
  }

  /// Whether the existing file that `name` leads to has that name, and not the same in another case.
  private func isSpeltExactly(_ name: String) throws -> Bool {
    let known = foldsCase.withLock { $0 }
    if known == false { return true }
    let upper = name.uppercased()
    let lower = name.lowercased()
    if upper == lower { return true }
    if known == nil, name.isASCII {
      let own = try FileStatus.Identity.of(path + "/" + name)
      let twin = try FileStatus.Identity.of(path + "/" + (name == upper ? lower : upper))
      // Another writer may replace or remove the file in between, which proves nothing.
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
