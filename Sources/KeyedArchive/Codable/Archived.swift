/// Puts an `NSSecureCoding` or `@Archivable` value inside a `Codable` type, as archive data, for any coder.
///
///     struct Theme: Codable {
///       @Archived var accent: Colour
///     }
///
/// The property's type is the allow-list. To allow more, put an ``Unarchiver`` in the decoder's `userInfo` under
/// `.unarchiver`.
@propertyWrapper
public struct Archived<Value>: Codable {
  /// The value.
  public var wrappedValue: Value

  /// Wraps a value.
  public init(wrappedValue: Value) { self.wrappedValue = wrappedValue }

  /// Decodes the archive securely.
  public init(from decoder: any Decoder) throws {
    let data = try decoder.singleValueContainer().decode(Data.self)
    let outer = (decoder as? ValueDecoder)?.session
    let unarchiver = outer?.options ?? decoder.userInfo[.unarchiver] as? Unarchiver ?? Unarchiver()
    wrappedValue = try unarchiver.decode(data, topKey: "root", within: outer)
  }

  /// Encodes the value as archive data.
  public func encode(to encoder: any Encoder) throws {
    var archiver = (encoder as? ValueEncoder)?.session.options ?? Archiver()
    archiver.format = .binary
    let data = try archiver.encode(wrappedValue)
    if let encoder = encoder as? ValueEncoder { return try encoder.setArchive(data) }
    var container = encoder.singleValueContainer()
    try container.encode(data)
  }
}

extension Archived: Sendable where Value: Sendable {}
extension Archived: Equatable where Value: Equatable {}
extension Archived: Hashable where Value: Hashable {}

extension KeyedDecodingContainer {
  /// Lets an optional ``Archived`` property be absent or null.
  public func decode<Wrapped>(_ type: Archived<Wrapped?>.Type, forKey key: Key) throws -> Archived<Wrapped?> {
    try decodeIfPresent(type, forKey: key) ?? Archived(wrappedValue: nil)
  }
}

extension CodingUserInfoKey {
  /// The ``Unarchiver`` with which ``Archived`` properties are decoded.
  public static let unarchiver: CodingUserInfoKey = {
    guard let key = CodingUserInfoKey(rawValue: "ArchiveKit.unarchiver") else {
      preconditionFailure("Any text is a key")
    }
    return key
  }()
}
