/// An open-addressed hash set of object addresses, with which ``FastWriter`` detects shared objects.
///
/// It does not retain the objects, so it can report a new object as present: if an earlier one at that address was
/// deallocated, or if two addresses differ only in their upper bits. That is harmless, since the value is then written
/// by the general path.
struct AddressSet: ~Copyable {
  /// The keys, each made of 31 bits of an address and a set top bit. Zero marks a free slot.
  private var table = Buffer<UInt32>()
  private(set) var count = 0

  /// Adds an object, and returns false if it was already present.
  @inline(__always)
  mutating func insert(_ object: ObjectIdentifier) -> Bool {
    if count &* 2 >= table.count { expect(count: max(8, count * 2)) }
    // Objects are at least 16 bytes apart, so the lowest four bits are dropped. The top bit is set so that no key is
    // zero, which marks a free slot.
    let key = UInt32(truncatingIfNeeded: UInt(bitPattern: object) &>> 4) | 1 << 31
    let place = place(of: key)
    guard table[place] == 0 else { return false }
    table[place] = key
    count &+= 1
    return true
  }

  /// Grows the table so that it is at most half full with `expected` objects.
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

  /// Returns the slot that has the key, or else the free slot in which it belongs.
  @inline(__always)
  private func place(of key: UInt32) -> Int {
    var probe = AddressProbe(address: UInt64(key) &<< 4, tableSize: table.count)
    while table[probe.place] != 0, table[probe.place] != key { probe.advance() }
    return probe.place
  }
}
