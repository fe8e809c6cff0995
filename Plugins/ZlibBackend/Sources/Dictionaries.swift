import ArchiveBackendKit

/// The preset dictionaries of one store. Each is the first small value of its group of keys, kept for good as a reserved
/// record. Its name has its checksum, which a stream states too, so writers that race only leave a second one.
final class Dictionaries: Sendable {
  /// A larger value has enough to learn from in itself.
  static var largestValue: Int { 16 << 10 }
  private static var largestDictionary: Int { 4 << 10 }
  private static var groups: UInt32 { 64 }

  /// Only what was read from the store, by name.
  private let known = Monitor<[String: Data]>([:])

  /// The dictionary to compress with. Without one, this value becomes it.
  func dictionary(for value: Data, forKey key: String, records: any StoreSnapshot, adding: inout [String: Data]) throws
    -> Data
  {
    let prefix = Self.prefix(for: key)
    if let added = adding.first(where: { $0.key.hasPrefix(prefix) }) { return added.value }
    // What was known may be gone, if the store was restored meanwhile.
    if let (name, dictionary) = known.withLock({ $0.first { $0.key.utf8.starts(with: prefix.utf8) } }),
      try records.contains(name)
    {
      return dictionary
    }
    if let name = try records.keys(in: KeyScan(prefix: prefix, limit: 1)).first, let stored = try records.read(name) {
      return try remember(stored.data, as: name, in: prefix)
    }
    let dictionary = Data(value.prefix(Self.largestDictionary))
    adding[prefix + String(Codec.identifier(of: dictionary), radix: 16)] = dictionary
    return dictionary
  }

  func dictionary(_ identifier: UInt32, forKey key: String, record: (String) throws -> Data?) throws -> Data {
    let prefix = Self.prefix(for: key)
    let name = prefix + String(identifier, radix: 16)
    if let dictionary = known.withLock({ $0[name] }) { return dictionary }
    guard let stored = try record(name) else {
      throw ArchiveError(.corrupt, "the compressed value needs a dictionary that the store does not have")
    }
    return try remember(stored, as: name, in: prefix)
  }

  private func remember(_ dictionary: Data, as name: String, in prefix: String) throws -> Data {
    guard name == prefix + String(Codec.identifier(of: dictionary), radix: 16) else {
      throw ArchiveError(.corrupt, "a compression dictionary is damaged", remedy: "Restore the store from a backup.")
    }
    known.withLock { known in
      if known.count >= 2 * Self.groups { known = [:] }
      known[name] = dictionary
    }
    return dictionary
  }

  /// Keys that begin with the same letters, as those of a collection do, mostly hold one type.
  private static func prefix(for key: String) -> String {
    let letters = key.utf8.prefix { (97...122).contains($0 | 32) }
    return ReservedKey.prefix + "z:\(letters.reduce(UInt32(0)) { $0 &* 31 &+ UInt32($1) } % groups):"
  }
}
