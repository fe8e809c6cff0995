import ArchiveBackendKit

/// The preset dictionaries of one store. Each is the first small value of its group of keys, kept for good as a reserved
/// record. Its name is only its group, since no layer hides a name.
///
/// Release 1.1 added the dictionary's checksum to the name. Those records are still read, and still used for writing.
final class Dictionaries: Sendable {
  private struct Identity: Hashable {
    let group: UInt32
    /// What a stream names its dictionary by.
    let checksum: UInt32
  }

  /// A larger value has enough to learn from in itself.
  static var largestValue: Int { 16 << 10 }
  private static var largestDictionary: Int { 4 << 10 }
  private static var groups: UInt32 { 64 }

  /// Only what was read from the store.
  private let known = Monitor<[Identity: Data]>([:])

  /// The dictionary to compress with. Without one, this value becomes it.
  ///
  /// It is read for each write, since the store may have been restored to a state that has another.
  func dictionary(for value: Data, forKey key: String, records: any StoreSnapshot, adding: inout [String: Data]) throws
    -> Data
  {
    let name = Self.name(of: Self.group(of: key))
    if let dictionary = try adding[name] ?? records.read(name)?.data { return dictionary }
    if let earlierName = try records.keys(in: KeyScan(prefix: name + ":", limit: 1)).first,
      let dictionary = try records.read(earlierName)?.data,
      earlierName == Self.earlierName(of: Self.group(of: key), checksum: Codec.identifier(of: dictionary))
    {
      return dictionary
    }
    let dictionary = Data(value.prefix(Self.largestDictionary))
    adding[name] = dictionary
    return dictionary
  }

  /// The dictionary that a stream names by its checksum.
  func dictionary(_ checksum: UInt32, forKey key: String, record: (String) throws -> Data?) throws -> Data {
    let identity = Identity(group: Self.group(of: key), checksum: checksum)
    if let dictionary = known.withLock({ $0[identity] }) { return dictionary }
    let stored =
      try record(Self.earlierName(of: identity.group, checksum: checksum)) ?? record(Self.name(of: identity.group))
    guard let stored, Codec.identifier(of: stored) == checksum else {
      throw ArchiveError(
        .corrupt, "the compressed value needs a dictionary that is missing or damaged",
        remedy: "Restore the store from a backup.")
    }
    known.withLock { known in
      if known.count >= 2 * Self.groups { known = [:] }
      known[identity] = stored
    }
    return stored
  }

  /// Keys that begin with the same letters, as those of a collection do, mostly hold one type.
  private static func group(of key: String) -> UInt32 {
    let letters = key.utf8.prefix { (97...122).contains($0 | 32) }
    return letters.reduce(UInt32(0)) { $0 &* 31 &+ UInt32($1) } % groups
  }

  private static func name(of group: UInt32) -> String { ReservedKey.prefix + "z:\(group)" }

  private static func earlierName(of group: UInt32, checksum: UInt32) -> String {
    name(of: group) + ":" + String(checksum, radix: 16)
  }
}
