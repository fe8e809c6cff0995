/// An open-addressed table from a leaf's bytes to its index; several times faster here than `Dictionary`.
struct InternTable: ~Copyable {
  /// The hash in the upper half and the index plus one in the lower; zero where free.
  private var slots = Buffer<UInt64>(repeating: 0, count: 64)
  private var used = 0
  private let seeds = Self.processSeeds

  /// Random, so that values cannot be chosen to collide. The output does not depend on them.
  private static let processSeeds = (UInt64.random(in: .min ... .max), UInt64.random(in: .min ... .max))

  /// The index of an equal leaf. Without one, this leaf is noted as the next of `offsets`.
  @inline(__always)
  mutating func findOrAdd(hash: UInt64, offsets: borrowing Buffer<UInt32>, isEqualAt: (_ offset: Int) -> Bool)
    -> UInt32?
  {
    let hash = hash & 0xFFFF_FFFF_0000_0000
    let mask = slots.count &- 1
    var position = Int(truncatingIfNeeded: hash &>> 32) & mask
    while slots[position] != 0 {
      let found = UInt32(truncatingIfNeeded: slots[position]) &- 1
      if slots[position] & 0xFFFF_FFFF_0000_0000 == hash, isEqualAt(Int(offsets[Int(found)])) { return found }
      position = (position &+ 1) & mask
    }
    slots[position] = hash | UInt64(truncatingIfNeeded: offsets.count &+ 1)
    used &+= 1
    if used &* 4 > slots.count &* 3 { grow(to: slots.count * (slots.count < 16_384 ? 4 : 2)) }
    return nil
  }

  /// For a leaf of fewer than 16 bytes, padded with zeros.
  @inline(__always)
  func hash(low: UInt64, high: UInt64) -> UInt64 { mix(mix(seeds.0 ^ low) ^ high) }

  /// For eight bytes or more.
  @inline(__always)
  func hash(_ bytes: ByteView) -> UInt64 {
    var (state, index) = (seeds.0 &+ UInt64(truncatingIfNeeded: bytes.count), 0)
    while index &+ 8 < bytes.count {
      state = mix(state ^ bytes.load(UInt64.self, at: index))
      index &+= 8
    }
    return mix(mix(state ^ bytes.load(UInt64.self, at: bytes.count &- 8)))
  }

  mutating func expect(factor: Int) {
    let size = 1 << (Int.bitWidth - min(used * factor * 4 / 3, 1 << 20).leadingZeroBitCount)
    if size > slots.count { grow(to: size) }
  }

  private mutating func grow(to size: Int) {
    var larger = Buffer<UInt64>(repeating: 0, count: size)
    let mask = larger.count - 1
    for old in 0..<slots.count where slots[old] != 0 {
      var position = Int(truncatingIfNeeded: slots[old] &>> 32) & mask
      while larger[position] != 0 { position = (position &+ 1) & mask }
      larger[position] = slots[old]
    }
    slots = larger
  }

  @inline(__always)
  private func mix(_ value: UInt64) -> UInt64 {
    let product = value.multipliedFullWidth(by: seeds.1 | 0x8000_0000_0000_0001)
    return product.high ^ product.low
  }
}
