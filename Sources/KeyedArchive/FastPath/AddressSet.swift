/// An open-addressed set of objects, which it does not hold.
///
/// It can take a new object for one that it has: if that has gone and left its address, or if the two addresses differ
/// only in their upper bits. The fast path then merely declines.
struct AddressSet: ~Copyable {
  /// Zero marks a free place.
  private var table = Buffer<UInt32>()
  private(set) var count = 0

  /// Returns false if the object is there already.
  @inline(__always)
  mutating func insert(_ object: ObjectIdentifier) -> Bool {
    if count &* 2 >= table.count { expect(count: max(8, count * 2)) }
    // Objects are at least 16 bytes apart.
    let key = UInt32(truncatingIfNeeded: UInt(bitPattern: object) &>> 4) | 1 << 31
    let place = place(of: key)
    guard table[place] == 0 else { return false }
    table[place] = key
    count &+= 1
    return true
  }

  mutating func expect(count expected: Int) {
    guard expected * 2 > table.count else { return }
    let size = 1 << (Int.bitWidth - (2 * expected - 1).leadingZeroBitCount)
    let smaller = exchange(&table, with: Buffer(repeating: 0, count: size))
    for old in 0..<smaller.count where smaller[old] != 0 { table[place(of: smaller[old])] = smaller[old] }
  }

  @inline(__always)
  mutating func removeAll() {
    guard count > 0 else { return }
    for place in 0..<table.count { table[place] = 0 }
    count = 0
  }

  /// Where the key is, or else the free place for it.
  @inline(__always)
  private func place(of key: UInt32) -> Int {
    var probe = AddressProbe(address: UInt64(key) &<< 4, tableSize: table.count)
    while table[probe.place] != 0, table[probe.place] != key { probe.advance() }
    return probe.place
  }
}
