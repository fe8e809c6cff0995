// Converts between Swift's UTF-8 and the big-endian UTF-16 in which a binary plist stores all text that is not ASCII.
//
// The standard library converts one character at a time, which takes over ten times as long. Here runs of ASCII go
// through 16-byte vectors. Alphabets that take two bytes in UTF-8, such as Greek and Cyrillic, are converted without
// branches, because the one-byte spaces between words would cause mispredictions. The vector code assumes a
// little-endian processor, as on all platforms that Swift ships for. `TextConversionTests` compares both directions
// with the standard library.

extension ByteView {
  /// These bytes decoded as big-endian UTF-16. An unpaired surrogate becomes U+FFFD and is not an error, because real
  /// text is often cut off in the middle of an emoji.
  @usableFromInline package var stringFromUTF16: String {
    let unitCount = count / 2
    // A UTF-16 unit becomes at most three bytes of UTF-8. The converter stores whole words, so it needs 16 more.
    return withUnsafeTemporaryAllocation(byteCount: 3 * unitCount + 16, alignment: 1) { room in
      guard let target = room.baseAddress else { return "" }
      var converter = UTF16ToUTF8(source: base, end: base + 2 * unitCount, target: target)
      converter.run()
      return String(decoding: ByteView(target, count: converter.target - target).buffer, as: UTF8.self)
    }
  }

  /// The number of UTF-16 units needed for these bytes, which must be valid UTF-8.
  var utf16Count: Int {
    // Count one unit for each byte that starts a character, and a second if it starts a four-byte character.
    func units(_ byte: UInt8) -> UInt8 { (Int8(bitPattern: byte) >= -0x40 ? 1 : 0) &+ (byte >= 0xF0 ? 1 : 0) }
    var total = 0
    var start = 0
    // The sum for 64 bytes fits a `UInt8`, which lets the compiler vectorise the loop 16 bytes at a time.
    while start &+ 64 <= count {
      var sum: UInt8 = 0
      for offset in 0..<64 { sum &+= units(base.load(fromByteOffset: start &+ offset, as: UInt8.self)) }
      total &+= Int(sum)
      start &+= 64
    }
    for index in start..<count { total &+= Int(units(self[index])) }
    return total
  }
}

extension Buffer<UInt8> {
  /// Appends text as big-endian UTF-16. `utf8` must be valid, as the bytes of a `String` are.
  mutating func appendUTF16(of utf8: ByteView) {
    append(upTo: 2 * utf8.count + 32) { target in
      var converter = UTF8ToUTF16(source: utf8.base, end: utf8.base + utf8.count, target: .init(target))
      converter.run()
      return converter.target - UnsafeMutableRawPointer(target)
    }
  }
}

/// Converts big-endian UTF-16 to UTF-8. A step may store up to 16 bytes, but advances `target` only past those that are
/// valid output, so the output needs that much spare room.
private struct UTF16ToUTF8 {
  var source: UnsafeRawPointer
  let end: UnsafeRawPointer
  var target: UnsafeMutableRawPointer

  @inline(__always)
  mutating func run() {
    while end - source >= 16 {
      // A little-endian load of big-endian text swaps the two bytes of each unit. The masks below allow for that.
      let front = source.loadUnaligned(as: UInt64.self).littleEndian
      let back = source.loadUnaligned(fromByteOffset: 8, as: UInt64.self).littleEndian
      if (front | back) & 0x80FF_80FF_80FF_80FF == 0 {
        convertEightASCII()
      } else if (front | back) & 0x00F8_00F8_00F8_00F8 == 0 {
        convertEightBelow0x800()
      } else {
        convertCharacter()
        convertCharacter()
        convertCharacter()
        convertCharacter()
      }
    }
    while source < end { convertCharacter() }
  }

  @inline(__always)
  private mutating func convertEightASCII() {
    let bytes = source.loadUnaligned(as: SIMD16<UInt8>.self)
    target.storeBytes(of: bytes.oddHalf, as: SIMD8<UInt8>.self)
    source += 16
    target += 8
  }

