// Like all plans these are `@unchecked Sendable` because they never change once built; see `AnyPlan`.

/// An `@Archivable` struct or enum.
final class RecordPlan<Value: Archivable>: Plan<Value>, @unchecked Sendable {
  private let record: RecordLayout
  private let decodable = Value.self as? any Decodable.Type

  override init(_ builder: inout PlanBuilder) {
    record = RecordLayout(Value._archiveSchema, of: Value.self, id: builder.nextID())
    super.init(&builder)
    layout = record
    names = record.levels[0].names
  }

  /// An enum case without payload is stored as its bare name.
  override var isSelfNaming: Bool { !record.isEnum }

  override func encode(_ value: Value, to session: EncodingSession) throws -> Reference {
    try session.descend()
    defer { session.ascend() }
    let writer = try session.beginRecord(self, layout: record)
    try value._archiveFields(to: writer)
    return try session.endRecord(writer, layout: record)
  }

  override func decode(_ node: Node, from session: DecodingSession) throws -> Value {
    try session.descend()
    defer { session.ascend() }
    if try session.select(for: node, declared: self) == nil {
      if let (name, payload) = try session.renamedCodableCase(in: node, layout: record) {
        return try session.withRecord(payload, layout: record) { reader in
          session.slots[reader.start + record.caseSlot] = .stored(index: Int32(name))
          return try Value(_archive: reader)
        }
      }
      if let decodable, let earlier = try session.earlierCodable(decodable, from: node, plan: self, layout: record),
        let value = earlier as? Value
      {
        return value
      }
    }
    return try session.withRecord(node, layout: record) { try Value(_archive: $0) }
  }

  override func findInstances(in node: Node, from session: DecodingSession, into found: inout [StoredInstance]) throws {
    guard try session.select(for: node, declared: self) != nil else { return }
    try session.descend()
    defer { session.ascend() }
    try session.findInstances(inRecord: node, layout: record, into: &found)
  }
}

/// An enum with raw values, an option set or the like: stored as its raw value.
final class RawValuePlan<Value: RawRepresentable>: Plan<Value>, @unchecked Sendable {
  /// For an `@Archivable` enum, reads a case by its name or a former one.
  private let byName: AnyPlan?
  private var raw: Plan<Value.RawValue> { children[0].typed(as: Value.RawValue.self) }

  init(byName: AnyPlan? = nil, _ builder: inout PlanBuilder) {
    self.byName = byName
    super.init(&builder)
    if let byName { names = byName.names }
  }

  override func link(_ builder: inout PlanBuilder) {
    children = [builder.plan(for: Value.RawValue.self)]
    byName?.link(&builder)
  }

  override var inlineKind: InlineKind? { raw.inlineKind }

  override func encode(_ value: Value, to session: EncodingSession) throws -> Reference {
    try session.descend()
    defer { session.ascend() }
    return try raw.encode(value.rawValue, to: session)
  }

  override func encodeField(_ value: Value, to session: EncodingSession) throws -> Leaf {
    try raw.encodeField(value.rawValue, to: session)
  }

  override func decode(_ node: Node, from session: DecodingSession) throws -> Value {
    try session.descend()
    defer { session.ascend() }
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
}

/// `Any`, `AnyHashable` or a protocol: the archive names the real type, which must be listed.
final class ExistentialPlan<Value>: Plan<Value>, @unchecked Sendable {
  private let isUntyped = [Any.self, AnyHashable.self, AnyObject.self].contains { $0 == Value.self }

  override var isReference: Bool { true }
  override var acceptsNSNull: Bool { isUntyped }
  override var isFoundationValue: Bool { isUntyped }

  /// Conformance can only be checked on a value, so any type that was listed gets that far.
  override func admits(_ other: AnyPlan) -> Bool { true }

  override func object(of value: Value) throws -> AnyObject? {
    let inner = Self.unboxed(value)
    return Swift.type(of: inner) is AnyClass ? inner as AnyObject : try super.object(of: value)
  }

  override func encode(_ value: Value, to session: EncodingSession) throws -> Reference {
    let inner = Self.unboxed(value)
    let plan = PlanCache.plan(forErased: Swift.type(of: inner))
    try session.descend()
    defer { session.ascend() }
    if isUntyped, plan.hidesTypes, let loosened = Self.loosened(inner, plan: plan) {
      return try PlanCache.plan(forErased: loosened.type).encodeErased(loosened.value, to: session)
    }
    let isCollection = plan.hasEmptyValue && !plan.isOptional || plan.foundationClass?.family.holdsObjects == true
    if isCollection { session.instances.collectionDepth += 1 }
    defer { if isCollection { session.instances.collectionDepth -= 1 } }
    guard session.instances.collectionDepth <= session.options.limits.maxDepth else {
      throw session.options.limits.depthError(at: "in a collection")
    }
    let stored = try plan.encodeErased(inner, to: session)
    let needsNoName = plan.isSelfNaming || (isUntyped && (plan.isFoundationValue || plan.isOptional))
    return needsNoName ? stored : try session.wrap(stored, naming: plan)
  }

  override func decode(_ node: Node, from session: DecodingSession) throws -> Value {
    let scope = try isUntyped ? session.allowList.untypedScope : session.allowList.protocolScope
    if node.kind == .null, Value.self == Any.self, let nothing = Any?.none as Any as? Value { return nothing }
    let found = isUntyped && node.isString ? try session.string(node) : try session.untyped(node, in: scope)
    guard let value = found as? Value else { throw session.mismatch(node, expected: "\(type)") }
    return value
  }

  override func stableOrder(of values: [Value], in session: EncodingSession) throws -> [Int] {
    let texts = values.compactMap { Self.unboxed($0) as? String }
    return texts.count == values.count ? texts.byteOrder : try super.stableOrder(of: values, in: session)
  }

  override func findInstances(in node: Node, from session: DecodingSession, into found: inout [StoredInstance]) throws {
    let scope = try isUntyped ? session.allowList.untypedScope : session.allowList.protocolScope
    guard let (plan, value) = try session.namedValue(node, in: scope), plan.layout != nil else { return }
    try plan.findInstances(in: value, from: session, into: &found)
  }

  /// A collection or optional with members of type `Any`, so that each is stored with its type's name.
  private static func loosened(_ value: Any, plan: AnyPlan) -> (value: Any, type: Any.Type)? {
    if plan.isOptional { return (Mirror(reflecting: value).children.first?.value as Any, Any?.self) }
    if plan.children.count == 2 { return (value as? [AnyHashable: Any]).map { ($0, [AnyHashable: Any].self) } }
    if plan.hashedChild != nil { return (value as? Set<AnyHashable>).map { ($0, Set<AnyHashable>.self) } }
    return (value as? [Any]).map { ($0, [Any].self) }
  }

  private static func unboxed(_ value: Value) -> Any {
    let erased: Any = value
    return Swift.type(of: erased) == AnyHashable.self ? (erased as? AnyHashable)?.base ?? erased : erased
  }
}

extension AnyPlan {
  /// Whether this is a collection or optional whose members' stored forms do not say what they are.
  fileprivate var hidesTypes: Bool {
    hasEmptyValue
      && children.contains {
        $0.hasEmptyValue
          ? $0.hidesTypes : !($0.isFoundationValue || $0.isSelfNaming || $0.isReference && !($0.type is AnyClass))
      }
  }
}

extension ArchiveError {
  static func unknownCase(of type: Any.Type) -> ArchiveError {
    ArchiveError(
      .typeMismatch, "the stored value is no case of \(type)",
      remedy: "If the case was renamed, give it its former name with @ArchiveKey.")
  }
}
