import ArchiveBackendKit

/// What archives of one model have in common: the names of classes, the keys, and the property list around them.
///
/// It has none of the values, so it can stay in a store after they have been removed.
struct Skeleton {
  /// Equal values would be stored once, and the rest would then lie elsewhere than in a real archive.
  private var placeholderCount = 0

  private static var mostObjects: Int { 64 }
  private static var mostElements: Int { 8 }

  /// Nil for anything but a keyed archive, where nothing tells structure from a user's text.
  static func of(_ value: Data) throws -> Data? {
    guard let plist = try? PlistValue(data: value), plist["$archiver"]?.string == "NSKeyedArchiver",
      case .array(let objects)? = plist["$objects"]
    else { return nil }
    var skeleton = Skeleton()
    let archive = PlistValue.dictionary([
      "$archiver": .string("NSKeyedArchiver"),
      "$objects": .array([.string("$null")] + objects.dropFirst().prefix(mostObjects).map { skeleton.object($0) }),
      "$top": .dictionary(["root": .uid(1)]),
      "$version": .integer(100_000),
    ])
    return try archive.encoded(as: DataFormat(detecting: value) == .xml ? .xml : .binary)
  }

  private mutating func object(_ object: PlistValue) -> PlistValue {
    guard case .dictionary(let fields) = object else { return placeholder(for: object) }
    guard fields["$classname"] == nil else { return object }
    return .dictionary(PlistDictionary(fields.entries.map { ($0.key, placeholder(for: $0.value)) }))
  }

  private mutating func placeholder(for value: PlistValue) -> PlistValue {
    placeholderCount += 1
    switch value {
    case .uid: return value
    case .bool: return .bool(false)
    case .integer, .unsignedInteger: return .integer(Int64(placeholderCount))
    case .real: return .real(Double(placeholderCount))
    case .array(let elements): return .array(elements.prefix(Self.mostElements).map { placeholder(for: $0) })
    default: return .string("\(placeholderCount)")
    }
  }
}
