import ArchiveBackendKit

/// The preset dictionaries of one store. Each is the ``Skeleton`` of the first archive in its group of keys.
///
/// A dictionary is a reserved record that is named by its hash, and each stream that needs it is followed by that hash.
/// Release 1.1 used a whole value instead, named by its group and its Adler-32. Those are only read.
final class Dictionaries: Sendable {
  struct Entry {
    let contents: Data
    /// What follows the stream. Empty for a dictionary of release 1.1.
    let hash: Data
  }

  /// A larger value has enough to learn from in itself.
  static var largestValue: Int { 16 << 10 }
  private static var largestDictionary: Int { 4 << 10 }
  private static var groups: UInt32 { 64 }
  /// The start of a SHA-256.
  private static var hashSize: Int { 8 }
  private static var prefix: String { ReservedKey.prefix + "z:" }

  /// What was read from the store, by hash.
  private let known = Monitor<[Data: Data]>([:])
  /// The same for those of release 1.1, by name.
  private let knownEarlier = Monitor<[String: Data]>([:])

  /// The dictionary to compress with. Without one, this value gives it, if it is a binary archive.
  ///
  /// The store is asked for each write, since it may have been restored to a state that has another.
  func dictionary(for value: Data, forKey key: String, records: any StoreSnapshot, adding: inout [String: Data]) throws
    -> Entry?
  {
    let choice = Self.prefix + "g\(Self.group(of: key))"
    if let hash = try adding[choice] ?? Self.soundRecord(choice, in: records),
      let contents = try dictionary(withHash: hash, record: { try adding[$0] ?? Self.soundRecord($0, in: records) })
    {
      return Entry(contents: contents, hash: hash)
    }
    guard let contents = Skeleton.of(value).map({ Data($0.prefix(Self.largestDictionary)) }) else { return nil }
    let hash = Self.hash(of: contents)
    adding[choice] = hash
    adding[Self.name(ofHash: hash)] = contents
    return Entry(contents: contents, hash: hash)
  }

  /// The dictionary of a stream whose header has this Adler-32.
  func dictionary(of stored: Data, checksum: UInt32, forKey key: String, record: (String) throws -> Data?) throws
    -> Entry
  {
    let hash = Data(stored.suffix(Self.hashSize))
    if let contents = known.withLock({ $0[hash] }) { return Entry(contents: contents, hash: hash) }
    let earlierName = Self.prefix + "\(Self.group(of: key)):" + String(checksum, radix: 16)
    if let contents = try knownEarlier.withLock({ $0[earlierName] }) ?? record(earlierName),
      Codec.identifier(of: contents) == checksum
    {
      knownEarlier.withLock { $0[earlierName] = contents }
      return Entry(contents: contents, hash: Data())
    }
    if let contents = try dictionary(withHash: hash, record: record) { return Entry(contents: contents, hash: hash) }
    throw ArchiveError(
      .corrupt, "the compressed value is damaged, or needs a dictionary that is missing or damaged",
      remedy: "Restore the store from a backup.")
  }

  /// Whether a reserved key is that of a dictionary of release 1.1.
  static func isEarlier(_ record: String) -> Bool {
    record.hasPrefix(prefix) && record.utf8.count { $0 == UInt8(ascii: ":") } == 2
  }

  private func dictionary(withHash hash: Data, record: (String) throws -> Data?) throws -> Data? {
    if let contents = known.withLock({ $0[hash] }) { return contents }
    guard let contents = try record(Self.name(ofHash: hash)), Self.hash(of: contents) == hash else { return nil }
    known.withLock { known in
      if known.count >= 2 * Self.groups { known = [:] }
      known[hash] = contents
    }
    return contents
  }

  /// Nil if it is damaged, so that a write makes it again.
  private static func soundRecord(_ name: String, in records: any StoreSnapshot) throws -> Data? {
    do {
      return try records.read(name)?.data
    } catch let error as ArchiveError where error.kind == .corrupt {
      return nil
    }
  }

  /// Keys that begin with the same letters, as those of a collection do, mostly hold one type.
  private static func group(of key: String) -> UInt32 {
    let letters = key.utf8.prefix { (97...122).contains($0 | 32) }
    return letters.reduce(UInt32(0)) { $0 &* 31 &+ UInt32($1) } % groups
  }

  private static func hash(of contents: Data) -> Data { Data(SHA256.digest(of: contents).prefix(hashSize)) }

  private static func name(ofHash hash: Data) -> String { prefix + String(hexadecimalOf: hash) }
}
