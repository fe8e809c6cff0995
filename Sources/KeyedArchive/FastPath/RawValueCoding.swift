/// Runs the `Codable` methods of a type with a raw value on the fast path, as for `enum Status: String, Codable`.
///
/// Nothing tells whether the compiler or the app wrote these methods. So they are run, with a coder that holds one value
/// of the raw type. If they ask it for anything else, it hands them on to a coder of the general path.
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

/// The generic method also stands in for those of the numbers.
private final class RawValueEncoder<Raw>: Encoder, SingleValueEncodingContainer {
  private var rawValue: Raw?
  /// Takes whatever else is written, which is then thrown away.
  private var other: ValueEncoder?
  private var isOpen = true

  /// Nil unless one raw value is all that was written.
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
    guard isOpen, Value.self == Raw.self, rawValue == nil else { return try general().setSingle(value) }
    rawValue = same(value, as: Raw.self)
  }

  private func general() -> ValueEncoder {
    let encoder = other ?? ValueEncoder(session: EncodingSession(Archiver(), purpose: .archive))
    other = encoder
    if !isOpen { encoder.session.close() }
    return encoder
  }
}

/// The generic method also stands in for those of the numbers.
private final class RawValueDecoder<Raw>: Decoder, SingleValueDecodingContainer {
  private let rawValue: Raw
  /// Reads an archive of only the raw value. Nil until something else is asked for.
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
