/// Guards against hash flooding, by counting the comparisons that keys with equal hashes cause in all the sets and
/// dictionaries of one archive. Both writers and readers keep such a count.
///
/// Collisions are easy to craft because some types hash only part of a value: `Data` its first 80 bytes, `NSString` 96
/// characters, and `NSArray` its count.
struct CollisionAccount {
  /// The number of keys up to which a table is not checked, since it is cheap to build even if all keys collide.
  static var freeCount: Int { 512 }

  private var comparisons = 0

  /// Counts the collisions among the keys of one table, and throws `limit` if the total is too high. Call it before
  /// building the table, which could take quadratic time.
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
    // A comparison is much cheaper than creating a value, so four count as one value of `maxExpansion`.
    guard comparisons / 4 <= limits.maxExpansion else {
      throw ArchiveError(
        .limit, "too many keys or members have the same hash",
        remedy: "Use keys that hash all of their value, as String does, or raise ArchiveLimits.maxExpansion."
      )
    }
  }
}
