/// The plan for `Any`, `AnyObject`, `AnyHashable` or a protocol type. The archive names the value's actual type, which
/// the allow-list must permit.
///
/// `@unchecked Sendable` is safe because a plan never changes once it is built. See `AnyPlan`.
final class ExistentialPlan<Value>: Plan<Value>, @unchecked Sendable {
  private let isUntyped = [Any.self, AnyHashable.self, AnyObject.self].contains { $0 == Value.self }

  override var isReference: Bool { true }
  override var acceptsNSNull: Bool { isUntyped }
  override var isFoundationValue: Bool { isUntyped }

  /// Returns true for every type. Conformance to the protocol can only be checked on a value, so `decode` checks it by
  /// casting.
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
    try session.noteChoice(of: plan, for: self)
    if Value.self == AnyHashable.self {
      if plan.type == Decimal.self { try refuseOnLinux("hashes an NSDecimalNumber", instead: "Decimal") }
      if plan.hasEmptyValue, !plan.isOptional {
        try refuseOnLinux("casts an NSDictionary whose key is a collection", instead: "\(plan.type), not AnyHashable")
      }
    }
    if let key = plan.hashedChild {
      if key.foundationClass?.family == .decimal {
        try refuseOnLinux("hashes an NSDecimalNumber", instead: "a typed collection")
      }
      if plan.children.count == 2, key.hasEmptyValue, !key.isOptional {
        try refuseOnLinux("casts an NSDictionary whose key is a collection", instead: "a typed Swift dictionary")
      }
    }
    if isUntyped, plan.hidesTypes, let loosened = Self.loosened(inner, plan: plan) {
      return try PlanCache.plan(forErased: loosened.type).encodeErased(loosened.value, to: session)
    }
    let isCollection = plan.hasEmptyValue && !plan.isOptional || plan.foundationClass?.family.holdsObjects == true
    let outerDepth = session.instances.collectionDepth
    let outerLink = session.instances.link
    defer {
      session.instances.collectionDepth = outerDepth
      session.instances.link = outerLink
    }
    if isCollection {
      session.instances.collectionDepth += 1
      session.hideLink()
    }
    guard session.instances.collectionDepth <= session.options.limits.maxDepth else {
      throw session.options.limits.depthError(at: "in a collection")
    }
    let stored =
      try isCollection
      ? session.inUntypedCollection(plan) { try plan.encodeErased(inner, to: session) }
      : plan.encodeErased(inner, to: session)
    let needsNoName = plan.isSelfNaming || (isUntyped && (plan.isFoundationValue || plan.isOptional))
    return needsNoName ? stored : try session.wrap(stored, naming: plan)
  }

  override func decode(_ node: Node, from session: DecodingSession) throws -> Value {
    let scope = try isUntyped ? session.classes.allowList.untypedScope : session.classes.allowList.protocolScope
    if node.kind == .null, Value.self == Any.self, let nothing = Any?.none as Any as? Value { return nothing }
    var found = isUntyped && node.isString ? try session.reader.string(node) : try session.untyped(node, in: scope)
    if Value.self == AnyHashable.self { found = try Self.swiftValue(of: found, from: node, in: session) }
    guard let value = found as? Value else { throw session.reader.mismatch(node, expected: "\(type)") }
    return value
  }

  override func stableOrder(of values: [Value], in session: EncodingSession) throws -> [Int] {
    let texts = values.compactMap { Self.unboxed($0) as? String }
    return texts.count == values.count ? texts.byteOrder : try super.stableOrder(of: values, in: session)
  }

  /// Converts a decoded Foundation object to its Swift value type, for an `AnyHashable`. On Linux the two have
  /// different hashes, and programs look keys up by the Swift value.
  private static func swiftValue(of object: Any, from node: Node, in session: DecodingSession) throws -> Any {
    let reader = session.reader
    switch node.kind {
    case .bool: return try reader.bool(node)
    case .integer:
      let number: Int128 = try reader.integer(node)
      if let small = Int(exactly: number) { return small }
      return number < 0 ? Int64(clamping: number) as Any : UInt64(clamping: number)
    case .real: return try reader.double(node)
    case .data: return try reader.data(node)
    default: break
    }
    guard Swift.type(of: object) is AnyClass, let known = FoundationClass(Swift.type(of: object as AnyObject)) else {
      return object
    }
    return switch known.family {
    case .date: try Date(node, in: session)
    case .url: try URL(node, in: session)
    case .uuid: try UUID(node, in: session)
    default: object
    }
  }

  /// Returns a collection or optional with its members' type erased to `Any`, so that each member is stored with the
  /// name of its type.
  private static func loosened(_ value: Any, plan: AnyPlan) -> (value: Any, type: Any.Type)? {
    if plan.isOptional { return (Mirror(reflecting: value).children.first?.value as Any, Any?.self) }
    if plan.children.count == 2 { return (value as? [AnyHashable: Any]).map { ($0, [AnyHashable: Any].self) } }
    if plan.hashedChild != nil { return (value as? Set<AnyHashable>).map { ($0, Set<AnyHashable>.self) } }
    return (value as? [Any]).map { ($0, [Any].self) }
  }

  private static func unboxed(_ value: Value) -> Any {
    let erased = removingObjectiveCBox(value)
    return Swift.type(of: erased) == AnyHashable.self ? (erased as? AnyHashable)?.base ?? erased : erased
  }
}

extension AnyPlan {
  /// Whether this is a collection or optional whose members cannot be decoded without knowing their declared type.
  fileprivate var hidesTypes: Bool {
    hasEmptyValue
      && children.contains {
        $0.hasEmptyValue
          ? $0.hidesTypes : !($0.isFoundationValue || $0.isSelfNaming || $0.isReference && !($0.type is AnyClass))
      }
  }
}
