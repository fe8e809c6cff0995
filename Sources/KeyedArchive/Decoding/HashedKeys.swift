// What a set or a dictionary needs of its keys.
extension DecodingSession {
  /// Call it before the keys go into their table.
  func check(keys: [some Hashable], mayReachObjects: Bool) throws {
    try extras.collisions.add(keys, limits: limits)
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

extension ArchiveError {
  static var equalKeys: ArchiveError {
    ArchiveError(
      .typeMismatch, "two stored keys or members are equal in Swift, so one would be lost",
      remedy: "Read the data as an ArchiveGraph or PlistValue, which keep them apart.")
  }
}