  /// Converts eight units below U+0800 without branching. It computes both the one-byte and the two-byte form of each
  /// unit, selects the right one with a mask, and stores the results in pairs.
  @inline(__always)
  private mutating func convertEightBelow0x800() {
    let swapped = source.loadUnaligned(as: SIMD8<UInt16>.self)
    let units = swapped &<< 8 | swapped &>> 8
    let isWide = (units &+ 0x7F80) &>> 15
    let wideMask = 0 &- isWide
    let lastBytes = (units & 0x3F) &<< 8
    let twoBytes = units &>> 6 | lastBytes | 0x80C0
    let pairs = unsafeBitCast(twoBytes & wideMask | units & ~wideMask, to: SIMD4<UInt32>.self)
    let arePairsWide = unsafeBitCast(isWide, to: SIMD4<UInt32>.self)
    let firstIsWideMask = 0 &- (arePairsWide & 1)
    let closedUp = pairs & 0xFF | pairs &>> 8
    let joined = pairs & firstIsWideMask | closedUp & ~firstIsWideMask
    let extraBytes = arePairsWide & 1 &+ arePairsWide &>> 16
    for pair in 0..<4 { store(joined[pair], keeping: 2 &+ Int(extraBytes[pair])) }
    source += 16
  }

  @inline(__always)
  private mutating func convertCharacter() {
    let unit = UInt32(source.loadUnaligned(as: UInt16.self).bigEndian)
    source += 2
    if unit < 0x80 {
      store(UInt8(truncatingIfNeeded: unit), keeping: 1)
    } else if unit < 0x800 {
      store(0x80C0 | unit &>> 6 | (unit & 0x3F) &<< 8, keeping: 2)
    } else if unit & 0xF800 != 0xD800 {
      storeThreeBytes(unit)
    } else {
      convertSurrogate(unit)
    }
  }

  @inline(__always)
  private mutating func convertSurrogate(_ lead: UInt32) {
    let trail = source < end ? UInt32(source.loadUnaligned(as: UInt16.self).bigEndian) : 0
    guard lead < 0xDC00, trail & 0xFC00 == 0xDC00 else {
      storeThreeBytes(0xFFFD)
      return
    }
    source += 2
    let scalar = 0x10000 &+ (lead & 0x3FF) &<< 10 &+ trail & 0x3FF
    let firstTwo = scalar &>> 18 | (scalar &>> 12 & 0x3F) &<< 8
    let lastTwo = (scalar &>> 6 & 0x3F) &<< 16 | (scalar & 0x3F) &<< 24
    store(0x8080_80F0 | firstTwo | lastTwo, keeping: 4)
  }

  @inline(__always)
  private mutating func storeThreeBytes(_ scalar: UInt32) {
    store(0x80_80E0 | scalar &>> 12 | (scalar &>> 6 & 0x3F) &<< 8 | (scalar & 0x3F) &<< 16, keeping: 3)
  }

  /// Stores all of `bytes`, lowest byte first, and advances `target` by only `count`.
  @inline(__always)
  private mutating func store<Word: FixedWidthInteger & BitwiseCopyable>(_ bytes: Word, keeping count: Int) {
    target.storeBytes(of: bytes.littleEndian, as: Word.self)
    target += count
  }
}

/// Converts UTF-8 to big-endian UTF-16. The source must be valid, so a character's continuation bytes are read without
/// a bounds check.
private struct UTF8ToUTF16 {
  var source: UnsafeRawPointer
  let end: UnsafeRawPointer
  var target: UnsafeMutableRawPointer

  @inline(__always)
  mutating func run() {
    while end - source >= 16 {
      let word = source.loadUnaligned(as: UInt64.self).littleEndian
      // The top bit of each byte that begins a character of three or four bytes.
      let longLeads = word & word &<< 1 & word &<< 2 & 0x8080_8080_8080_8080
      if word & 0x8080_8080 == 0 {
        convertASCII(startingWith: word)
      } else if longLeads == 0 {
        convertBelow0x800(word)
      } else {
        for _ in 0..<4 { convertCharacter() }
      }
    }
    while source < end { convertCharacter() }
  }

