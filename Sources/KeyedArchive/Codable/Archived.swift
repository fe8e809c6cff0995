/// Puts an `NSSecureCoding` or `@Archivable` value inside a `Codable` type, for any coder.
///
///     struct Theme: Codable {
///       @Archived var accent: Colour
///     }
///
/// Under ``Archiver`` the value is part of the enclosing graph. Other coders get it as archive data.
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
    let joined = try (decoder as? ValueDecoder)?.joinedValue(PlanCache.plan(for: Value.self))
    wrappedValue = try joined ?? NestedArchive(from: decoder).value
  }

  /// Encodes the value.
  public func encode(to encoder: any Encoder) throws {
    guard let own = encoder as? ValueEncoder, own.session.purpose != .bridge else {
      return try NestedArchive(wrappedValue).encode(to: encoder)
    }
    // In an array of one, it cannot be mistaken for archive data.
    try own.setSingle([wrappedValue])
  }
}

extension ValueDecoder {
  /// Nil if the value is stored as archive data.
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
