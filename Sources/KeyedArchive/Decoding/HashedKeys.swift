// What a set or a dictionary needs of its keys.
extension DecodingSession {
  /// Call it before the keys go into their table.
  func check(keys: [some Hashable], mayReachObjects: Bool) throws {
    try checkCollisions(among: keys)
    guard mayReachObjects, instances.hasIncompleteObjects, !keys.isEmpty else { return }
    let hashes = keys.map(\.hashValue)
    extras.hashChecks.append { keys.lazy.map(\.hashValue).elementsEqual(hashes) }
  }

  /// A table whose keys have changed cannot find them, and traps when it grows.
  func checkThatHashesHeld() throws {
    guard extras.hashChecks.allSatisfy({ $0() }) else {
      throw ArchiveError(
        .cycle, "a set or dictionary had to be built before the cycle that its keys' hashes read was closed",
        remedy: "Hash no reference that is part of the cycle, or make the collection a var of an @Archivable class.")
    }
  }
}

/// Refuses keys whose hashes collide so often that building their table would take quadratic time.
///
/// Some types hash only part of a value: `Data` its first 80 bytes, `NSString` 96 characters, `NSArray` its count.
func checkCollisions(among keys: [some Hashable]) throws {
  let allowedComparisons = 200_000 + 64 * keys.count
  guard keys.count > 512 else { return }
  var counts = [Int: Int](minimumCapacity: keys.count)
  var comparisons = 0
  for key in keys {
    let earlier = counts[key.hashValue, default: 0]
    counts[key.hashValue] = earlier + 1
    comparisons += earlier
  }
  guard comparisons <= allowedComparisons else {
    throw ArchiveError(.limit, "too many keys or members have the same hash", remedy: "Hash more of each value.")
  }
}

extension ArchiveError {
  static var equalKeys: ArchiveError {
    ArchiveError(
      .typeMismatch, "two stored keys or members are equal in Swift, so one would be lost",
      remedy: "Read the data as an ArchiveGraph or PlistValue, which keep them apart.")
  }
}
