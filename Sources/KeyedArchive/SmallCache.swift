/// An open-addressed hash table from nonzero integers to integers, for hot lookups that happen once for every object or
/// key. It never evicts an entry.
struct SmallCache: ~Copyable {
  /// The table's slots. A key of zero marks a free slot.
  private var entries = Buffer<(key: UInt64, value: Int)>()
  private var used = 0
  private let multiplier = Self.processMultiplier

  /// A random hash multiplier. Some keys come from the archive, which must not be able to make them collide.
  private static let processMultiplier = UInt64.random(in: .min ... .max) | 1

  /// Combines a positive identifier and an index into one key.
  @inline(__always)
  static func key(_ id: Int32, _ index: Int = 0) -> UInt64 {
    UInt64(truncatingIfNeeded: id) &<< 32 | UInt64(truncatingIfNeeded: index)
  }

  @inline(__always)
  func value(for key: UInt64) -> Int? {
    guard entries.count > 0 else { return nil }
    let entry = entries[position(of: key)]
    return entry.key == 0 ? nil : entry.value
  }

  /// Adds an entry. The key must not be in the table yet.
  mutating func insert(_ value: Int, for key: UInt64) {
    if used * 2 >= entries.count { grow() }
    entries[position(of: key)] = (key, value)
    used += 1
  }

  @inline(__always)
  mutating func reset(to other: borrowing SmallCache) {
    guard other.used > 0 else { return removeAll() }
    entries.replaceAll(with: other.entries)
    used = other.used
  }

  @inline(__always)
  mutating func removeAll() {
    guard used > 0 else { return }
    for index in 0..<entries.count { entries[index].key = 0 }
    used = 0
  }

  @inline(__always)
  private func position(of key: UInt64) -> Int {
    let mask = entries.count &- 1
    let product = key.multipliedFullWidth(by: multiplier)
    var position = Int(truncatingIfNeeded: ((product.high ^ product.low) &* 0x9E37_79B9_7F4A_7C15) &>> 32) & mask
    while entries[position].key != 0, entries[position].key != key { position = (position &+ 1) & mask }
    return position
  }

  private mutating func grow() {
    var old = Buffer<(key: UInt64, value: Int)>(repeating: (0, 0), count: max(32, entries.count * 4))
    swap(&old, &entries)
    for index in 0..<old.count where old[index].key != 0 { entries[position(of: old[index].key)] = old[index] }
  }
}
