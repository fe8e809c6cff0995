/// A cache that lets the values decoded from a large archive share equal short string arrays, such as tags.
///
/// This saves one allocation for each array. Arrays are copied on write, so the sharing is invisible.
final class RecentLists {
  /// The cache key: the `Token` bits of up to three strings, padded with zeros. The archiver stores equal strings once,
  /// so they have equal tokens.
  typealias Members = (UInt64, UInt64, UInt64)

  private var entries = Buffer<(members: Members, list: [String]?)>(repeating: ((0, 0, 0), nil), count: 512)

  /// Returns the cached array for these members, or else the result of `make`. An array is cached only when it occurs a
  /// second time, so that arrays which never repeat cost almost nothing.
  @inline(__always)
  func list(of members: Members, making make: () throws -> [String]) rethrows -> [String] {
    let multiplier: UInt64 = 0x9E37_79B9_7F4A_7C15
    let hash = ((members.0 &* multiplier &+ members.1) &* multiplier &+ members.2) &* multiplier
    let place = Int(truncatingIfNeeded: hash &>> 55)
    guard entries[place].members == members else {
      entries[place] = (members, nil)
      return try make()
    }
    if let known = entries[place].list { return known }
    let list = try make()
    entries[place].list = list
    return list
  }
}
