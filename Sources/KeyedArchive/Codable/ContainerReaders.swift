// The decoding containers of ``ValueDecoder``. In each, the generic `decode` method also satisfies the requirements for
// those primitive types that have no faster overload here.

/// The keyed decoding container. It is a class so that its deinitialiser can tell ``Readings`` which keys were read.
final class KeyedReader<Key: CodingKey>: KeyedDecodingContainerProtocol {
  private let decoder: ValueDecoder
  private var index: KeyIndex
  private var reader: ArchiveReader { decoder.session.reader }

  init(decoder: ValueDecoder, index: KeyIndex) {
    self.decoder = decoder
    self.index = index
  }

  deinit {
    if decoder.session.readings.isNoting {
      decoder.session.readings.note(decoder.node, readThrough: index, keyedBy: Key.self)
    }
  }

  var codingPath: [any CodingKey] { decoder.codingPath }

  var allKeys: [Key] {
    decoder.failingLater(or: []) {
      let isObject = try reader.isModelObject(decoder.node)
      return try reader.texts(of: index.keys).filter { !isObject || $0 != "$class" }.compactMap(Key.init)
    }
  }

  func contains(_ key: Key) -> Bool {
    decoder.failingLater(or: false) { try index.node(forKey: key.stringValue, in: reader) != nil }
  }

  func decodeNil(forKey key: Key) throws -> Bool { try scalar(key, reader.isNil) }
  func decode(_ type: String.Type, forKey key: Key) throws -> String { try scalar(key) { try reader.string($0) } }
  func decode(_ type: Bool.Type, forKey key: Key) throws -> Bool { try scalar(key) { try reader.bool($0) } }
  func decode(_ type: Int.Type, forKey key: Key) throws -> Int { try scalar(key) { try reader.integer($0) } }
  func decode(_ type: Int128.Type, forKey key: Key) throws -> Int128 { try scalar(key, reader.integer) }
  func decode(_ type: UInt128.Type, forKey key: Key) throws -> UInt128 { try scalar(key, reader.integer) }

  func decode<Value: Decodable>(_ type: Value.Type, forKey key: Key) throws -> Value {
    try decoder.decode(type, from: node(key), at: key)
  }

  func decodeIfPresent<Value: Decodable>(_ type: Value.Type, forKey key: Key) throws -> Value? {
    guard contains(key) else { return nil }
    // `encodeIfPresent` leaves the key out only for the outer nil of a nested optional, so here a stored nil is the
    // inner one.
    if PlanCache.plan(for: type).isOptional, reader.isKeyed { return .some(try decode(type, forKey: key)) }
    return try decodeNil(forKey: key) ? nil : try decode(type, forKey: key)
  }

  func nestedContainer<Nested: CodingKey>(keyedBy type: Nested.Type, forKey key: Key) throws -> KeyedDecodingContainer<
    Nested
  > {
    try superDecoder(forKey: key).container(keyedBy: type)
  }

  func nestedUnkeyedContainer(forKey key: Key) throws -> any UnkeyedDecodingContainer {
    try superDecoder(forKey: key).unkeyedContainer()
  }

  func superDecoder() throws -> any Decoder {
    try decoder.nested(node(AnyCodingKey.superKey), at: AnyCodingKey.superKey)
  }
  func superDecoder(forKey key: Key) throws -> any Decoder { try decoder.nested(node(key), at: key) }

  @inline(__always)
  private func node(_ key: some CodingKey) throws -> Node {
    try decoder.read(Int.self, from: nil, at: key) {
      guard let node = try index.node(forKey: key.stringValue, in: reader) else {
        throw ArchiveError(
          .missingValue, "the archive has no value for this key", remedy: "Make the property optional.")
      }
      return node
    }
  }

  @inline(__always)
  private func scalar<Value>(_ key: Key, _ read: (Node) throws -> Value) throws -> Value {
    let node = try node(key)
    return try decoder.read(Value.self, from: node, at: key) { try read(node) }
  }
}

