/// Offers one stored value to a `Decodable`.
final class ValueDecoder: Decoder {
  let session: DecodingSession
  let node: Node
  /// The way from the value's own decoder to this nested one.
  let steps: [any CodingKey]
  /// Whether the node's class is known to be the type being decoded.
  let isVetted: Bool
  /// Collects the key types that are asked for, if set.
  var codingKeys: CodingKeyTypes?

  init(session: DecodingSession, node: Node, steps: [any CodingKey] = [], isVetted: Bool = false) {
    self.session = session
    self.node = node
    self.steps = steps
    self.isVetted = isVetted
  }

  var codingPath: [any CodingKey] { session.codingPath + steps }
  var userInfo: [CodingUserInfoKey: Any] { [:] }

  func container<Key: CodingKey>(keyedBy type: Key.Type) throws -> KeyedDecodingContainer<Key> {
    codingKeys?.types.append(type)
    return try read([String: Int].self, from: node, at: nil) {
      var entries = try session.reader.fields(of: node)
      // An object of another class is read only if it has one of the keys. A wrong type must not load as an empty value.
      if !isVetted, try session.reader.isModelObject(node),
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

  /// Runs one step of decoding, and gives its error the form and the path that a `Decodable` expects.
  ///
  /// The key is a closure because making it an optional or an existential costs as much as reading a value.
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
      // Nested containers can follow a cycle without decoding any value.
      try session.reader.descend()
      session.reader.ascend()
      guard steps.count < session.reader.limits.maxDepth else {
        throw session.reader.limits.depthError(at: "in a value")
      }
      return ValueDecoder(session: session, node: node, steps: steps + [key])
    }
  }

  /// For requirements that cannot throw. A failure ends the decode later.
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
      try make(ValueDecoder(session: session, node: wrapped ?? node, isVetted: isOwn && wrapped == nil))
    }
  }

  /// The same for a class, of which each entry is made once.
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
