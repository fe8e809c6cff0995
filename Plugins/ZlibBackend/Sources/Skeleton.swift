import ArchiveBackendKit

/// Extracts what binary archives of one model have in common, for use as a preset dictionary by ``Dictionaries``.
///
/// The result is the archive's bytes without any value: only class names, keys and the structure of the property list.
/// It can therefore stay in the store after the user's values have been removed.
struct Skeleton {
  private let bytes: [UInt8]
  /// The strings that are structure and not values: the keys of objects, and the names of classes.
  private var names = Set(["$null", "NSKeyedArchiver"].map { Array($0.utf8) })

  private static var headerSize: Int { 8 }
  private static var trailerSize: Int { 32 }
  /// The encoded integer 100,000, which every archive has as its `$version`.
  private static var archiveVersion: [UInt8] { [0x12, 0x00, 0x01, 0x86, 0xA0] }

  /// The skeleton of a binary keyed archive. Nil for other data, in which structure cannot be told from a user's text.
  static func of(_ value: Data) -> Data? {
    guard DataFormat(detecting: value) == .binary, let plist = try? PlistValue(data: value),
      plist["$archiver"]?.string == "NSKeyedArchiver", case .array(let objects)? = plist["$objects"]
    else { return nil }
    var skeleton = Skeleton(bytes: Array(value))
    for object in objects + [plist, plist["$top"] ?? plist] { skeleton.addNames(in: object) }
    return skeleton.contents()
  }

  private mutating func addNames(in object: PlistValue) {
    guard case .dictionary(let fields) = object else { return }
    var found = fields.entries.compactMap(\.key.string)
    if let className = fields["$classname"]?.string, case .array(let ancestors)? = fields["$classes"] {
      found += [className] + ancestors.compactMap(\.string)
    }
    names.formUnion(found.map { Array($0.utf8) })
  }

  /// Assembles the skeleton. `PlistValue` has already validated the trailer, so the offset table lies within `bytes`.
  private func contents() -> Data {
    let trailer = Array(bytes.suffix(Self.trailerSize))
    let offsetSize = Int(trailer[6])
    let tableStart = Self.number(trailer[24...])
    let table = (0..<Self.number(trailer[8..<16])).map { bytes[(tableStart + $0 * offsetSize)...].prefix(offsetSize) }
    let starts = Set(table.map(Self.number)).filter { $0 < tableStart }.sorted()

    var contents = Data(bytes.prefix(Self.headerSize))
    var firstValue = tableStart
    for (start, end) in zip(starts, starts.dropFirst() + [tableStart]) {
      if let structure = structure(atStartOf: bytes[start..<end], referenceSize: Int(trailer[7])) {
        contents += structure
      } else {
        firstValue = min(firstValue, start)
      }
    }
    // Keep the offsets only up to the first value, since later ones would reveal how long the values were.
    contents += table.prefix { Self.number($0) <= firstValue }.joined()
    // Leave out the trailer's first bytes, a checksum of the values, and its last, which would reveal their total
    // length.
    return contents + trailer[5..<30]
  }

  /// The encoded object at the start of `object` if it is part of the structure, or nil if it is a value.
  private func structure(atStartOf object: ArraySlice<UInt8>, referenceSize: Int) -> ArraySlice<UInt8>? {
    guard let marker = object.first else { return nil }
    if object.starts(with: Self.archiveVersion) { return object.prefix(Self.archiveVersion.count) }
    var count = Int(marker & 0x0F)
    var content = object.dropFirst()
    if count == 0x0F, let countMarker = content.first {
      let countSize = 1 << Int(countMarker & 0x03)
      count = min(Self.number(content.dropFirst().prefix(countSize)), object.count)
      content = content.dropFirst(1 + countSize)
    }
    let text: UInt8 = 0x50
    let uid: UInt8 = 0x80
    let array: UInt8 = 0xA0
    let dictionary: UInt8 = 0xD0
    switch marker & 0xF0 {
    case text where names.contains(Array(content.prefix(count))): content = content.prefix(count)
    case uid: content = content.prefix(count + 1)
    case array: content = content.prefix(count * referenceSize)
    case dictionary: content = content.prefix(2 * count * referenceSize)
    default: return nil
    }
    return object[..<content.endIndex]
  }

  private static func number(_ bytes: ArraySlice<UInt8>) -> Int {
    Int(clamping: bytes.reduce(UInt64(0)) { $0 << 8 | UInt64($1) })
  }
}
