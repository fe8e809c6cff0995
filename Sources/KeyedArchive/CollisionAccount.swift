/// Counts the comparisons that keys with equal hashes cost, over all tables of an archive. Writers and readers both keep one.
///
/// Some types hash only part of a value: `Data` its first 80 bytes, `NSString` 96 characters, `NSArray` its count.
struct CollisionAccount {
  /// A table of up to this many keys is cheap even if all collide.
  static var freeCount: Int { 512 }

  private var comparisons = 0

  /// Throws before building the table would take quadratic time.
  @inline(__always)
  mutating func add(_ keys: [some Hashable], limits: ArchiveLimits) throws {
    if keys.count > Self.freeCount { try count(keys, limits: limits) }
  }

  private mutating func count(_ keys: [some Hashable], limits: ArchiveLimits) throws {
    var counts = [Int: Int](minimumCapacity: keys.count)
    var own = 0
    for key in keys {
      let earlier = counts[key.hashValue, default: 0]
      counts[key.hashValue] = earlier + 1
      own += earlier
    }
    comparisons += max(own - 64 * keys.count, 0)
    // A comparison takes a fraction of the time that making a value does.
    guard comparisons / 4 <= limits.maxExpansion else {
      throw ArchiveError(
        .limit, "too many keys or members have the same hash",
        remedy: "Use keys that hash all of their value, as String does, or raise ArchiveLimits.maxExpansion."
      )
    }
  }
}
