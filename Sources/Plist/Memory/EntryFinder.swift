/// Follows the references of a binary keyed archive with as few checks as are safe, for the decoder's fast path.
///
/// It suits a reader that knows which kind of object to expect, and gives up on anything else. `BinaryPlist` has
/// checked that the offset table lies in the file, with the 32-byte trailer after it. So eight bytes can be loaded from
/// any position up to the table's end, and each method only has to check that its position is not beyond the table's
/// end.
@usableFromInline
package struct EntryFinder {
  /// Thrown for damaged data, and for data that is valid but unusual. Reading it with `BinaryPlist` tells which it is.
  @usableFromInline
  package struct Unexpected: Error {
    @inlinable init() {}
  }

  /// An object's offset and its first eight bytes. They are read as a big-endian word, so the top byte is the marker
  /// that gives the object's type.
  @usableFromInline
  package struct Head {
    @usableFromInline package let offset: Int
    @usableFromInline package let word: UInt64

    @inlinable
    init(offset: Int, word: UInt64) {
      self.offset = offset
      self.word = word
    }

    @inlinable package var marker: UInt8 { UInt8(truncatingIfNeeded: word &>> 56) }
    /// The upper four bits of the marker, which give the object's type.
    @inlinable package var type: UInt8 { marker & 0xF0 }
    /// Whether this is the text `$null`.
    @inlinable package var isNullText: Bool { word &>> 16 == 0x55_24_6E_75_6C_6C }
  }

  /// Where the contents of an object start, and how many elements, pairs, UTF-16 units or bytes it has.
  @usableFromInline package typealias Contents = (start: Int, count: Int)

  @usableFromInline package let bytes: ByteView
  @usableFromInline package let referenceWidth: Int
  @usableFromInline let offsetWidth: Int
  @usableFromInline let referenceShift: UInt64
  @usableFromInline let offsetShift: UInt64
  @usableFromInline let objectCount: Int
  @usableFromInline let tableStart: Int
  @usableFromInline var entries: Contents = (0, 0)

  @inlinable
  package init(_ plist: BinaryPlist) throws {
    guard plist.offsetWidth <= 4, plist.referenceWidth <= 4, plist.objectCount > 0 else { throw Unexpected() }
    bytes = plist.bytes
    referenceWidth = plist.referenceWidth
    offsetWidth = plist.offsetWidth
    referenceShift = UInt64(truncatingIfNeeded: 64 &- 8 &* plist.referenceWidth)
    offsetShift = UInt64(truncatingIfNeeded: 64 &- 8 &* plist.offsetWidth)
    objectCount = plist.objectCount
    tableStart = plist.tableStart
  }

  /// Records which object is the archive's `$objects` array. Call it before resolving any UID.
  @inlinable
  package mutating func setEntries(to index: Int) throws { entries = try array(head(of: index)) }

  @inlinable @inline(__always)
  package func head(of index: Int) throws -> Head {
    guard UInt(bitPattern: index) < UInt(bitPattern: objectCount) else { throw Unexpected() }
    let offset = Int(truncatingIfNeeded: word(at: tableStart &+ index &* offsetWidth) &>> offsetShift)
    guard UInt(bitPattern: offset &- 8) < UInt(bitPattern: tableStart &- 8) else { throw Unexpected() }
    return Head(offset: offset, word: word(at: offset))
  }

  /// The object index at `position` in a container. The index is checked later, by `head(of:)`.
  @inlinable @inline(__always)
  package func reference(in container: Contents, at position: Int) -> Int {
    let place = container.start &+ position &* referenceWidth
    precondition(UInt(bitPattern: place) < UInt(bitPattern: tableStart))
    return Int(truncatingIfNeeded: word(at: place) &>> referenceShift)
  }

  /// The value of a UID object. Throws unless it is a UID of up to four bytes that names an entry of `$objects`.
  @inlinable @inline(__always)
  package func uid(_ head: Head) throws -> Int {
    let extraBytes = Int(head.marker) &- 0x80
    let uid = Int(truncatingIfNeeded: (head.word &<< 8) &>> UInt64(truncatingIfNeeded: 56 &- 8 &* extraBytes))
    guard UInt(bitPattern: extraBytes) < 4, head.offset &+ extraBytes &+ 2 <= tableStart, uid < entries.count else {
      throw Unexpected()
    }
    return uid
  }

  /// The object index of the `$objects` entry that a UID refers to.
  @inlinable @inline(__always)
  package func entryIndex(_ head: Head) throws -> Int {
    Int(truncatingIfNeeded: word(at: entries.start &+ (try uid(head)) &* referenceWidth) &>> referenceShift)
  }

  /// Follows the UID object at `index`, and returns the head of the `$objects` entry that it refers to.
  @inlinable @inline(__always)
  package func entry(_ index: Int) throws -> Head { try head(of: entryIndex(head(of: index))) }

  @inlinable @inline(__always)
  package func array(_ head: Head) throws -> Contents {
    guard head.type == 0xA0 else { throw Unexpected() }
    return try contents(of: head, unit: referenceWidth)
  }

  /// The contents of a dictionary: the references to all its keys, followed by those to its values.
  @inlinable @inline(__always)
  package func dictionary(_ head: Head) throws -> Contents {
    guard head.type == 0xD0 else { throw Unexpected() }
    return try contents(of: head, unit: 2 &* referenceWidth)
  }

  /// The contents of an object that has a count, such as a string or a container. Each counted item takes `unit` bytes.
  @inlinable @inline(__always)
  package func contents(of head: Head, unit: Int) throws -> Contents {
    var start = head.offset &+ 1
    var count = Int(head.marker & 15)
    if count == 15 {
      // The value 15 means that the real count follows, as an integer object of one, two or four bytes.
      let exponent = Int(UInt8(truncatingIfNeeded: head.word &>> 48)) &- 0x10
      guard UInt(bitPattern: exponent) <= 2 else { throw Unexpected() }
      let width = 1 &<< exponent
      count = Int(truncatingIfNeeded: (head.word &<< 16) &>> UInt64(truncatingIfNeeded: 64 &- 8 &* width))
      start &+= 1 &+ width
      // Refuse the long form for a small count, so that short text has only one encoding and can be compared by bytes.
      guard count >= 15 else { throw Unexpected() }
    }
    guard Int64(count) &* Int64(unit) <= tableStart &- start else { throw Unexpected() }
    return (start, count)
  }

  /// The bits of an integer, a real or a date of `width` bytes, which must be at most eight.
  @inlinable @inline(__always)
  package func number(_ head: Head, width: Int) throws -> UInt64 {
    guard width <= tableStart &- head.offset &- 1 else { throw Unexpected() }
    return word(at: head.offset &+ 1) &>> UInt64(truncatingIfNeeded: 64 &- 8 &* width)
  }

  /// The bits of an integer of 16 bytes.
  package func wideNumber(_ head: Head) throws -> (high: UInt64, low: UInt64) {
    guard 16 <= tableStart - head.offset - 1 else { throw Unexpected() }
    return (word(at: head.offset + 1), word(at: head.offset + 9))
  }

  /// Whether an object is stored as exactly these bytes, with its marker and length.
  @inlinable @inline(__always)
  package func isObject(_ head: Head, storedAs encoded: ByteView) -> Bool {
    encoded.count <= tableStart &- head.offset && head.marker == encoded.peek(0)
      && bytes.slice(head.offset, count: encoded.count).equals(encoded)
  }

  /// Whether two containers begin with the same `count` references, which must be at least one.
  @inlinable @inline(__always)
  package func haveSameReferences(_ start: Int, _ otherStart: Int, count: Int) -> Bool {
    var remaining = count &* referenceWidth
    precondition(remaining > 0 && min(start, otherStart) >= 0 && max(start, otherStart) <= tableStart &- remaining)
    var difference: UInt64 = 0
    while remaining > 8 {
      remaining &-= 8
      difference |= word(at: start &+ remaining) ^ word(at: otherStart &+ remaining)
    }
    difference |= (word(at: start) ^ word(at: otherStart)) &>> UInt64(truncatingIfNeeded: 64 &- 8 &* remaining)
    return difference == 0
  }

  /// Loads eight bytes as a big-endian word, unchecked. The caller must ensure that `place` is in the file and not
  /// beyond the end of the offset table.
  @inlinable @inline(__always)
  func word(at place: Int) -> UInt64 {
    assert(place >= 0 && place <= bytes.count - 8)
    return bytes.base.loadUnaligned(fromByteOffset: place, as: UInt64.self).bigEndian
  }
}
