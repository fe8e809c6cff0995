/// The `Decoder` through which a `Decodable` reads one stored value on the general path.
final class ValueDecoder: Decoder {
  let session: DecodingSession
  let node: Node
  /// The keys from the `Decodable`'s own decoder to this nested one. They extend the session's coding path.
  let steps: [any CodingKey]
  /// Whether the node is an object whose stored class name fits the type being decoded.
  let hasMatchingClass: Bool
  /// If set, this collects the key types for which containers are requested. See ``EarlierCodable``.
  var codingKeys: CodingKeyTypes?

  init(session: DecodingSession, node: Node, steps: [any CodingKey] = [], hasMatchingClass: Bool = false) {
    self.session = session
    self.node = node
    self.steps = steps
    self.hasMatchingClass = hasMatchingClass
  }

  var codingPath: [any CodingKey] { session.codingPath + steps }
  var userInfo: [CodingUserInfoKey: Any] { [:] }

  func container<Key: CodingKey>(keyedBy type: Key.Type) throws -> KeyedDecodingContainer<Key> {
    codingKeys?.types.append(type)
    return try read([String: Int].self, from: node, at: nil) {
      var entries = try session.reader.fields(of: node)
      // Read an object of another class only if it has one of the type's keys, so that a wrong type does not load as an
      // empty value. Otherwise `entries(of:)` throws the mismatch.
      if !hasMatchingClass, try session.reader.isModelObject(node),
        try !session.reader.texts(of: entries.keys).contains(where: { $0 != "$class" && Key(stringValue: $0) != nil })
      {
        entries = try session.reader.entries(of: node)
      }
      return KeyedDecodingContainer(KeyedReader(decoder: self, index: try KeyIndex(entries, in: session.reader)))
    }
  }

  func unkeyedContainer() throws -> any UnkeyedDecodingContainer {
    try read([Int].self, from: node, at: nil) {
      UnkeyedReader(decoder: self, elements: try session.reader.elements(of: node))
    }
  }

  func singleValueContainer() -> any SingleValueDecodingContainer { SingleReader(decoder: self) }

  /// Runs one step of decoding, and converts any error to the form and path that a `Decodable` expects.
  ///
  /// `key` is an autoclosure because converting it to an optional existential costs as much as reading a value.
  @inline(__always)
  func read<Result>(
    _ type: Any.Type, from node: Node?, at key: @autoclosure () -> (any CodingKey)?, _ body: () throws -> Result
  ) throws
    -> Result
  {
    do {
      try session.reader.checkOpen()
      return try body()
    } catch {
      throw codableError(error, decoding: type, node: node, at: steps + (key().map { [$0] } ?? []))
    }
  }

  func decode<Value>(_ type: Value.Type, from node: Node, at key: @autoclosure () -> (any CodingKey)?) throws -> Value {
    let plan = PlanCache.plan(forErased: type)
    return try read(type, from: node, at: key()) {
      guard !plan.isFoundationValue || plan.reachesInstances, let key = key() else {
        return try session.decode(node, plan: plan)
      }
      session.codingPath += steps + [key]
      defer { session.codingPath.removeLast(steps.count + 1) }
      return try session.decode(node, plan: plan)
    }
  }

  func nested(_ node: Node, at key: some CodingKey) throws -> ValueDecoder {
    try read(Int.self, from: node, at: key) {
      // Check the depth here too, since nested containers can follow a cycle without ever decoding a value.
      try session.reader.descend()
      session.reader.ascend()
      guard steps.count < session.reader.limits.maxDepth else {
        throw session.reader.limits.depthError(at: "in a value")
      }
      return ValueDecoder(session: session, node: node, steps: steps + [key])
    }
  }

  /// Runs `body` for a protocol requirement that cannot throw. On an error it returns `fallback`, and the decode fails
  /// at its end.
  func failingLater<Result>(or fallback: Result, _ body: () throws -> Result) -> Result {
    do {
      try session.reader.checkOpen()
      return try body()
    } catch {
      session.failLater(error)
      return fallback
    }
  }
}

// Running an `init(from:)`.
extension ValueDecoder {
  /// Runs `make`, which calls an `init(from:)`, with a decoder for the node or for the value that the node wraps.
  @inline(__always)
  static func value<Value>(
    from node: Node, plan: AnyPlan, in session: DecodingSession, make: (ValueDecoder) throws -> Value
  )
    throws -> Value
  {
    let reader = session.reader
    try reader.descend()
    defer { reader.ascend() }
    try reader.charge(values: 1)
    let isOwn = try reader.isModelObject(node) && session.classes.bearsName(node, of: plan)
    let wrapped = isOwn ? try reader.field("AK.value", of: node) : nil
    return try session.readings.forgettingFailedReadings(of: wrapped ?? node) {
      try make(ValueDecoder(session: session, node: wrapped ?? node, hasMatchingClass: isOwn && wrapped == nil))
    }
  }

  /// Like `value(from:plan:in:make:)`, for a class. Each entry of `$objects` is decoded only once as this class, so
  /// shared references stay shared.
  static func object(
    from node: Node, plan: AnyPlan, in session: DecodingSession, make: (ValueDecoder) throws -> any Decodable
  )
    throws -> AnyObject
  {
    let identity = node.uid > 0 ? ObjectTable.Identity.codable(SmallCache.key(plan.id, Int(node.uid))) : .none
    if let known = try session.cycles.existing(identity, node, plan: plan) { return known }
    return try session.cycles.completing(node, in: session) {
      try session.cycles.create(identity, node, in: session) {
        try value(from: node, plan: plan, in: session, make: make) as AnyObject
      }
    }
  }
}