/// The unkeyed decoding container.
struct UnkeyedReader: UnkeyedDecodingContainer {
  let decoder: ValueDecoder
  let elements: Elements
  var currentIndex = 0

  var codingPath: [any CodingKey] { decoder.codingPath }
  var count: Int? { elements.count }
  var isAtEnd: Bool { currentIndex >= elements.count }

  mutating func decodeNil() throws -> Bool {
    let node = try current()
    let isNil = try decoder.read(Bool.self, from: node, at: PositionKey(intValue: currentIndex)) {
      try decoder.session.reader.isNil(node)
    }
    if isNil { currentIndex += 1 }
    return isNil
  }

  mutating func decode(_ type: Int128.Type) throws -> Int128 { try next(type) }
  mutating func decode(_ type: UInt128.Type) throws -> UInt128 { try next(type) }
  mutating func decode<Value: Decodable>(_ type: Value.Type) throws -> Value { try next(type) }

  mutating func nestedContainer<Nested: CodingKey>(keyedBy type: Nested.Type) throws -> KeyedDecodingContainer<Nested> {
    try advance { try $0.container(keyedBy: type) }
  }

  mutating func nestedUnkeyedContainer() throws -> any UnkeyedDecodingContainer {
    try advance { try $0.unkeyedContainer() }
  }
  mutating func superDecoder() throws -> any Decoder { try advance { $0 } }

  private func current() throws -> Node {
    try decoder.read(Int.self, from: nil, at: PositionKey(intValue: currentIndex)) {
      guard !isAtEnd else { throw ArchiveError(.typeMismatch, "the stored array is too short") }
      return try decoder.session.reader.element(currentIndex, of: elements)
    }
  }

  private mutating func next<Value>(_ type: Value.Type) throws -> Value {
    let value = try decoder.decode(type, from: current(), at: PositionKey(intValue: currentIndex))
    currentIndex += 1
    return value
  }

  private mutating func advance<Result>(_ open: (ValueDecoder) throws -> Result) throws -> Result {
    let result = try open(decoder.nested(current(), at: PositionKey(intValue: currentIndex)))
    currentIndex += 1
    return result
  }
}

/// The single-value decoding container.
struct SingleReader: SingleValueDecodingContainer {
  let decoder: ValueDecoder

  var codingPath: [any CodingKey] { decoder.codingPath }

  func decodeNil() -> Bool { decoder.failingLater(or: false) { try decoder.session.reader.isNil(decoder.node) } }
  func decode(_ type: Int128.Type) throws -> Int128 { try value(type) }
  func decode(_ type: UInt128.Type) throws -> UInt128 { try value(type) }

  func decode<Value: Decodable>(_ type: Value.Type) throws -> Value {
    // A wrapper type may have called the value's own `encode(to:)`, which writes its `Codable` form instead of the
    // Foundation class. In that case, decode it with its own `init(from:)`.
    let plan = PlanCache.plan(for: type)
    guard let family = plan.foundationClass?.family, decoder.session.reader.isKeyed, !plan.reachesInstances else {
      return try value(type)
    }
    let stored = try decoder.read(type, from: decoder.node, at: nil) {
      try decoder.session.reader.storedClass(of: decoder.node).family
    }
    let isOwnForm =
      stored != family && (family == .date ? stored == .number : stored == .array || stored == .dictionary)
    return isOwnForm ? try Value(from: decoder) : try value(type)
  }

  private func value<Value>(_ type: Value.Type) throws -> Value {
    // `UUID(from:)` and `Date(from:)` ask for a string and a number, so convert a stored `NSUUID` or `NSDate` to those.
    if decoder.node.kind == .dictionary, type == String.self || type == Double.self {
      let family = decoder.failingLater(or: nil) {
        try decoder.session.reader.foundationClass(of: decoder.node)?.family
      }
      if family == .uuid, type == String.self { return same(try value(UUID.self).uuidString) }
      if family == .date, type == Double.self { return same(try value(Date.self).timeIntervalSinceReferenceDate) }
    }
    return try decoder.decode(type, from: decoder.node, at: nil)
  }
}
