/// The places that a table tries for an address. Its size must be a power of two.
struct AddressProbe {
  private(set) var place: Int
  private let mask: Int

  /// Objects that are near each other in memory get places near each other, so a large table misses the cache less often.
  @inline(__always)
  init(address: UInt64, tableSize: Int) {
    let product = (address >> 11).multipliedFullWidth(by: 0x9E37_79B9_7F4A_7C15)
    mask = tableSize &- 1
    place = Int(truncatingIfNeeded: (product.high ^ product.low) >> 24 &+ (address >> 5 & 63)) & mask
  }

  /// Steps over a whole run of neighbours. The step is odd, so it reaches every place.
  @inline(__always)
  mutating func advance() { place = (place &+ 65) & mask }
}
