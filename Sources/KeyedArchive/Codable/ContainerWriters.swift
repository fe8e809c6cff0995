// The encoding containers of ``ValueEncoder``. In each, the generic `encode` method also satisfies the requirements for
// those primitive types that have no faster overload here.

struct KeyedWriter<Key: CodingKey>: KeyedEncodingContainerProtocol {
  let encoder: ValueEncoder

  var codingPath: [any CodingKey] { encoder.codingPath }

  func encodeNil(forKey key: Key) throws { try encoder.add(forKey: key) { try $0.nsNull() } }
  func encode(_ value: String, forKey key: Key) throws { try encoder.add(forKey: key) { try $0.string(value) } }
  func encode(_ value: Bool, forKey key: Key) throws { try encoder.add(forKey: key) { try $0.box($0.bool(value)) } }
  func encode(_ value: Int, forKey key: Key) throws { try encoder.add(forKey: key) { try $0.box($0.integer(value)) } }
  func encode(_ value: Int128, forKey key: Key) throws { try encoder.add(value, forKey: key) }
  func encode(_ value: UInt128, forKey key: Key) throws { try encoder.add(value, forKey: key) }
  func encode<Value: Encodable>(_ value: Value, forKey key: Key) throws { try encoder.add(value, forKey: key) }

  func encodeConditional<Object: AnyObject & Encodable>(_ object: Object, forKey key: Key) throws {
    try encoder.add(forKey: key) { try $0.conditional(object) }
  }

  func nestedContainer<Nested: CodingKey>(keyedBy type: Nested.Type, forKey key: Key) -> KeyedEncodingContainer<Nested>
  {
    encoder.nestedEncoder(forKey: key).container(keyedBy: type)
  }

  func nestedUnkeyedContainer(forKey key: Key) -> any UnkeyedEncodingContainer {
    encoder.nestedEncoder(forKey: key).unkeyedContainer()
  }

  func superEncoder() -> any Encoder { encoder.nestedEncoder(forKey: AnyCodingKey.superKey) }
  func superEncoder(forKey key: Key) -> any Encoder { encoder.nestedEncoder(forKey: key) }
}

struct UnkeyedWriter: UnkeyedEncodingContainer {
  let encoder: ValueEncoder
  private var end: PositionKey { PositionKey(intValue: count) }

  var codingPath: [any CodingKey] { encoder.codingPath }
  var count: Int { encoder.count }

  func encodeNil() throws { try encoder.add(forKey: end) { try $0.nsNull() } }
  func encode(_ value: Int128) throws { try encoder.add(value, forKey: end) }
  func encode(_ value: UInt128) throws { try encoder.add(value, forKey: end) }
  func encode<Value: Encodable>(_ value: Value) throws { try encoder.add(value, forKey: end) }

  func nestedContainer<Nested: CodingKey>(keyedBy type: Nested.Type) -> KeyedEncodingContainer<Nested> {
    superEncoder().container(keyedBy: type)
  }

  func nestedUnkeyedContainer() -> any UnkeyedEncodingContainer { superEncoder().unkeyedContainer() }
  func superEncoder() -> any Encoder { encoder.nestedEncoder(forKey: end) }
}

struct SingleWriter: SingleValueEncodingContainer {
  let encoder: ValueEncoder

  var codingPath: [any CodingKey] { encoder.codingPath }

  func encodeNil() throws { try encoder.setSingle(NSNull()) }
  func encode(_ value: Int128) throws { try encoder.setSingle(value) }
  func encode(_ value: UInt128) throws { try encoder.setSingle(value) }
  func encode<Value: Encodable>(_ value: Value) throws { try encoder.setSingle(value) }
}
