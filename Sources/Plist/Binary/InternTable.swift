/// An open-addressed hash table from the bytes of a leaf (a plist object that is not a container) to its object index.
/// `BinaryPlistWriter` uses it to store equal leaves once, and it is several times faster at this than `Dictionary`.
struct InternTable: ~Copyable {
  /// Each slot has the leaf's hash in its upper 32 bits and the object index in its lower 32.
  private var slots = Buffer<UInt64>(repeating: 0, count: 128)
  /// Seven bits of each slot's hash, or zero for a free slot. Probing reads these, because they still fit the
  /// processor's cache when `slots` does not.
  private var tags = Buffer<UInt8>(repeating: 0, count: 128)
  /// Deferred writes to `slots` in a large table. Each would miss the cache, so they are batched and the misses
  /// overlap.
  private var pending = Buffer<(position: Int, slot: UInt64)>()
  private var used = 0
  private let seeds = Self.processSeeds
  /// The number of slots at which the table stops growing. From then on, it is cleared whenever it gets full.
  var largestSize = Int.max

  /// Random hash seeds, so that input cannot be crafted to collide. The written plist does not depend on them.
  private static let processSeeds = (UInt64.random(in: .min ... .max), UInt64.random(in: .min ... .max))

  /// Returns the index of an equal leaf. If there is none, records this leaf under the index `offsets.count`, which the
  /// caller must add next, and returns nil.
  @inline(__always)
  mutating func findOrAdd(hash: UInt64, offsets: borrowing Buffer<UInt32>, isEqualAt: (_ offset: Int) -> Bool)
    -> UInt32?
  {
    let hash = hash & 0xFFFF_FFFF_0000_0000
    let mask = slots.count &- 1
    var position = Int(truncatingIfNeeded: hash &>> 32) & mask
    let tag = Self.tag(of: hash)
    while tags[position] != 0 {
      if _slowPath(tags[position] == tag | Self.pendingBit) { fillPendingSlots() }
      if tags[position] == tag, case let found = UInt32(truncatingIfNeeded: slots[position]),
        isEqualAt(Int(offsets[Int(found)]))
      {
        return found
      }
      position = (position &+ 1) & mask
    }
    let slot = hash | UInt64(truncatingIfNeeded: offsets.count)
    if slots.count < 1 << 16 {
      slots[position] = slot
      tags[position] = tag
    } else {
      pending.append((position, slot))
      tags[position] = tag | Self.pendingBit
      if pending.count == 64 { fillPendingSlots() }
    }
    used &+= 1
    if used &* 4 > slots.count &* 3 { makeRoom() }
    return nil
  }

  /// Hashes a leaf of fewer than 16 bytes, given as two words padded with zeros.
  @inline(__always)
  func hash(low: UInt64, high: UInt64) -> UInt64 { mix(mix(seeds.0 ^ low) ^ high) }

  /// Hashes a longer leaf. `bytes` must have at least eight bytes.
  @inline(__always)
  func hash(_ bytes: ByteView) -> UInt64 {
    var state = seeds.0 &+ UInt64(truncatingIfNeeded: bytes.count)
    var index = 0
    if bytes.count > 64 {
      // Use four independent chains of multiplications, which the processor can run in parallel.
      var lanes = (state, state &+ seeds.1, state ^ seeds.1, ~state)
      while index &+ 32 < bytes.count {
        lanes.0 = mix(lanes.0 ^ bytes.load(UInt64.self, at: index))
        lanes.1 = mix(lanes.1 ^ bytes.load(UInt64.self, at: index &+ 8))
        lanes.2 = mix(lanes.2 ^ bytes.load(UInt64.self, at: index &+ 16))
        lanes.3 = mix(lanes.3 ^ bytes.load(UInt64.self, at: index &+ 24))
        index &+= 32
      }
      state = mix(mix(mix(lanes.0) ^ lanes.1) ^ lanes.2) ^ lanes.3
    }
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

  mutating func reset(to other: borrowing InternTable) {
    slots.replaceAll(with: other.slots)
    tags.replaceAll(with: other.tags)
    pending.replaceAll(with: other.pending)
    used = other.used
  }

  @inline(never)
  private mutating func fillPendingSlots() {
    for entry in 0..<pending.count {
      let (position, slot) = pending[entry]
      slots[position] = slot
      tags[position] &= ~Self.pendingBit
    }
    pending.truncate(to: 0)
  }

  private mutating func makeRoom() {
    fillPendingSlots()
    guard slots.count >= largestSize else { return grow(to: slots.count * (slots.count < 16_384 ? 4 : 2)) }
    for place in 0..<tags.count { tags[place] = 0 }
    used = 0
  }

  private mutating func grow(to size: Int) {
    fillPendingSlots()
    var larger = Buffer<UInt64>(repeating: 0, count: size)
    var largerTags = Buffer<UInt8>(repeating: 0, count: size)
    let mask = size - 1
    for old in 0..<slots.count where tags[old] != 0 {
      var position = Int(truncatingIfNeeded: slots[old] &>> 32) & mask
      while largerTags[position] != 0 { position = (position &+ 1) & mask }
      larger[position] = slots[old]
      largerTags[position] = tags[old]
    }
    slots = larger
    tags = largerTags
  }

  @inline(__always)
  private static func tag(of hash: UInt64) -> UInt8 { max(1, UInt8(truncatingIfNeeded: hash &>> 57)) }

  /// The bit that is set in a tag while the write to its slot is still in `pending`.
  private static var pendingBit: UInt8 { 0x80 }

  @inline(__always)
  private func mix(_ value: UInt64) -> UInt64 {
    let product = value.multipliedFullWidth(by: seeds.1 | 0x8000_0000_0000_0001)
    return product.high ^ product.low
  }
}
