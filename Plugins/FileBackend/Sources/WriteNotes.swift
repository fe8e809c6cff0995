import ArchiveBackendKit

/// Records the checksums of the values that the store wrote, so that its files can be told from an app's own.
///
/// `FileStore.origin(ofKey:)` uses these checksums. They are kept in a log in `.archivekit/written`. An entry is 16
/// bytes, little-endian: a 64-bit hash of the key, the CRC-32C of the value, and 1 for a write or 2 for a removal. The
/// log is never synced, because losing an entry is safe: the file is then judged by its contents, and in doubt is left
/// alone.
final class WriteNotes: Sendable {
  private struct Entry {
    static var size: Int { 16 }

    let keyHash: UInt64
    /// The CRC-32C of the value that was written, or nil for a removal.
    let checksum: UInt32?
  }

  private struct Contents {
    /// Maps each key's hash to the checksums of the key's last two values. Two are kept because an entry is logged
    /// before its write, which can still fail and leave the earlier value.
    var checksums: [UInt64: [UInt32]] = [:]
    var status: FileStatus?
    /// How many bytes of the log have been read.
    var length = 0
    /// The last 256 of those bytes, by which `catchUp` recognises that the log has been replaced.
    var tail = Data()
  }

  private let folder: Folder
  private let path: String
  private let cache = Monitor(Contents())

  init(folder: Folder) {
    self.folder = folder
    path = folder.reservedPath + "/written"
  }

  /// The checksums that a key's file can have if the store wrote it.
  func checksums(ofKey key: String) throws -> [UInt32] {
    try cache.withLock { contents in
      try catchUp(&contents)
      return contents.checksums[Self.hash(of: key)] ?? []
    }
  }

  /// Logs the users' values that `changes` will write. Call it under the writers' lock, before they are written.
  func noteWrites(in changes: [StoreBatch.Change]) throws {
    let entries = changes.compactMap { change -> Entry? in
      guard let data = change.data, !change.isForeign, !ReservedKey.contains(change.key) else { return nil }
      return Entry(keyHash: Self.hash(of: change.key), checksum: CRC32C.checksum(of: data))
    }
    try append(entries)
  }

  /// Logs the users' values that `changes` removed. Call it under the writers' lock, after they are removed.
  func noteRemovals(in changes: [StoreBatch.Change]) {
    let keys = changes.filter { $0.data == nil && !ReservedKey.contains($0.key) }.map(\.key)
    // Ignore errors, since removing values must succeed on a full disk. An outdated entry does no harm: it matches only
    // a file with the same checksum as the removed value.
    try? append(keys.map { Entry(keyHash: Self.hash(of: $0), checksum: nil) })
  }

  /// Rewrites the log with one entry for each value that still exists. Call it under the writers' lock.
  ///
  /// This drops the checksums of old values, from which a short value could be guessed.
  func compact() throws {
    guard try Files.exists(path) else { return }
    var entries: [Entry] = []
    for key in try folder.namedKeys() + folder.hashedKeys().values {
      let noted = try checksums(ofKey: key)
      guard let last = noted.last, let file = try folder.files(of: key).first else { continue }
      // Of two checksums, keep the one that matches the file. That is the earlier one only if the later write failed.
      let data = try noted.count > 1 ? Files.contents(of: file, limits: ArchiveLimits(maxSize: .max)) : nil
      let actual = data.map(CRC32C.checksum(of:))
      entries.append(Entry(keyHash: Self.hash(of: key), checksum: noted.first { $0 == actual } ?? last))
    }
    try replaceLog(with: entries)
  }

  private func append(_ entries: [Entry]) throws {
    guard !entries.isEmpty else { return }
    let log = try OpenFile.updating(path) ?? create()
    // Round down to a whole entry, to overwrite one that a full disk has cut short.
    let start = try log.status().size / Entry.size * Entry.size
    let bytes = Self.encode(entries)
    try log.write(bytes, at: start)
    // From 64 KiB on, look for outdated entries each time the length passes a power of two. That keeps the amortised
    // cost of a write constant.
    let end = start + bytes.count
    if end >= 1 << 16, end.leadingZeroBitCount != start.leadingZeroBitCount { try dropOutdatedEntries(length: end) }
  }

  /// Creates the log with the owner and permissions of `.archivekit`, so that every writer of the store can append.
  private func create() throws -> OpenFile {
    let log = try Files.create(path, like: path)
    try log.adoptAccess(of: folder.reservedPath)
    return log
  }

  /// Rewrites the log, which has `length` bytes, if that makes it at most half as long.
  private func dropOutdatedEntries(length: Int) throws {
    var contents = Contents()
    try catchUp(&contents)
    let entries = contents.checksums.flatMap { hash, checksums in checksums.map { Entry(keyHash: hash, checksum: $0) } }
    if entries.count * Entry.size <= length / 2 { try replaceLog(with: entries) }
  }

  private func replaceLog(with entries: [Entry]) throws {
    try Files.replace(path, via: folder.temporaryPath(Folder.uniqueName())) { try $0.append(Self.encode(entries)) }
  }

  /// Reads the log's new entries into `contents`, or all of them if the log has been replaced.
  private func catchUp(_ contents: inout Contents) throws {
    if let status = contents.status, try FileStatus(of: path) == status { return }
    guard let log = try OpenFile.reading(path) else {
      contents = Contents()
      return
    }
    let status = try log.status()
    // A new log can reuse the inode of the one that it replaced, so also compare the last bytes that were read.
    let tail = try log.read(contents.tail.count, at: contents.length - contents.tail.count)
    if status.identity != contents.status?.identity || tail != contents.tail { contents = Contents() }
    let unread = max(0, status.size - contents.length) / Entry.size * Entry.size
    let bytes = try log.read(unread, at: contents.length)
    for entry in Self.decode(bytes) {
      let previous = contents.checksums[entry.keyHash]?.suffix(1) ?? []
      contents.checksums[entry.keyHash] = entry.checksum.map { Array(previous) + [$0] }
    }
    contents.status = status
    contents.length += bytes.count
    contents.tail = Data((contents.tail + bytes).suffix(256))
  }

  private static func encode(_ entries: [Entry]) -> Data {
    let words = entries.flatMap { entry in [entry.keyHash, entry.checksum.map { 1 << 32 | UInt64($0) } ?? 2 << 32] }
    return words.map(\.littleEndian).withUnsafeBytes { Data($0) }
  }

  /// Decodes entries, and skips those of an unknown kind, which a power cut can leave in an unsynced file.
  private static func decode(_ data: Data) -> [Entry] {
    func word(at start: Int) -> UInt64 {
      UInt64(littleEndian: data.withUnsafeBytes { $0.loadUnaligned(fromByteOffset: start, as: UInt64.self) })
    }
    return stride(from: 0, through: data.count - Entry.size, by: Entry.size).compactMap { start in
      let rest = word(at: start + 8)
      switch rest >> 32 {
      case 1: return Entry(keyHash: word(at: start), checksum: UInt32(truncatingIfNeeded: rest))
      case 2: return Entry(keyHash: word(at: start), checksum: nil)
      default: return nil
      }
    }
  }

  /// The 64-bit FNV-1a hash of a key.
  private static func hash(of key: String) -> UInt64 {
    key.utf8.reduce(0xCBF2_9CE4_8422_2325) { ($0 ^ UInt64($1)) &* 0x100_0000_01B3 }
  }
}
