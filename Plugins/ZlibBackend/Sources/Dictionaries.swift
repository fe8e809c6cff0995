import ArchiveBackendKit

/// The preset dictionaries of one store. Each is the ``Skeleton`` of the first archive in its group of keys.
///
/// A dictionary is a reserved record that is named by its hash, and each stream that needs it is followed by that hash.
/// Many values depend on it, so its group's record has a copy, after the hash.
///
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
    let choice = Self.choice(forKey: key)
    if let entry = try entry(inChoice: adding[choice] ?? Self.soundRecord(choice, read: { try records.read($0)?.data }))
    {
      return entry
    }
    guard let contents = Skeleton.of(value).map({ Data($0.prefix(Self.largestDictionary)) }) else { return nil }
    let hash = Self.hash(of: contents)
    adding[choice] = hash + contents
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
    if let contents = try Self.namedDictionary(hash, read: record) {
      remember(contents, as: hash)
      return Entry(contents: contents, hash: hash)
    }
    if let copy = try entry(inChoice: Self.soundRecord(Self.choice(forKey: key), read: record)), copy.hash == hash {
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
    // To a handle with the wrong layers, all of them look damaged.
    let names = try records.keys(in: KeyScan(prefix: prefix))
    guard try names.contains(where: { try soundRecord($0, read: read) != nil }) else { return [] }
    return try names.filter(KeyScan(prefix: prefix + "g").contains).compactMap { choice in
      let record = try soundRecord(choice, read: read) ?? Data()
      let storedHash = Data(record.prefix(hashSize))
      let copy = Data(record.dropFirst(hashSize))
      let named = try namedDictionary(storedHash, read: read)
      // Without either, the group's next write makes a new dictionary.
      guard hash(of: copy) == storedHash else { return .init(key: choice, data: named.map { storedHash + $0 }) }
      return named == nil ? .init(key: name(ofHash: storedHash), data: copy) : nil
    }
  }

  /// Nil if the group's record is absent or damaged, so that a write makes it again.
  private func entry(inChoice record: Data?) -> Entry? {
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

  /// Nil if it is absent or damaged.
  private static func namedDictionary(_ wanted: Data, read: (String) throws -> Data?) throws -> Data? {
    try soundRecord(name(ofHash: wanted), read: read).flatMap { hash(of: $0) == wanted ? $0 : nil }
  }

  /// Nil if a layer below has found it damaged, or without the form that the layer gives it.
  private static func soundRecord(_ name: String, read: (String) throws -> Data?) throws -> Data? {
    do {
      return try read(name)
    } catch let error as ArchiveError where error.kind == .corrupt || error.kind == .unprotected {
      return nil
    }
  }

  /// The record that says which dictionary to compress with.
  private static func choice(forKey key: String) -> String { prefix + "g\(group(of: key))" }

  /// Keys that begin with the same letters, as those of a collection do, mostly hold one type.
  private static func group(of key: String) -> UInt32 {
    let letters = key.utf8.prefix { (97...122).contains($0 | 32) }
    return letters.reduce(UInt32(0)) { $0 &* 31 &+ UInt32($1) } % groups
  }

  private static func hash(of contents: Data) -> Data { Data(SHA256.digest(of: contents).prefix(hashSize)) }

  private static func name(ofHash hash: Data) -> String { prefix + String(hexadecimalOf: hash) }
}
