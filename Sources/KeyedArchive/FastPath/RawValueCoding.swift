/// Runs the `Codable` methods of a type with a raw value on the fast path, as for `enum Status: String, Codable`.
///
/// Nothing tells whether the compiler or the app wrote these methods. So they are run, with a coder that takes one value
/// of the raw type. If they ask it for anything else, the fast path declines, even where they catch the error.
struct RawValueCoding<Value: Codable> {
  let raw: AnyPlan
  let write: (Value, FastWriter.Role, FastWriter) throws -> Leaf
  let read: (Token, BorrowedValue<Tape>) throws -> Value

  init(raw: AnyPlan) {
    func open<Raw>(_: Raw.Type) -> Self { Self(typed: raw.typed(as: Raw.self)) }
    self = _openExistential(raw.type, do: open)
  }

  private init<Raw>(typed raw: Plan<Raw>) {
    self.raw = raw
    write = { value, role, writer in
      let encoder = RawValueEncoder<Raw>()
      try value.encode(to: encoder)
      guard !encoder.hasDeclined, let rawValue = encoder.rawValue else { throw FastPath.Declined() }
      return try raw.write(rawValue, as: role, to: writer)
    }
    read = { token, tape in
      let decoder = RawValueDecoder(try raw.read(token, from: tape))
      let value = try Value(from: decoder)
      guard !decoder.hasDeclined else { throw FastPath.Declined() }
      return value
    }
  }
}

/// The generic method also stands in for those of the numbers.
private final class RawValueEncoder<Raw>: Encoder, SingleValueEncodingContainer {
  private(set) var rawValue: Raw?
  private(set) var hasDeclined = false

  var codingPath: [any CodingKey] { [] }
  var userInfo: [CodingUserInfoKey: Any] { [:] }

  func singleValueContainer() -> any SingleValueEncodingContainer { self }
  func container<Key: CodingKey>(keyedBy type: Key.Type) -> KeyedEncodingContainer<Key> {
    decline().container(keyedBy: type)
  }
  func unkeyedContainer() -> any UnkeyedEncodingContainer { decline().unkeyedContainer() }

  func encodeNil() { hasDeclined = true }
  func encode(_ value: Int128) { hasDeclined = true }
  func encode(_ value: UInt128) { hasDeclined = true }

  func encode<Value: Encodable>(_ value: Value) {
    if Value.self == Raw.self, rawValue == nil { rawValue = same(value, as: Raw.self) } else { hasDeclined = true }
  }

  /// A request for a container cannot throw, so it gets one that refuses every value.
  private func decline() -> any Encoder {
    hasDeclined = true
    let session = EncodingSession(Archiver(), purpose: .archive)
    session.close()
    return ValueEncoder(session: session)
  }
}

/// The generic method also stands in for those of the numbers.
private final class RawValueDecoder<Raw>: Decoder, SingleValueDecodingContainer {
  private let rawValue: Raw
  private(set) var hasDeclined = false

  init(_ rawValue: Raw) { self.rawValue = rawValue }

  var codingPath: [any CodingKey] { [] }
  var userInfo: [CodingUserInfoKey: Any] { [:] }

  func singleValueContainer() -> any SingleValueDecodingContainer { self }
  func container<Key: CodingKey>(keyedBy type: Key.Type) throws -> KeyedDecodingContainer<Key> { throw decline() }
  func unkeyedContainer() throws -> any UnkeyedDecodingContainer { throw decline() }

  func decodeNil() -> Bool { false }
  func decode(_ type: Int128.Type) throws -> Int128 { throw decline() }
  func decode(_ type: UInt128.Type) throws -> UInt128 { throw decline() }

  func decode<Value: Decodable>(_ type: Value.Type) throws -> Value {
    guard Value.self == Raw.self else { throw decline() }
    return same(rawValue)
  }

  private func decline() -> FastPath.Declined {
    hasDeclined = true
    return FastPath.Declined()
  }
}
