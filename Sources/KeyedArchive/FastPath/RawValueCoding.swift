/// Runs the `Codable` methods of a type with a raw value, such as `enum Status: String, Codable`, on the fast path.
///
/// There is no way to tell whether the compiler or the app wrote these methods. So they are really run, with a minimal
/// coder that holds one value of the raw type. If they ask it for anything else, it forwards the call to a coder of the
/// general path.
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
      defer { encoder.close() }
      try value.encode(to: encoder)
      guard let rawValue = encoder.onlyValue else { throw FastPath.Declined() }
      return try raw.write(rawValue, as: role, to: writer)
    }
    read = { token, tape in
      let decoder = RawValueDecoder(try raw.read(token, from: tape))
      defer { decoder.scratch?.close() }
      let value = try Value(from: decoder)
      if let failure = decoder.scratch?.failure { throw failure }
      return value
    }
  }
}

/// An encoder that accepts one raw value, for ``RawValueCoding``. Its generic `encode` method also satisfies the
/// container's requirements for the primitive types.
private final class RawValueEncoder<Raw>: Encoder, SingleValueEncodingContainer {
  private var rawValue: Raw?
  /// Receives anything else that is written. Its output is discarded, since the fast path then declines.
  private var other: ValueEncoder?
  private var isOpen = true

  /// The raw value, or nil if there was none or anything else was written too.
  var onlyValue: Raw? { other == nil ? rawValue : nil }
  var codingPath: [any CodingKey] { [] }
  var userInfo: [CodingUserInfoKey: Any] { [:] }

  func close() {
    isOpen = false
    other?.session.close()
  }

  func singleValueContainer() -> any SingleValueEncodingContainer { self }
  func container<Key: CodingKey>(keyedBy type: Key.Type) -> KeyedEncodingContainer<Key> {
    general().container(keyedBy: type)
  }
  func unkeyedContainer() -> any UnkeyedEncodingContainer { general().unkeyedContainer() }

  func encodeNil() throws { try general().setSingle(NSNull()) }
  func encode(_ value: Int128) throws { try general().setSingle(value) }
  func encode(_ value: UInt128) throws { try general().setSingle(value) }

  func encode<Value: Encodable>(_ value: Value) throws {
    guard isOpen, Value.self == Raw.self, rawValue == nil else {
      try general().setSingle(value)
      return
    }
    rawValue = same(value, as: Raw.self)
  }

  private func general() -> ValueEncoder {
    let encoder = other ?? ValueEncoder(session: EncodingSession(Archiver(), purpose: .archive))
    other = encoder
    if !isOpen { encoder.session.close() }
    return encoder
  }
}

/// A decoder that holds one raw value, for ``RawValueCoding``. Its generic `decode` method also satisfies the
/// container's requirements for the primitive types.
private final class RawValueDecoder<Raw>: Decoder, SingleValueDecodingContainer {
  private let rawValue: Raw
  /// A session on a temporary archive of the raw value. It is created when anything but the raw type is asked for.
  private(set) var scratch: DecodingSession?

  init(_ rawValue: Raw) { self.rawValue = rawValue }

  var codingPath: [any CodingKey] { [] }
  var userInfo: [CodingUserInfoKey: Any] { [:] }

  func singleValueContainer() -> any SingleValueDecodingContainer { self }
  func container<Key: CodingKey>(keyedBy type: Key.Type) throws -> KeyedDecodingContainer<Key> {
    try general().container(keyedBy: type)
  }
  func unkeyedContainer() throws -> any UnkeyedDecodingContainer { try general().unkeyedContainer() }

  func decodeNil() -> Bool { false }
  func decode(_ type: Int128.Type) throws -> Int128 { try general().singleValueContainer().decode(type) }
  func decode(_ type: UInt128.Type) throws -> UInt128 { try general().singleValueContainer().decode(type) }

  func decode<Value: Decodable>(_ type: Value.Type) throws -> Value {
    Value.self == Raw.self ? same(rawValue) : try general().singleValueContainer().decode(type)
  }

  private func general() throws -> ValueDecoder {
    let session =
      try scratch
      ?? DecodingSession(
        copying: Archiver().encode(rawValue), options: Unarchiver(), root: PlanCache.plan(for: Raw.self))
    scratch = session
    return ValueDecoder(session: session, node: try session.reader.rootNode(key: "root"))
  }
}
