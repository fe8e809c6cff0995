/// An open-addressed table from a leaf's bytes to its index; several times faster here than `Dictionary`.
struct InternTable: ~Copyable {
  /// The hash in the upper half and the index plus one in the lower; zero where free.
  private var slots = Buffer<UInt64>(repeating: 0, count: 64)
  private var used = 0
  private let seeds = Self.processSeeds

  /// Random, so that values cannot be chosen to collide. The output does not depend on them.
  private static let processSeeds = (UInt64.random(in: .min ... .max), UInt64.random(in: .min ... .max))

  @inline(__always)
  mutating func find(
    _ bytes: ByteView, orInsert index: UInt32, offsets: borrowing Buffer<UInt32>, isEqualAt: (_ offset: Int) -> Bool
  ) -> UInt32? {
    let hash = hash(bytes) & 0xFFFF_FFFF_0000_0000
    let mask = slots.count &- 1
    var position = Int(truncatingIfNeeded: hash &>> 32) & mask
    while slots[position] != 0 {
      let found = UInt32(truncatingIfNeeded: slots[position]) &- 1
      if slots[position] & 0xFFFF_FFFF_0000_0000 == hash, isEqualAt(Int(offsets[Int(found)])) { return found }
      position = (position &+ 1) & mask
    }
    slots[position] = hash | UInt64(index &+ 1)
    used &+= 1
    if used &* 2 > slots.count { grow() }
    return nil
  }

  private mutating func grow() {
    var larger = Buffer<UInt64>(repeating: 0, count: slots.count * 4)
    let mask = larger.count - 1
    for old in 0..<slots.count where slots[old] != 0 {
      var position = Int(truncatingIfNeeded: slots[old] &>> 32) & mask
      while larger[position] != 0 { position = (position &+ 1) & mask }
      larger[position] = slots[old]
    }
    slots = larger
  }

  @inline(__always)
  private func hash(_ bytes: ByteView) -> UInt64 {
    let count = bytes.count
    var state = seeds.0 &+ UInt64(truncatingIfNeeded: count)
    var last: UInt64
    if count >= 8 {
      var index = 0
      while index &+ 8 < count {
        state = mix(state ^ bytes.load(UInt64.self, at: index))
        index &+= 8
      }
      last = bytes.load(UInt64.self, at: count &- 8)
    } else if count >= 4 {
      last = UInt64(bytes.load(UInt32.self, at: 0)) &<< 32 | UInt64(bytes.load(UInt32.self, at: count &- 4))
    } else {
      last = UInt64(bytes.peek(0)) | UInt64(bytes.peek(1)) &<< 8 | UInt64(bytes.peek(2)) &<< 16
    }
    return mix(mix(state ^ last))
  }

  @inline(__always)
  private func mix(_ value: UInt64) -> UInt64 {
    let product = value.multipliedFullWidth(by: seeds.1 | 0x8000_0000_0000_0001)
    return product.high ^ product.low
  }
}
