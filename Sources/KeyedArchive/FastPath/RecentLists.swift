/// Lets the records of a large archive share their equal short lists of text, such as tags. An array is copied when it is
/// changed, so nobody can tell, and each would be an allocation of its own.
final class RecentLists {
  /// The tokens of up to three texts, and zero for the rest. Equal texts are stored once, and so have equal tokens.
  typealias Members = (UInt64, UInt64, UInt64)

  private var entries = Buffer<(members: Members, list: [String]?)>(repeating: ((0, 0, 0), nil), count: 512)

  /// A list is kept only when it comes a second time, so that lists which never repeat cost next to nothing.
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
