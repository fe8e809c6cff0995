import Foundation

/// Lazy access to the objects of a binary plist (`bplist00`), reading straight from borrowed bytes.
///
/// The file consists of a header, the objects, a table of their offsets, and a 32-byte trailer. Each object starts with
/// a marker byte, whose upper four bits give its type and whose lower four usually give its size. Containers refer to
/// their members by index in the offset table. Each object is checked against the file's bounds when it is fetched.
@usableFromInline
package struct BinaryPlist {
  /// An object whose contents are known to lie inside the file.
  @usableFromInline
  package struct Object {
    /// Where the contents start, after the marker and any length.
    @usableFromInline package let start: Int32
    /// The number of elements, pairs, characters or bytes, depending on `kind`. For a Boolean it is the value, 0 or 1.
    @usableFromInline let length: Int32
    @usableFromInline package let index: Int32
    @usableFromInline package let kind: Kind

    @inlinable
    init(start: Int, count: Int, index: Int, kind: Kind) {
      self.start = Int32(truncatingIfNeeded: start)
      self.length = Int32(truncatingIfNeeded: count)
      self.index = Int32(truncatingIfNeeded: index)
      self.kind = kind
    }

    /// Creates a placeholder: a null object that is not part of any file.
    package init() { self.init(start: 0, count: 0, index: 0, kind: .null) }

    @inlinable package var count: Int { Int(length) }
  }

  @usableFromInline
  package enum Kind: UInt8 {
    case null, bool, integer, real, date, data, asciiString, utf16String, uid, array, set, dictionary
  }

  @usableFromInline package let bytes: ByteView
  @usableFromInline package let objectCount: Int
  @usableFromInline package let topIndex: Int
  @usableFromInline let tableStart: Int
  @usableFromInline let offsetWidth: Int
  @usableFromInline let referenceWidth: Int

  /// A bit set of the marker types of arrays (0xA) and dictionaries (0xD), so that one test finds both.
  @inlinable static var arrayAndDictionary: UInt16 { 1 << 0xA | 1 << 0xD }

  package init(_ bytes: ByteView) throws {
    guard bytes.count >= 42 else { throw Self.damage("the file is truncated", at: bytes.count) }
    guard bytes.count <= Int32.max else { throw ArchiveLimits(maxSize: .max).sizeError }
    guard bytes.matches("bplist0") else {
      throw ArchiveError(.corrupt, "this binary plist is not of version 00, the only one that is read")
    }
    let trailer = bytes.count - 32
    let count = bytes.bigEndian(at: trailer + 8, width: 8)
    let top = bytes.bigEndian(at: trailer + 16, width: 8)
    let table = bytes.bigEndian(at: trailer + 24, width: 8)
    offsetWidth = Int(bytes[trailer + 6])
    referenceWidth = Int(bytes[trailer + 7])
    guard offsetWidth > 0, referenceWidth > 0, count < trailer, top < count, table > 8, table < trailer,
      table + count * UInt64(offsetWidth) == trailer
    else { throw Self.damage("the trailer does not fit the file, which is truncated or damaged", at: trailer) }
    self.bytes = bytes
    objectCount = Int(count)
    topIndex = Int(top)
    tableStart = Int(table)
  }

  /// Creates an empty placeholder, for a reusable reader that is between archives.
  package init() {
    bytes = ByteView(nil, count: 0)
    objectCount = 0
    topIndex = 0
    tableStart = 0
    offsetWidth = 1
    referenceWidth = 1
  }

  package var hasRootLast: Bool { topIndex == objectCount - 1 }

  @inlinable @inline(__always)
  package func object(_ index: Int) throws -> Object {
    let offset = try offset(of: index)
    let marker = bytes[offset]
    let low = Int(marker & 15)
    var kind = Kind.null
    var start = offset &+ 1
    var count = low
    var unit = 1
    // Only the common kinds are handled here, to keep the code small: it is inlined into every reader.
    if marker & 0xF0 == 0x50 {
      kind = .asciiString
    } else if Self.arrayAndDictionary &>> UInt16(marker &>> 4) & 1 == 1 {
      let isDictionary = marker >= 0xD0
      kind = isDictionary ? .dictionary : .array
      unit = isDictionary ? 2 &* referenceWidth : referenceWidth
    } else if marker &- 0x10 <= 4 {
      kind = .integer
      count = 1 &<< low
    } else if marker & 0xFE == 8 {
      return Object(start: offset, count: low & 1, index: index, kind: .bool)
    } else {
      (kind, count, unit) = try Self.rareLayout(of: marker, at: offset, referenceWidth: referenceWidth)
    }
    if low == 15, kind != .uid { (start, count) = try extendedCount(at: start) }
    guard count &* unit <= tableStart &- start else { throw Self.damage("a length is out of range", at: offset) }
    return Object(start: start, count: count, index: index, kind: kind)
  }

  /// The value of the object at `index` if it is a UID of up to four bytes, and otherwise nil. This is a shortcut,
  /// since most objects of a keyed archive are such UIDs.
  @inlinable @inline(__always)
  package func shortUID(at index: Int) throws -> UInt32? {
    let offset = try offset(of: index)
    let word = bytes.load(UInt64.self, at: offset).bigEndian
    let extra = Int(truncatingIfNeeded: word &>> 56) &- 0x80
    guard UInt(bitPattern: extra) < 4, offset &+ extra &+ 2 <= tableStart else { return nil }
    return UInt32(truncatingIfNeeded: word &>> 24) &>> UInt32(truncatingIfNeeded: 24 &- 8 &* extra)
  }

  /// The raw bytes of a dictionary's references to its keys. Two dictionaries for which these bytes are equal have the
  /// same keys in the same order.
  @inlinable @inline(__always)
  package func keyReferences(of dictionary: Object) -> ByteView {
    bytes.slice(Int(dictionary.start), count: dictionary.count &* referenceWidth)
  }

  @inlinable @inline(__always)
  func offset(of index: Int) throws -> Int {
    guard UInt(bitPattern: index) < UInt(bitPattern: objectCount) else { throw Self.dangling(at: tableStart) }
    let entry = tableStart &+ index &* offsetWidth
    let offset = Int(truncatingIfNeeded: number(at: entry, width: offsetWidth))
    guard offset >= 8, offset < tableStart else { throw Self.damage("an offset is out of range", at: entry) }
    return offset
  }

  /// The index of the object at `position` in a container. In a dictionary, all keys come first and then all values.
  @inlinable @inline(__always)
  package func reference(in container: Object, at position: Int) throws -> Int {
    let place = Int(container.start) &+ position &* referenceWidth
    let index = number(at: place, width: referenceWidth)
    guard index < UInt64(truncatingIfNeeded: objectCount) else { throw Self.dangling(at: place) }
    return Int(truncatingIfNeeded: index)
  }

  @inlinable @inline(__always)
  package func uid(_ object: Object) throws -> Int {
    let value = number(at: Int(object.start), width: object.count)
    guard value <= UInt32.max else { throw Self.damage("a UID is wider than 32 bits", at: Int(object.start)) }
    return Int(clamping: value)
  }

  /// An integer object's low 64 bits, and whether the number is negative. Throws if it fits neither `Int64` nor
  /// `UInt64`.
  @inlinable @inline(__always)
  package func integer(_ object: Object) throws -> (bits: UInt64, isNegative: Bool) {
    guard object.count <= 8 else { return try Self.wideInteger(in: bytes, at: Int(object.start)) }
    let bits = bytes.bigEndian(at: Int(object.start), width: object.count)
    return (bits, Int64(bitPattern: bits) < 0)
  }

  /// The value of a real, or a date's seconds since 2001.
  @inlinable
  package func real(_ object: Object) -> Double {
    let bits = bytes.bigEndian(at: Int(object.start), width: object.count)
    return object.count == 4 ? Double(Float(bitPattern: UInt32(truncatingIfNeeded: bits))) : Double(bitPattern: bits)
  }

  /// The bytes of a data object or an ASCII string.
  @inlinable @inline(__always)
  package func contents(_ object: Object) -> ByteView { bytes.slice(Int(object.start), count: object.count) }

  @inlinable @inline(__always)
  package func isASCII(_ object: Object, equalTo text: String) -> Bool {
    object.kind == .asciiString && bytes.has(text, at: Int(object.start), count: object.count)
  }

  /// The text of an ASCII or UTF-16 string object.
  @inlinable @inline(__always)
  package func string(_ object: Object) throws -> String {
    guard object.kind == .asciiString else {
      return bytes.slice(Int(object.start), count: 2 * object.count).stringFromUTF16
    }
    // Some writers put UTF-8 in an ASCII string. Accept it, since it cannot be mistaken for anything else.
    guard let text = bytes.string(at: Int(object.start), count: object.count) else {
      throw Self.damage("text is invalid", at: Int(object.start))
    }
    return text
  }

  /// The value of a leaf, which is any object but an array, set or dictionary. Returns nil for those containers.
  @inline(__always)
  package func leaf(_ object: Object) throws -> PlistValue? {
    switch object.kind {
    case .null: return .null
    case .bool: return .bool(object.count == 1)
    case .integer:
      let (bits, isNegative) = try integer(object)
      return isNegative ? .integer(Int64(bitPattern: bits)) : PlistValue(unsigned: bits)
    case .real: return .real(real(object))
    case .date: return .date(Date(timeIntervalSinceReferenceDate: real(object)))
    case .data: return .data(contents(object).data)
    case .asciiString, .utf16String: return .string(try string(object))
    case .uid: return .uid(UInt32(try uid(object)))
    case .array, .set, .dictionary: return nil
    }
  }

  /// Reads a big-endian number of any width. Returns `UInt64.max` if it does not fit 64 bits.
  @inlinable @inline(__always)
  func number(at start: Int, width: Int) -> UInt64 {
    _fastPath(width <= 8)
      ? bytes.bigEndian(at: start, width: width) : Self.wideNumber(in: bytes, at: start, width: width)
  }

  // The methods for rare cases are static: passing `self` to a call that is not inlined would make every reader copy
  // it.

  @usableFromInline
  static func wideNumber(in bytes: ByteView, at start: Int, width: Int) -> UInt64 {
    let fits = (start..<start + width - 8).allSatisfy { bytes[$0] == 0 }
    return fits ? bytes.bigEndian(at: start + width - 8, width: 8) : .max
  }

  @usableFromInline
  static func wideInteger(in bytes: ByteView, at start: Int) throws -> (bits: UInt64, isNegative: Bool) {
    let high = bytes.bigEndian(at: start, width: 8)
    let low = bytes.bigEndian(at: start + 8, width: 8)
    guard high == 0 || (high == .max && low > Int64.max) else {
      throw Self.damage("an integer does not fit 64 bits", at: start)
    }
    return (low, high != 0)
  }

  @usableFromInline
  static func rareLayout(of marker: UInt8, at offset: Int, referenceWidth: Int) throws -> (Kind, count: Int, unit: Int)
  {
    let low = Int(marker & 15)
    switch marker {
    case 0x00: return (.null, 0, 1)
    case 0x22, 0x23: return (.real, 1 << low, 1)
    case 0x33: return (.date, 8, 1)
    case 0x40...0x4F: return (.data, low, 1)
    case 0x60...0x6F: return (.utf16String, low, 2)
    case 0x80...0x8F: return (.uid, low + 1, 1)
    case 0xC0...0xCF: return (.set, low, referenceWidth)
    default: throw Self.damage("an object is of an unknown type", at: offset)
    }
  }

  @inlinable @inline(__always)
  func extendedCount(at start: Int) throws -> (start: Int, count: Int) {
    let marker = bytes[start]
    guard marker >= 0x10, marker <= 0x14 else { throw Self.damage("a length is not an integer", at: start) }
    let width = 1 &<< Int(marker & 15)
    let count = number(at: start &+ 1, width: width)
    guard count < tableStart else { throw Self.damage("a length is out of range", at: start) }
    return (start &+ 1 &+ width, Int(truncatingIfNeeded: count))
  }

  @usableFromInline
  static func dangling(at offset: Int) -> any Error { damage("an object reference is out of range", at: offset) }

  @usableFromInline @inline(never)
  package static func damage(_ what: StaticString, at offset: Int) -> any Error {
    ArchiveError(.corrupt, "\(what), at byte \(offset) of the binary plist")
  }
}
