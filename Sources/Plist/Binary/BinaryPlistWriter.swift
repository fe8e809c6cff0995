import Foundation

/// Writes a binary plist (`bplist00`) object by object, without a value tree.
///
/// Leaves, which are all objects but containers, go straight into the output. Equal leaves are normally stored once,
/// except for UIDs and `unsharedData`. Containers are queued until `finish` (but see `placesContainersEarly`), because
/// the width of their references depends on the final number of objects.
@usableFromInline
package struct BinaryPlistWriter: ~Copyable {
  /// An object's index in the plist.
  @usableFromInline package typealias Reference = UInt32

  @usableFromInline var output = Buffer<UInt8>()
  @usableFromInline var offsets = Buffer<UInt32>()
  /// The queued containers. Each takes up its object index, then `referenceCount << 2 | kind`, then its references. The
  /// kind is 0 for an array, 2 for a set and 3 for a dictionary.
  @usableFromInline var containers = Buffer<UInt32>()
  /// The total size of the strings and data of 64 bytes or more that were not stored again because an equal one
  /// existed.
  package private(set) var repeatedBytes = 0
  /// Whether queued containers are written out early, once there are so many objects that references must take four
  /// bytes. That saves memory of half the output's size, and changes where the containers lie in the file.
  @usableFromInline package var placesContainersEarly = false
  private var leaves = InternTable()

  package init() {
    output.reserve(additional: 512)
    offsets.reserve(additional: 64)
    containers.reserve(additional: 96)
    output.append(literal: "bplist00")
  }

  /// Creates a writer that looks for an equal string, number or data only among roughly the last `count`, which bounds
  /// its memory.
  init(sharingAtMost count: Int) {
    self.init()
    leaves.largestSize = count
  }

  /// A lower bound on the size of the finished plist.
  @inlinable package var sizeSoFar: Int { output.count &+ offsets.count &+ containers.count / 2 }

  /// Reserves capacity for a plist `factor` times the size so far. Growing in steps would touch twice the memory.
  package mutating func expect(factor: Int) {
    let referenceWidth = Self.width(of: UInt64(offsets.count * factor))
    // Add an eighth, because later references are wider than the first ones.
    let expected = (output.count + 4 * offsets.count + referenceWidth * containers.count) * factor
    output.reserve(additional: min(expected + expected / 8, 64 << 20))
    offsets.reserve(additional: min(offsets.count * factor, 4 << 20))
    containers.reserve(additional: min(containers.count * factor, 1 << 18))
    leaves.expect(factor: factor)
  }

  /// Replaces this writer's contents with a copy of the contents of `other`, reusing the memory that is already
  /// allocated.
  package mutating func reset(to other: borrowing BinaryPlistWriter) {
    output.replaceAll(with: other.output)
    offsets.replaceAll(with: other.offsets)
    containers.replaceAll(with: other.containers)
    leaves.reset(to: other.leaves)
    repeatedBytes = other.repeatedBytes
    placesContainersEarly = other.placesContainersEarly
  }

  /// The value of the object that directly follows `reference` if that object is a UID, and otherwise nil.
  @inlinable @inline(__always)
  package func uid(after reference: Reference) -> UInt32? {
    guard Int(reference) + 1 < offsets.count, case let offset = Int(offsets[Int(reference) + 1]),
      output[offset] & 0xF0 == 0x80
    else { return nil }
    let first = UInt32(output[offset &+ 1])
    if output[offset] == 0x80 { return first }
    let two = first &<< 8 | UInt32(output[offset &+ 2])
    if output[offset] == 0x81 { return two }
    return two &<< 16 | UInt32(output[offset &+ 3]) &<< 8 | UInt32(output[offset &+ 4])
  }

  @inlinable package var objectCount: Int { offsets.count }

  package mutating func null() -> Reference { leaf(marker: 0) }

  package mutating func bool(_ value: Bool) -> Reference { leaf(marker: value ? 9 : 8) }

  package mutating func integer(_ value: Int64) -> Reference {
    let width = Self.width(of: UInt64(bitPattern: value))
    return leaf(
      marker: 0x10 | UInt8(truncatingIfNeeded: width.trailingZeroBitCount), UInt64(bitPattern: value), width: width)
  }

  package mutating func integer(unsigned value: UInt64) -> Reference {
    if let signed = Int64(exactly: value) { return integer(signed) }
    let start = output.count
    output.append(0x14)
    output.appendBigEndian(0, width: 8)
    output.appendBigEndian(value, width: 8)
    return intern(from: start)
  }

  package mutating func real(_ value: Double) -> Reference { leaf(marker: 0x23, value.bitPattern, width: 8) }

  package mutating func real(_ value: Float) -> Reference { leaf(marker: 0x22, UInt64(value.bitPattern), width: 4) }

  package mutating func date(_ value: Date) -> Reference {
    leaf(marker: 0x33, value.timeIntervalSinceReferenceDate.bitPattern, width: 8)
  }

  package mutating func data(_ bytes: ByteView) -> Reference { leaf(marker: 0x40, contents: bytes) }

  package mutating func unsharedData(_ bytes: ByteView) -> Reference {
    let reference = addObject(at: output.count)
    appendHeader(marker: 0x40, count: bytes.count)
    output.append(bytes)
    return reference
  }

  package mutating func string(_ text: String) -> Reference {
    if let short = ShortText(text), short.count < 15 {
      return shortLeaf(
        marker: 0x50 | UInt8(truncatingIfNeeded: short.count), low: short.low, high: short.high, count: short.count)
    }
    return longString(text)
  }

  private mutating func longString(_ text: String) -> Reference {
    ByteView.lending(text) { utf8 in
      if utf8.isASCII { return leaf(marker: 0x50, contents: utf8) }
      let start = output.count
      appendHeader(marker: 0x60, count: utf8.utf16Count)
      output.appendUTF16(of: utf8)
      return intern(from: start, contents: utf8)
    }
  }

  /// Writes a UID. It does not look for an equal one, because the archiver writes each UID only once.
  @inlinable @inline(__always)
  package mutating func uid(_ value: UInt32) -> Reference {
    let reference = addObject(at: output.count)
    let width = value <= 0xFF ? 1 : value <= 0xFFFF ? 2 : 4
    output.appendBigEndian(UInt64(0x7F &+ width) &<< UInt64(8 &* width) | UInt64(value), width: width &+ 1)
    return reference
  }

  /// Writes an array or set of the references in `stack` from `start` on, and pops them.
  @inlinable @inline(__always)
  package mutating func array(popping stack: inout Buffer<Reference>, from start: Int, isSet: Bool = false) -> Reference
  {
    let reference = beginContainer(kind: isSet ? 2 : 0, references: stack.count &- start)
    containers.append(stack, from: start, count: stack.count &- start, step: 1)
    stack.truncate(to: start)
    return reference
  }

  package mutating func array(of members: borrowing Buffer<Reference>) -> Reference {
    let reference = beginContainer(kind: 0, references: members.count)
    containers.append(members, from: 0, count: members.count, step: 1)
    return reference
  }

  /// Writes a dictionary of the alternating keys and values in `stack` from `start` on, and pops them.
  @inlinable @inline(__always)
  package mutating func dictionary(popping stack: inout Buffer<Reference>, from start: Int) -> Reference {
    let pairs = (stack.count &- start) / 2
    let reference = beginContainer(kind: 3, references: 2 &* pairs)
    containers.append(stack, from: start, count: pairs, step: 2)
    containers.append(stack, from: start &+ 1, count: pairs, step: 2)
    stack.truncate(to: start)
    return reference
  }

  /// Writes a dictionary of two entries, which is the form of most of Foundation's objects.
  @inlinable @inline(__always)
  package mutating func dictionary(keys: (Reference, Reference), values: (Reference, Reference)) -> Reference {
    let reference = beginContainer(kind: 3, references: 4)
    containers.append(keys.0, keys.1)
    containers.append(values.0, values.1)
    return reference
  }

  /// Writes the queued containers, the offset table and the trailer, and returns the plist whose root is `top`. Throws
  /// `limit` if the plist is larger than `limits` allows.
  package mutating func finish(top: Reference, limits: ArchiveLimits) throws -> Data {
    try limits.checkSize(sizeSoFar)
    guard containers.count < 1 << 30 else { throw limits.sizeError }
    let referenceWidth = Self.width(of: UInt64(offsets.count))
    output.reserve(additional: containers.count * referenceWidth + offsets.count * 4 + 80)
    switch referenceWidth {
    case 1: placeContainers(referenceWidth: 1)
    case 2: placeContainers(referenceWidth: 2)
    default: placeWideContainers()
    }
    try limits.checkSize(output.count)
    let tableStart = UInt64(output.count)
    let offsetWidth = Self.width(of: tableStart)
    output.appendBigEndian(&offsets, width: offsetWidth)
    output.appendBigEndian(UInt64(offsetWidth << 8 | referenceWidth), width: 8)
    output.appendBigEndian(UInt64(offsets.count), width: 8)
    output.appendBigEndian(UInt64(top), width: 8)
    output.appendBigEndian(tableStart, width: 8)
    try limits.checkSize(output.count)
    return output.count <= 4096 ? output.view.data : output.takeData()
  }

  @inlinable @inline(__always)
  mutating func addObject(at offset: Int) -> Reference {
    offsets.append(UInt32(truncatingIfNeeded: offset))
    return Reference(truncatingIfNeeded: offsets.count &- 1)
  }

  @inlinable @inline(__always)
  mutating func beginContainer(kind: UInt32, references: Int) -> Reference {
    if _slowPath(offsets.count > 0xFFFF && containers.count > 4096 && placesContainersEarly) { placeWideContainers() }
    let reference = addObject(at: 0)
    containers.reserve(additional: references &+ 2)
    containers.append(reference, UInt32(truncatingIfNeeded: references) &<< 2 | kind)
    return reference
  }

  @usableFromInline @inline(never)
  mutating func placeWideContainers() { placeContainers(referenceWidth: 4) }

  /// Moves the queued containers to the output.
  @inline(__always)
  private mutating func placeContainers(referenceWidth: Int) {
    output.append(containers: &containers, referenceWidth: referenceWidth, offsets: &offsets)
    containers.truncate(to: 0)
  }

  @inline(__always)
  private mutating func leaf(marker: UInt8, _ bits: UInt64 = 0, width: Int = 0) -> Reference {
    shortLeaf(
      marker: marker, low: (bits &<< UInt64(truncatingIfNeeded: 64 &- 8 &* width)).byteSwapped, high: 0, count: width)
  }

  @inline(__always)
  private mutating func leaf(marker: UInt8, contents: ByteView) -> Reference {
    let start = output.count
    appendHeader(marker: marker, count: contents.count)
    output.append(contents)
    return intern(from: start, contents: contents)
  }

  /// Writes a leaf of a marker and up to 14 bytes, or returns an equal one that exists. The bytes are passed and
  /// compared as two little-endian words.
  private mutating func shortLeaf(marker: UInt8, low: UInt64, high: UInt64, count: Int) -> Reference {
    let first = UInt64(marker) | low &<< 8
    let second = low &>> 56 | high &<< 8
    let mask = ShortText.mask(count &+ 1)
    let start = output.count
    let all = output.append(words: first, second, keeping: count &+ 1)
    let known = leaves.findOrAdd(hash: leaves.hash(low: first, high: second), offsets: offsets) {
      all.load(UInt64.self, at: $0).littleEndian & mask.low == first
        && all.load(UInt64.self, at: $0 &+ 8).littleEndian & mask.high == second
    }
    guard let known else { return addObject(at: start) }
    output.truncate(to: start)
    return known
  }

  /// Deduplicates the leaf that was just appended at `start`: if an equal leaf exists, removes the new bytes and
  /// returns that leaf.
  private mutating func intern(from start: Int, contents: ByteView? = nil) -> Reference {
    let length = output.count - start
    if length < 16 {
      // Short leaves must all be hashed by `shortLeaf`, or equal text that is stored differently in memory would not
      // match.
      output.append(0, times: 16)
      let marker = output[start]
      let low = output.view.load(UInt64.self, at: start + 1)
      let high = output.view.load(UInt64.self, at: start + 9)
      output.truncate(to: start)
      return shortLeaf(marker: marker, low: low.littleEndian, high: high.littleEndian, count: length - 1)
    }
    let all = output.view
    let written = all.slice(start, count: length)
    // Reading bytes that were just written stalls the processor, so hash their source instead where there is one. A
    // leaf's bytes include its length, so if an earlier leaf starts with the same bytes, it is equal.
    let known = leaves.findOrAdd(hash: leaves.hash(contents ?? written), offsets: offsets) {
      all.slice($0, count: length).equals(written)
    }
    guard let known else { return addObject(at: start) }
    if length >= 64 { repeatedBytes += length }
    output.truncate(to: start)
    return known
  }

  @inline(__always)
  private mutating func appendHeader(marker: UInt8, count: Int) {
    output.append(marker | UInt8(truncatingIfNeeded: min(count, 15)))
    if count >= 15 { appendInteger(UInt64(count)) }
  }

  @inline(__always)
  private mutating func appendInteger(_ bits: UInt64) {
    let width = Self.width(of: bits)
    output.append(0x10 | UInt8(truncatingIfNeeded: width.trailingZeroBitCount))
    output.appendBigEndian(bits, width: width)
  }

  private static func width(of value: UInt64) -> Int {
    value <= 0xFF ? 1 : value <= 0xFFFF ? 2 : value <= 0xFFFF_FFFF ? 4 : 8
  }
}
