// The plans in this file are `@unchecked Sendable` because a plan never changes once it is built. See `AnyPlan`.

/// The plan for a `Codable` struct or enum. It is stored as ordinary dictionaries and arrays, which Foundation can read
/// without knowing the type.
final class CodablePlan<Value: Codable>: Plan<Value>, @unchecked Sendable {
  private var rawKind: InlineKind?
  /// Codes the type on the fast path, or is nil unless its raw value is of a built-in type. Most types with a raw value
  /// encode just that value.
  private var rawCoding: RawValueCoding<Value>?

  override var hasHiddenChildren: Bool {
    !(Value.self is any RawRepresentable<String>.Type || Value.self is any RawRepresentable<Int>.Type)
  }

  override var inlineKind: InlineKind? { rawKind }

  override func link(_ builder: inout PlanBuilder) {
    func rawType<Model: RawRepresentable>(of _: Model.Type) -> Any.Type { Model.RawValue.self }
    guard let model = Value.self as? any RawRepresentable.Type, rawType(of: model) is any BuiltInArchiving.Type else {
      return
    }
    let raw = builder.plan(for: rawType(of: model))
    rawKind = raw.inlineKind
    rawCoding = RawValueCoding(raw: raw)
  }

  /// Encodes a field. A numeric raw value is stored inline, as the number itself would be.
  override func encodeField(_ value: Value, to session: EncodingSession) throws -> Leaf {
    guard let rawKind else { return try encode(value, to: session).leaf }
    return try session.encodable {
      $0.inlineKind = rawKind
      try value.encode(to: $0)
    }.finishField()
  }

  override func encode(_ value: Value, to session: EncodingSession) throws -> Reference {
    try session.encodable { try value.encode(to: $0) }.finish()
  }

  override func decode(_ node: Node, from session: DecodingSession) throws -> Value {
    try ValueDecoder.value(from: node, plan: self, in: session) { try Value(from: $0) }
  }

  override func storedForm(in builder: inout FormTable.Builder) throws -> StoredForm {
    guard let rawCoding else { throw FastPath.Declined() }
    return try builder.rawValue(of: rawCoding.raw)
  }

  override func write(_ value: Value, as role: FastWriter.Role, to writer: FastWriter) throws -> Leaf {
    guard let rawCoding else { throw FastPath.Declined() }
    try writer.descend()
    defer { writer.ascend() }
    return try rawCoding.write(value, role == .field ? .field : .entry, writer)
  }

  override func read(_ token: Token, from tape: BorrowedValue<Tape>) throws -> Value {
    guard let rawCoding else { throw FastPath.Declined() }
    return try rawCoding.read(token, tape)
  }
}

/// The plan for a struct or enum that is only `Encodable` or only `Decodable`.
final class HalfCodablePlan<Value>: Plan<Value>, @unchecked Sendable {
  private let decodable = Value.self as? any Decodable.Type

  override var hasHiddenChildren: Bool { true }

  override func encode(_ value: Value, to session: EncodingSession) throws -> Reference {
    guard let value = value as? any Encodable else { throw unsupported }
    if decodable == nil { session.audit?.isWriteOnly = true }
    return try session.encodable { try value.encode(to: $0) }.finish()
  }

  override func decode(_ node: Node, from session: DecodingSession) throws -> Value {
    guard let decodable,
      let value = try ValueDecoder.value(from: node, plan: self, in: session, make: decodable.init(from:)) as? Value
    else {
      throw unsupported
    }
    return value
  }
}

/// The plan for a class that is `Encodable`, `Decodable` or both. An object with several references is stored once.
final class CodableClassPlan<Object: AnyObject>: ClassPlan<Object>, @unchecked Sendable {
  private let decodable = Object.self as? any Decodable.Type

  override var isSelfNaming: Bool { false }

  override func write(_ object: AnyObject, at place: Reference, to session: EncodingSession) throws {
    guard let value = object as? any Encodable else { throw unsupported }
    if decodable == nil { session.audit?.isWriteOnly = true }
    try session.encodable { try value.encode(to: $0) }.finish(at: place, as: self)
  }

  override func decode(_ node: Node, from session: DecodingSession) throws -> Object {
    let reader = session.reader
    if try reader.foundationClass(of: node) == nil, let plan = try session.classes.select(for: node, declared: self),
      plan !== self
    {
      try reader.descend()
      defer { reader.ascend() }
      let value = plan.isSelfNaming ? node : try reader.wrappedValue(in: node)
      return try cast(plan.decodeErased(value, from: session), found: node, in: session)
    }
    guard let decodable else { throw unsupported }
    return try cast(
      ValueDecoder.object(from: node, plan: self, in: session, make: decodable.init(from:)), found: node, in: session)
  }
}

extension EncodingSession {
  /// Runs `encode` one level deeper with a new ``ValueEncoder``, and returns that encoder for the caller to finish.
  @inline(__always)
  func encodable(_ encode: (ValueEncoder) throws -> Void) throws -> ValueEncoder {
    try descend()
    let outer = instances.link
    defer {
      instances.link = outer
      ascend()
    }
    hideLink()
    let encoder = ValueEncoder(session: self)
    try encode(encoder)
    return encoder
  }
}
