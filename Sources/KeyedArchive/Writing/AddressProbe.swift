/// The probe sequence for an object's address in an open-addressed hash table. The table's size must be a power of two.
struct AddressProbe {
  private(set) var place: Int
  private let mask: Int

  /// Starts at the address's first slot. Objects that are close in memory get slots that are close, so that a large
  /// table misses the processor's cache less often.
  @inline(__always)
  init(address: UInt64, tableSize: Int) {
    let product = (address >> 11).multipliedFullWidth(by: 0x9E37_79B9_7F4A_7C15)
    mask = tableSize &- 1
    place = Int(truncatingIfNeeded: (product.high ^ product.low) >> 24 &+ (address >> 5 & 63)) & mask
  }

  /// Moves to the next slot. The step of 65 skips the run of 64 slots that nearby objects use, and since it is odd, it
  /// eventually reaches every slot.
  @inline(__always)
  mutating func advance() { place = (place &+ 65) & mask }
}
