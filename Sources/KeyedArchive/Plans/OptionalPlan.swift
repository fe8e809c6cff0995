/// The plan for an optional. Nil is stored as `$null`. In a nested optional, the outer `.some` is stored as an array of
/// one element, so that `.some(nil)` and `nil` stay distinct.
///
/// `@unchecked Sendable` is safe because a plan never changes once it is built. See `AnyPlan`.
final class OptionalPlan<Wrapped>: Plan<Wrapped?>, @unchecked Sendable {
  private let wrapped: Plan<Wrapped>
  private let isNested: Bool

  override init(_ builder: inout PlanBuilder) {
    wrapped = builder.typedPlan(for: Wrapped.self)
    isNested = wrapped.isOptional
    super.init(&builder)
    children = [wrapped]
  }

  override var hasEmptyValue: Bool { true }
  override var isOptional: Bool { true }
  override var isFoundationValue: Bool { wrapped.isFoundationValue }
  override var isSelfNaming: Bool { wrapped.isSelfNaming }

  override func emptyValue() -> Wrapped? { nil }

  override func object(of value: Wrapped?) throws -> AnyObject? { try value.flatMap(wrapped.object) }

  override func encode(_ value: Wrapped?, to session: EncodingSession) throws -> Reference {
    guard let value else { return session.null }
    guard isNested else { return try wrapped.encode(value, to: session) }
    return try session.collection(.array) { session.stack.append(try wrapped.encodeElement(value, to: session).leaf) }
  }

  /// Writes nil in a collection as `NSNull`, since Foundation's unarchiver drops `$null` from collections.
  override func encodeElement(_ value: Wrapped?, to session: EncodingSession) throws -> Reference {
    value == nil && !wrapped.acceptsNSNull ? try session.nsNull() : try encode(value, to: session)
  }

  override func decode(_ node: Node, from session: DecodingSession) throws -> Wrapped? {
    guard let inner = try unwrap(node, from: session) else { return .none }
    return .some(try wrapped.decode(inner, from: session))
  }

  override func storedForm(in builder: inout FormTable.Builder) throws -> StoredForm {
    guard !isNested else { throw FastPath.Declined() }
    return try builder.optional(of: wrapped)
  }

  override func write(_ value: Wrapped?, as role: FastWriter.Role, to writer: FastWriter) throws -> Leaf {
    if let value { return try wrapped.write(value, as: .entry, to: writer) }
    return role == .element ? try writer.nsNull().leaf : writer.null.leaf
  }

  override func read(_ token: Token, from tape: BorrowedValue<Tape>) throws -> Wrapped? {
    guard token.count == 1 else { return .none }
    return .some(try wrapped.read(tape.value[token.start], from: tape))
  }

  private func unwrap(_ node: Node, from session: DecodingSession) throws -> Node? {
    let reader = session.reader
    if node.kind == .null { return nil }
    if try !wrapped.acceptsNSNull && reader.isNil(node) { return nil }
    guard isNested, try reader.foundationClass(of: node)?.family == .array else { return node }
    let box = try reader.elements(of: node)
    guard box.count == 1 else { throw reader.mismatch(node, expected: "a nested optional") }
    return try reader.element(0, of: box)
  }
}

extension Optional: BuiltInArchiving {
  static func makePlan(_ builder: inout PlanBuilder) -> AnyPlan { OptionalPlan<Wrapped>(&builder) }
}
