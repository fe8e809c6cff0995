import ArchiveBackendKit

/// Finds, creates and caches the preset dictionaries with which ``ZlibTransform`` compresses small values.
///
/// Keys fall into 64 groups by their leading letters. A group's dictionary is the ``Skeleton`` of the first binary
/// archive saved in it.
///
/// Each dictionary is stored as the reserved record `z:HASH`, and each stream that needs it is followed by that hash.
/// The group's record, `z:gGROUP`, holds the hash and then a second copy of the dictionary, since many values depend on
/// it.
///
/// Release 1.1 used a whole value as the dictionary, in a record named by its group and its Adler-32. Those are read
/// but never written.
final class Dictionaries: Sendable {
  struct Entry {
    let contents: Data
    /// The hash that is stored after each stream that uses this dictionary. Empty for a dictionary of release 1.1.
    let hash: Data
  }

  /// The size of the largest value that gets a dictionary. A larger one has enough repetition to compress well by
  /// itself.
  static var largestValue: Int { 16 << 10 }
  private static var largestDictionary: Int { 4 << 10 }
  private static var groups: UInt32 { 64 }
  /// The number of leading bytes of its SHA-256 that name a dictionary.
  private static var hashSize: Int { 8 }
  private static var prefix: String { ReservedKey.prefix + "z:" }

  /// Maps the hash of each dictionary that has been read from the store to its bytes.
  private let known = Monitor<[Data: Data]>([:])
  /// Maps the reserved key of each dictionary of release 1.1 that has been read from the store to its bytes.
  private let knownEarlier = Monitor<[String: Data]>([:])

  /// The dictionary to compress `value` with. If the key's group has none, this makes one from `value` and puts its two
  /// reserved records into `adding`, or returns nil if `value` is not a binary archive.
  ///
  /// It reads the group's record for each write, since the store may have been restored to a state with another
  /// dictionary.
  func dictionary(for value: Data, forKey key: String, records: any StoreSnapshot, adding: inout [String: Data]) throws
    -> Entry?
  {
    let groupRecord = Self.groupRecord(forKey: key)
    let stored = try adding[groupRecord] ?? Self.soundRecord(groupRecord, read: { try records.read($0)?.data })
    if let entry = entry(inGroupRecord: stored) { return entry }
    guard let contents = Skeleton.of(value).map({ Data($0.prefix(Self.largestDictionary)) }) else { return nil }
    let hash = Self.hash(of: contents)
    adding[groupRecord] = hash + contents
    adding[Self.name(ofHash: hash)] = contents
    return Entry(contents: contents, hash: hash)
  }

  /// The dictionary needed to decompress `stored`, whose zlib header has the Adler-32 `checksum`.
  ///
  /// Throws `corrupt` if no intact copy is found.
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
    if let contents = try Self.namedDictionary(hash, read: record) {
      remember(contents, as: hash)
      return Entry(contents: contents, hash: hash)
    }
    if let copy = try entry(inGroupRecord: Self.soundRecord(Self.groupRecord(forKey: key), read: record)),
      copy.hash == hash
    {
      return copy
    }
    throw ArchiveError(
      .corrupt, "the compressed value is damaged, or needs a dictionary that is missing or damaged",
      remedy: "Restore the store from a backup.")
  }

  /// Whether a reserved key is that of a dictionary of release 1.1.
  static func isEarlier(_ record: String) -> Bool {
    record.hasPrefix(prefix) && record.utf8.count { $0 == UInt8(ascii: ":") } == 2
  }

  static func repairs(to records: any StoreSnapshot) throws -> [StoreBatch.Change] {
    func read(_ name: String) throws -> Data? { try records.read(name)?.data }
    // If no dictionary's record is readable, the store was probably opened with the wrong layers, so repair nothing.
    let names = try records.keys(in: KeyScan(prefix: prefix))
    guard try names.contains(where: { try soundRecord($0, read: read) != nil }) else { return [] }
    return try names.filter(KeyScan(prefix: prefix + "g").contains).compactMap { groupRecord in
      let record = try soundRecord(groupRecord, read: read) ?? Data()
      let storedHash = Data(record.prefix(hashSize))
      let copy = Data(record.dropFirst(hashSize))
      let named = try namedDictionary(storedHash, read: read)
      // Restore a damaged group record from `z:HASH`. If that is lost too, remove the group record, so that the group's
      // next write makes a new dictionary.
      guard hash(of: copy) == storedHash else { return .init(key: groupRecord, data: named.map { storedHash + $0 }) }
      return named == nil ? .init(key: name(ofHash: storedHash), data: copy) : nil
    }
  }

  /// The dictionary in a group's record, or nil if the record is absent or damaged, in which case a write replaces it.
  private func entry(inGroupRecord record: Data?) -> Entry? {
    guard let record else { return nil }
    let hash = Data(record.prefix(Self.hashSize))
    let copy = record.dropFirst(Self.hashSize)
    if let contents = known.withLock({ $0[hash] }), contents == copy { return Entry(contents: contents, hash: hash) }
    guard Self.hash(of: copy) == hash else { return nil }
    remember(Data(copy), as: hash)
    return Entry(contents: Data(copy), hash: hash)
  }

  private func remember(_ contents: Data, as hash: Data) {
    known.withLock { known in
      if known.count >= 2 * Self.groups { known = [:] }
      known[hash] = contents
    }
  }

  /// The dictionary in the record that is named by the hash `wanted`, or nil if that record is absent or damaged.
  private static func namedDictionary(_ wanted: Data, read: (String) throws -> Data?) throws -> Data? {
    try soundRecord(name(ofHash: wanted), read: read).flatMap { hash(of: $0) == wanted ? $0 : nil }
  }

  /// Reads a reserved record, and treats it as absent if a layer below finds it damaged or stored without that layer's
  /// protection.
  private static func soundRecord(_ name: String, read: (String) throws -> Data?) throws -> Data? {
    do {
      return try read(name)
    } catch let error as ArchiveError where error.kind == .corrupt || error.kind == .unprotected {
      return nil
    }
  }

  /// The key of the reserved record that holds the current dictionary for the group of `key`.
  private static func groupRecord(forKey key: String) -> String { prefix + "g\(group(of: key))" }

  /// The group of a key, from a hash of its leading ASCII letters. Keys that start with the same letters, as those of
  /// one collection do, mostly hold values of one type.
  private static func group(of key: String) -> UInt32 {
    let letters = key.utf8.prefix { (97...122).contains($0 | 32) }
    return letters.reduce(UInt32(0)) { $0 &* 31 &+ UInt32($1) } % groups
  }

  private static func hash(of contents: Data) -> Data { Data(SHA256.digest(of: contents).prefix(hashSize)) }

  private static func name(ofHash hash: Data) -> String { prefix + String(hexadecimalOf: hash) }
}
