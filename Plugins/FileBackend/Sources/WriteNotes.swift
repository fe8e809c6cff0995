import ArchiveBackendKit

/// Notes which files the store wrote, so that they can be told from an app's own.
///
/// The notes are a log in `.archivekit/written`. An entry is 16 bytes, little-endian: a 64-bit hash of the key, the
/// CRC-32C of the value, and 1 for a write or 2 for a removal. The log is never synced: without an entry, a file is
/// judged by its bytes, and in doubt is left alone.
final class WriteNotes: Sendable {
  private struct Entry {
    static var size: Int { 16 }

    let keyHash: UInt64
    /// Nil for a removal.
    let checksum: UInt32?
  }

  private struct Contents {
    /// The checksums of each key's last two values. An entry precedes its write, which can still fail.
    var checksums: [UInt64: [UInt32]] = [:]
    var status: FileStatus?
    /// How much of the log has been read, and the last bytes of that.
    var length = 0
    var tail = Data()
  }

  private let folder: Folder
  private let path: String
  private let known = Monitor(Contents())

  init(folder: Folder) {
    self.folder = folder
    path = folder.reservedPath + "/written"
  }

  /// The checksums that a key's file can have if the store wrote it.
  func checksums(ofKey key: String) throws -> [UInt32] {
    try known.withLock { contents in
      try catchUp(&contents)
      return contents.checksums[Self.hash(of: key)] ?? []
    }
  }

  /// Call it under the lock, before the values are written.
  func noteWrites(in changes: [StoreBatch.Change]) throws {
    let entries = changes.compactMap { change -> Entry? in
      guard let data = change.data, !change.isForeign, !ReservedKey.contains(change.key) else { return nil }
      return Entry(keyHash: Self.hash(of: change.key), checksum: CRC32C.checksum(of: data))
    }
    try append(entries)
  }

  /// Call it under the lock, after the values are removed.
  func noteRemovals(in changes: [StoreBatch.Change]) {
    let keys = changes.filter { $0.data == nil && !ReservedKey.contains($0.key) }.map(\.key)
    // The removal has succeeded, and must do so on a full disk. A stale note claims only the very bytes that it names.
    try? append(keys.map { Entry(keyHash: Self.hash(of: $0), checksum: nil) })
  }

  /// Forgets the checksums of values that are gone, from which a short one could be guessed. Call it under the lock.
  func compact() throws {
    guard try Files.exists(path) else { return }
    var entries: [Entry] = []
    for key in try folder.namedKeys() + folder.hashedKeys().values {
      let noted = try checksums(ofKey: key)
      guard let last = noted.last, let file = try folder.files(of: key).first else { continue }
      // The earlier of two is needed only if the later write has failed.
      let data = try noted.count > 1 ? Files.contents(of: file, limits: ArchiveLimits(maxSize: .max)) : nil
      let actual = data.map(CRC32C.checksum(of:))
      entries.append(Entry(keyHash: Self.hash(of: key), checksum: noted.first { $0 == actual } ?? last))
    }
    try replaceLog(with: entries)
  }

  private func append(_ entries: [Entry]) throws {
    guard !entries.isEmpty else { return }
    let log = try OpenFile.updating(path) ?? create()
    // A full disk can cut an entry short.
    let start = try log.status().size / Entry.size * Entry.size
    let bytes = Self.encode(entries)
    try log.write(bytes, at: start)
    // Looking only when the length passes a power of two keeps the cost of each write constant.
    let end = start + bytes.count
    if end >= 1 << 16, end.leadingZeroBitCount != start.leadingZeroBitCount { try dropOutdatedEntries(length: end) }
  }

  /// Every writer of the store has to get in.
  private func create() throws -> OpenFile {
    let log = try Files.create(path, like: path)
    try log.adoptAccess(of: folder.reservedPath)
    return log
  }

  private func dropOutdatedEntries(length: Int) throws {
    var contents = Contents()
    try catchUp(&contents)
    let entries = contents.checksums.flatMap { hash, checksums in checksums.map { Entry(keyHash: hash, checksum: $0) } }
    if entries.count * Entry.size <= length / 2 { try replaceLog(with: entries) }
  }

  private func replaceLog(with entries: [Entry]) throws {
    try Files.replace(path, via: folder.temporaryPath(Folder.uniqueName())) { try $0.append(Self.encode(entries)) }
  }

  private func catchUp(_ contents: inout Contents) throws {
    if let status = contents.status, try FileStatus(of: path) == status { return }
    guard let log = try OpenFile.reading(path) else {
      contents = Contents()
      return
    }
    let status = try log.status()
    // A new log can get the identity of one that it has replaced.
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

  /// Leaves out what a power cut has filled with other bytes.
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

  /// FNV-1a.
  private static func hash(of key: String) -> UInt64 {
    key.utf8.reduce(0xCBF2_9CE4_8422_2325) { ($0 ^ UInt64($1)) &* 0x100_0000_01B3 }
  }
}
