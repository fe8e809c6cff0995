// The plans in this file are `@unchecked Sendable` because a plan never changes once it is built. See `AnyPlan`.

/// The plan for an `@Archivable` struct or enum.
final class RecordPlan<Value: Archivable>: Plan<Value>, @unchecked Sendable {
  private let record: RecordLayout
  /// Whether `record.problem` is set, cached because this is cheaper to check.
  private let hasProblem: Bool
  private let members = ModelMembers<Value>()
  private let decodable = Value.self as? any Decodable.Type
  /// The plan that reads an enum's archives from before it had the macro, when it was stored as its raw value.
  var earlierRawValue: AnyPlan?

  override init(_ builder: inout PlanBuilder) {
    record = RecordLayout(ModelMembers<Value>.schema, of: Value.self, id: builder.nextID())
    hasProblem = record.problem != nil
    super.init(&builder)
    layout = record
    names = record.levels[0].names
  }

  override func link(_ builder: inout PlanBuilder) {
    super.link(&builder)
    earlierRawValue?.link(&builder)
  }

  /// True for a struct. It is false for an enum, since a case without payload is stored as just the case's name.
  override var isSelfNaming: Bool { !record.isEnum }

  override func encode(_ value: Value, to session: EncodingSession) throws -> Reference {
    if hasProblem, let problem = record.problem { throw problem }
    try session.descend()
    defer { session.ascend() }
    return try session.record(of: self, layout: record) { try members.write(value, $0) }
  }

  override func decode(_ node: Node, from session: DecodingSession) throws -> Value {
    try session.reader.descend()
    defer { session.reader.ascend() }
    guard try session.classes.select(for: node, declared: self) != nil else {
      return try decodeUnnamed(node, from: session)
    }
    if let inner = try session.reader.valueInWrapper(node) { return try decode(inner, from: session) }
    return try session.withRecord(node, layout: record, members.create)
  }

  override func storedForm(in builder: inout FormTable.Builder) throws -> StoredForm { try builder.record(record) }

  override func write(_ value: Value, as role: FastWriter.Role, to writer: FastWriter) throws -> Leaf {
    try writer.record(of: self, layout: record) { try members.write(value, $0) }.leaf
  }

  override func read(_ token: Token, from tape: BorrowedValue<Tape>) throws -> Value {
    try tape.value.checkStack()
    return try members.create(_FieldReader(token, on: tape, layout: record))
  }

  /// Decodes a stored value that is not an object of this type, such as an earlier `Codable` form. It is a separate
  /// function because a function that contains a cast looks up type metadata on every call.
  @inline(never)
  private func decodeUnnamed(_ node: Node, from session: DecodingSession) throws -> Value {
    if let decodable,
      let earlier = try EarlierCodable(session: session).value(decodable, from: node, plan: self, layout: record),
      let value = earlier as? Value
    {
      return value
    }
    if let earlierRawValue, !node.isContainer, try !session.reader.namesOwnCase(node, of: record) {
      return try earlierRawValue.typed(as: Value.self).decode(node, from: session)
    }
    return try session.withRecord(node, layout: record, members.create)
  }
}

/// The plan for a type that is stored as its raw value, such as an enum with raw values or an option set.
final class RawValuePlan<Value: RawRepresentable>: Plan<Value>, @unchecked Sendable {
  /// For an `@Archivable` enum, the plan that reads a case from its name or a former name.
  private let byName: AnyPlan?
  private var raw: Plan<Value.RawValue> {
    get throws {
      guard byName?.layout?.hasVersions != true else {
        throw ArchiveError(
          .unsupported, "\(type) is stored as its raw value, which has no place for a version",
          remedy: "Keep its raw values as they are, or migrate in the type that holds it.")
      }
      return children[0].typed(as: Value.RawValue.self)
    }
  }

  init(byName: AnyPlan? = nil, _ builder: inout PlanBuilder) {
    self.byName = byName
    super.init(&builder)
    if let byName { names = byName.names }
  }

  override func link(_ builder: inout PlanBuilder) {
    children = [builder.plan(for: Value.RawValue.self)]
    byName?.link(&builder)
  }

  override var inlineKind: InlineKind? { children[0].inlineKind }

  override func encode(_ value: Value, to session: EncodingSession) throws -> Reference {
    try session.descend()
    defer { session.ascend() }
    return try raw.encode(value.rawValue, to: session)
  }

  override func encodeField(_ value: Value, to session: EncodingSession) throws -> Leaf {
    try raw.encodeField(value.rawValue, to: session)
  }

  override func decode(_ node: Node, from session: DecodingSession) throws -> Value {
    try session.reader.descend()
    defer { session.reader.ascend() }
    let mayBeName = node.isString && byName != nil
    if !mayBeName || Value.RawValue.self == String.self,
      let value = Value(rawValue: try raw.decode(node, from: session))
    {
      return value
    }
    guard mayBeName, let value = try byName?.decodeErased(node, from: session) as? Value else {
      throw ArchiveError.unknownCase(of: type)
    }
    return value
  }

  override func stableOrder(of values: [Value], in session: EncodingSession) throws -> [Int] {
    try raw.stableOrder(of: values.map(\.rawValue), in: session)
  }

  override func storedForm(in builder: inout FormTable.Builder) throws -> StoredForm { try builder.rawValue(of: raw) }

  override func write(_ value: Value, as role: FastWriter.Role, to writer: FastWriter) throws -> Leaf {
    // Count depth as the general path does: one level, except for the value of a field.
    guard role != .field else { return try raw.write(value.rawValue, as: .field, to: writer) }
    try writer.descend()
    defer { writer.ascend() }
    return try raw.write(value.rawValue, as: .entry, to: writer)
  }

  override func read(_ token: Token, from tape: BorrowedValue<Tape>) throws -> Value {
    let rawValue = try raw.read(token, from: tape)
    if let value = Value(rawValue: rawValue) { return value }
    guard let byName, let name = rawValue as? String, let position = byName.layout?.caseIndex(named: name) else {
      throw FastPath.Declined()
    }
    return try byName.typed(as: Value.self).read(Token(start: 0, count: position), from: tape)
  }
}

extension ArchiveError {
  static func unknownCase(of type: Any.Type) -> ArchiveError {
    ArchiveError(
      .typeMismatch, "the stored value is no case of \(type)",
      remedy: """
        If a later version of the program added it, update the program, or give the enum an @ArchiveFallback case. \
        If it was renamed, give it its former name with @ArchiveKey.
        """)
  }
}
