// Converts `BinaryPlistWriter`'s lists of 32-bit numbers into the references and offsets of a binary plist.
//
// Numbers are converted eight at a time, so a step can read and write up to seven numbers past the end. Both buffers
// reserve spare capacity for that, and the extra bytes are ignored.
extension Buffer<UInt8> {
  /// Appends each number as its low `width` bytes, the most significant first.
  @inline(__always)
  mutating func appendBigEndian(_ numbers: inout Buffer<UInt32>, width: Int) {
    numbers.reserve(additional: 8)
    reserve(additional: (numbers.length + 8) * width)
    storeBigEndian(numbers.base, count: numbers.length, width: width, at: base + length)
    length &+= numbers.length &* width
  }

  /// Appends the containers that `BinaryPlistWriter` has queued, and records in `offsets` where each one starts.
  @inline(__always)
  mutating func append(containers: inout Buffer<UInt32>, referenceWidth width: Int, offsets: inout Buffer<UInt32>) {
    containers.reserve(additional: 8)
    // The two numbers that precede each queued container become its marker and length. Those can take up to four bytes
    // more than is reserved for two numbers, but only if 15 or more references follow. The last term covers that.
    reserve(additional: (containers.length + 8) * width + containers.length / 4)
    var source = containers.base
    let end = containers.base + containers.length
    var target = base + length
    while source < end {
      let references = Int(source[1] &>> 2)
      precondition(references <= end - source - 2)
      let marker = 0xA0 &+ UInt8(truncatingIfNeeded: source[1] & 3) &<< 4
      offsets[Int(source[0])] = UInt32(truncatingIfNeeded: target - base)
      target += storeHeader(marker: marker, count: marker == 0xD0 ? references / 2 : references, at: target)
      storeBigEndian(source + 2, count: references, width: width, at: target)
      target += references &* width
      source += 2 &+ references
    }
    length = target - base
  }
}

/// Stores a container's marker and count, and returns their size: one byte for a count below 15, otherwise up to six.
@inline(__always)
private func storeHeader(marker: UInt8, count: Int, at target: UnsafeMutablePointer<UInt8>) -> Int {
  target[0] = marker | UInt8(truncatingIfNeeded: min(count, 15))
  guard count >= 15 else { return 1 }
  let width = count <= 0xFF ? 1 : count <= 0xFFFF ? 2 : 4
  target[1] = 0x10 | UInt8(truncatingIfNeeded: width.trailingZeroBitCount)
  for byte in 0..<width { target[2 + byte] = UInt8(truncatingIfNeeded: count &>> (8 &* (width &- 1 &- byte))) }
  return 2 + width
}

@inline(__always)
private func storeBigEndian(_ numbers: UnsafePointer<UInt32>, count: Int, width: Int, at start: UnsafeMutableRawPointer)
{
  precondition(width == 1 || width == 2 || width == 4)
  var source = UnsafeRawPointer(numbers)
  var target = start
  while target < start + count &* width {
    let eight = source.loadUnaligned(as: SIMD8<UInt32>.self)
    switch width {
    case 1: target.storeBytes(of: SIMD8<UInt8>(truncatingIfNeeded: eight), as: SIMD8<UInt8>.self)
    case 2:
      for lane in 0..<8 {
        target.storeBytes(
          of: UInt16(truncatingIfNeeded: eight[lane]).bigEndian, toByteOffset: 2 * lane, as: UInt16.self)
      }
    default:
      for lane in 0..<8 { target.storeBytes(of: eight[lane].bigEndian, toByteOffset: 4 * lane, as: UInt32.self) }
    }
    source += 32
    target += 8 &* width
  }
}
