/// A property wrapper that lets a `Codable` type hold an `NSSecureCoding` or `@Archivable` value, with any coder.
///
///     struct Theme: Codable {
///       @Archived var accent: Colour
///     }
///
/// With ``Archiver``, the value is part of the enclosing archive, and shares objects with it. Other coders, such as
/// `JSONEncoder`, store it as the data of a separate archive.
///
/// Only the property's type and the types that it refers to may be decoded. To allow more with another decoder, put an
/// ``Unarchiver`` in that decoder's `userInfo` under the key `.unarchiver`.
@propertyWrapper
public struct Archived<Value>: Codable {
  /// The value of the property.
  public var wrappedValue: Value

  /// Creates a wrapper around a value.
  public init(wrappedValue: Value) { self.wrappedValue = wrappedValue }

  /// Decodes the value from the enclosing archive, or from archive data, creating only allowed types.
  ///
  /// - Throws: The decoder's error if the stored value is neither of these. Otherwise what ``Unarchiver`` throws for
  ///   the value, such as `disallowedClass` or `typeMismatch`. Inside an archive, a mismatch or missing value arrives
  ///   as a `DecodingError`.
  /// - Complexity: Decodes the value and all that it holds.
  public init(from decoder: any Decoder) throws {
    let joined = try (decoder as? ValueDecoder)?.joinedValue(PlanCache.plan(for: Value.self))
    wrappedValue = try joined ?? NestedArchive(from: decoder).value
  }

  /// Encodes the value as part of the enclosing archive or, for any other encoder, as archive data.
  ///
  /// - Throws: What ``Archiver`` throws for the value, such as `unsupported` or `limit`, and the encoder's own errors.
  /// - Complexity: Encodes the value and all that it holds.
  public func encode(to encoder: any Encoder) throws {
    guard let own = encoder as? ValueEncoder, own.session.purpose != .bridge else {
      try NestedArchive(wrappedValue).encode(to: encoder)
      return
    }
    // Put the value in an array of one, so that a decoder cannot mistake a `Data` value for archive data.
    try own.setSingle([wrappedValue])
  }
}

extension ValueDecoder {
  /// Decodes an ``Archived`` value that is part of this archive. Returns nil if it is stored as archive data instead.
  fileprivate func joinedValue<Value>(_ plan: Plan<Value>) throws -> Value? {
    try read(Value.self, from: node, at: AnyCodingKey?.none) {
      guard try session.reader.foundationClass(of: node)?.family == .array else { return nil }
      let box = try session.reader.elements(of: node)
      guard box.count == 1 else { throw session.reader.mismatch(node, expected: "an @Archived value") }
      try session.classes.allow(plan)
      return .some(try plan.decode(session.reader.element(0, of: box), from: session))
    }
  }
}

extension Archived: Sendable where Value: Sendable {}
extension Archived: Equatable where Value: Equatable {}
extension Archived: Hashable where Value: Hashable {}

extension KeyedDecodingContainer {
  /// Decodes an optional ``Archived`` property, which is nil if its key is missing or null.
  ///
  /// A synthesised `init(from:)` calls this overload by itself.
  ///
  /// - Throws: What `Archived.init(from:)` throws for a value that is present.
  /// - Complexity: Decodes the value and all that it holds.
  public func decode<Wrapped>(_ type: Archived<Wrapped?>.Type, forKey key: Key) throws -> Archived<Wrapped?> {
    try decodeIfPresent(type, forKey: key) ?? Archived(wrappedValue: nil)
  }
}

extension CodingUserInfoKey {
  /// The `userInfo` key for the ``Unarchiver`` that decodes ``Archived`` and ``NestedArchive`` values inside another
  /// format, such as JSON. Without one, a default unarchiver is used.
  public static let unarchiver: CodingUserInfoKey = {
    guard let key = CodingUserInfoKey(rawValue: "ArchiveKit.unarchiver") else {
      preconditionFailure("Any text is a key")
    }
    return key
  }()
}