  /// Widens eight bytes to UTF-16, and advances past those that come before the first non-ASCII byte.
  @inline(__always)
  private mutating func convertASCII(startingWith word: UInt64) {
    var units = SIMD16<UInt8>.zero
    units.oddHalf = source.loadUnaligned(as: SIMD8<UInt8>.self)
    target.storeBytes(of: units, as: SIMD16<UInt8>.self)
    let topBits = word & 0x8080_8080_8080_8080
    // All eight are usually ASCII. A branch for that case lets the processor run ahead without waiting for `count`.
    guard topBits != 0 else {
      advance(bytes: 8, units: 8)
      return
    }
    let count = topBits.trailingZeroBitCount / 8
    advance(bytes: count, units: count)
  }

  /// Converts eight bytes of one-byte and two-byte characters without branching. It computes a unit for every byte as
  /// if a character started there, and overwrites the units of continuation bytes.
  @inline(__always)
  private mutating func convertBelow0x800(_ word: UInt64) {
    let ones: UInt64 = 0x0101_0101_0101_0101
    let following = source.loadUnaligned(fromByteOffset: 1, as: UInt64.self).littleEndian
    let wideMask = (word &>> 7 & ones) &* 0xFF
    let highBytes = word &>> 2 & (0x07 &* ones) & wideMask
    let lowBytes = ((word & (0x03 &* ones)) &<< 6 | following & (0x3F &* ones)) & wideMask | word & ~wideMask
    let beginsCharacter = (~word &>> 7 | word &>> 6) & ones
    // The UTF-16 units for the bytes at even positions, and for those at odd positions.
    let evenBytes: UInt64 = 0x00FF_00FF_00FF_00FF
    let even = highBytes & evenBytes | (lowBytes & evenBytes) &<< 8
    let odd = highBytes &>> 8 & evenBytes | lowBytes & ~evenBytes
    for place in 0..<8 {
      let unit = UInt16(truncatingIfNeeded: (place & 1 == 0 ? even : odd) &>> UInt64(16 &* (place / 2)))
      target.storeBytes(of: unit.littleEndian, as: UInt16.self)
      target += 2 &* Int(beginsCharacter &>> UInt64(8 &* place) & 1)
    }
    // The last character can end in the ninth byte.
    source += 8 &+ Int((word & word &<< 1) &>> 63)
  }

  @inline(__always)
  private mutating func convertCharacter() {
    let first = byte(0)
    if first < 0x80 {
      store(unit: first)
      source += 1
    } else if first < 0xE0 {
      store(unit: (first & 0x1F) &<< 6 | byte(1) & 0x3F)
      source += 2
    } else if first < 0xF0 {
      store(unit: (first & 0x0F) &<< 12 | (byte(1) & 0x3F) &<< 6 | byte(2) & 0x3F)
      source += 3
    } else {
      let upperBits = (first & 0x07) &<< 8 | (byte(1) & 0x3F) &<< 2 | (byte(2) & 0x30) &>> 4
      store(unit: 0xD800 &+ upperBits &- 0x40)
      store(unit: 0xDC00 | (byte(2) & 0x0F) &<< 6 | byte(3) & 0x3F)
      source += 4
    }
  }

  @inline(__always)
  private func byte(_ offset: Int) -> UInt32 { UInt32(source.load(fromByteOffset: offset, as: UInt8.self)) }

  @inline(__always)
  private mutating func store(unit: UInt32) {
    target.storeBytes(of: UInt16(truncatingIfNeeded: unit).bigEndian, as: UInt16.self)
    target += 2
  }

  @inline(__always)
  private mutating func advance(bytes: Int, units: Int) {
    source += bytes
    target += 2 &* units
  }
}
