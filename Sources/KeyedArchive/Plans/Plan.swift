import Synchronization

/// How one type is encoded and decoded, worked out once and shared by all threads.
///
/// `@unchecked Sendable` is safe because a plan changes only while `PlanCache` builds it under its lock.
class AnyPlan: @unchecked Sendable {
  /// How a scalar stands directly in its object, as `encode(_:forKey:)` writes it.
  enum InlineKind { case bool, integer, float, double }

  final let type: Any.Type
  final let id: Int32
  final var names: TypeNames
  final var layout: RecordLayout?
  final var foundationClass: FoundationClass?
  /// The plans of elements and properties.
  final var children: [AnyPlan] = []
  /// The types that the model lists with `@ArchiveAllowed`.
  final var listed: [AnyPlan] = []
  /// Whether a value can hold an object that has an identity.
  final var reachesInstances = false
  /// Whether building a value hashes such an object.
  final var hashesInstances = false
  /// Whether a value can hold objects other than through the declared properties of `@Archivable` types.
  final var hidesInstances = false
  /// Whether this is an `@Archivable` class whose objects can hold others, or whose migrations can decode some.
  final var hasLinks = false
  /// Whether this is or holds a model that is isolated to the main actor.
  final var needsMainActor = false
  /// False for a type that is no class and of which no value can ever be archived.
  final var isArchivable = true
  /// Whether any object of this class has been loaded with ``Leftovers``.
  final let hasLeftovers = Atomic(false)
  private let lazyTemplate = MadeOnce<Template>()
  private let lazyFastPath = MadeOnce<FastPath>()

  init(type: Any.Type, builder: inout PlanBuilder) {
    self.type = type
    id = builder.nextID()
    names = TypeNames(of: type)
  }

  var isReference: Bool { false }
  /// Whether values can hold others that `children` does not list.
  var hasHiddenChildren: Bool { false }
  var hashedChild: AnyPlan? { nil }
  var hasEmptyValue: Bool { false }
  var isOptional: Bool { false }
  /// The plan of what an optional holds, and for any other type this one.
  final var unwrapped: AnyPlan { isOptional ? children[0] : self }
  var acceptsNSNull: Bool { false }
  var inlineKind: InlineKind? { nil }
  /// Whether the stored form is one of Foundation's, which needs no type to be read.
  var isFoundationValue: Bool { foundationClass != nil }
  /// Whether the stored form carries this type's name.
  var isSelfNaming: Bool { false }
  /// Whether this is ArchiveKit's own way to read one of Apple's classes, which gives way to a user's.
  var isNative: Bool { false }
  /// For a class: whether it is the program's own, and none of Foundation's.
  final var isModelClass: Bool { foundationClass == nil && !isNative }
  /// Whether it reads an object of an unknown subclass without losing anything.
  var readsSubclasses: Bool { false }
  /// The `@Archivable` type that an archive with this root is likely to open with.
  var usualOpening: AnyPlan? { layout?.isEnum == false && layout?.problem == nil ? self : nil }
  var isArray: Bool { false }
  /// Whether this is a number or a Boolean.
  var isNumber: Bool { false }
  /// The names of the class and its superclasses.
  var storedAncestry: [String] { [names.current] }

  /// What archives with a root of this type usually begin with.
  final var template: Borrowed<Template> { lazyTemplate.value { Template(root: self) } }
  /// For archives with a root of this type.
  final var fastPath: Borrowed<FastPath> { lazyFastPath.value { FastPath(root: self) } }

  /// How the archiver stores this type. It throws ``FastPath/Declined`` for one that only the general path codes.
  func storedForm(in builder: inout FormTable.Builder) throws -> StoredForm { throw FastPath.Declined() }

  /// Finds the plans of the parts. That comes after the initialiser, since a type can contain itself.
  func link(_ builder: inout PlanBuilder) {
    if let type = type as? AnyClass, layout == nil, isFoundations(type) {
      children = NativeClass.all.filter { ancestry(of: $0.type).dropFirst().contains { $0 == type } }
        .map { builder.plan(for: $0.type) }
    }
    guard let layout else { return }
    children = layout.link(&builder)
    listed = layout.levels.flatMap(\.allowedTypes).map { builder.plan(for: $0) }
  }

  /// Whether a value of `other` may stand where this type is declared.
  func admits(_ other: AnyPlan) -> Bool { false }

  func encodeErased(_ value: Any, to session: EncodingSession) throws -> Reference { throw unsupported }

  func encodeErasedField(_ value: Any, to session: EncodingSession) throws -> Leaf { throw unsupported }

  func decodeErased(_ node: Node, from session: DecodingSession) throws -> Any { throw unsupported }

  func erasedObject(of value: Any) throws -> AnyObject? { throw unsupported }

  /// A value that a migration supplied, as this type.
  func convert(_ value: Any, in session: DecodingSession) throws -> Any { throw unsupported }

  func needsConversion(_ value: Any) -> Bool { true }

  func erasedEmptyValue() throws -> Any { throw unsupported }

  /// Writes an object of exactly this class into its reserved place.
  func write(_ object: AnyObject, at place: Reference, to session: EncodingSession) throws { throw unsupported }

  /// Creates an object of exactly this class, which the allow-list has accepted.
  func make(_ node: Node, from session: DecodingSession) throws -> AnyObject { throw unsupported }

  var unsupported: ArchiveError {
    if nestsTooDeep(type) {
      return ArchiveError(.limit, "generic arguments nest deeper than \(maxGenericDepth) levels")
    }
    if type == PlistValue.self || type == ArchiveGraph.self {
      return ArchiveError(
        .unsupported, "\(type) stands for a whole file",
        remedy: "Use its init(data:) and encoded(as:), with loadData and saveData.")
    }
    return ArchiveError(
      .unsupported, "\(type) cannot be archived",
      remedy: "Make it @Archivable, Codable or NSSecureCoding, or mark the property @ArchiveIgnored.")
  }

  /// This plan and all that it refers to.
  final var closure: [AnyPlan] {
    var found = [self]
    var seen: Set = [id]
    var next = 0
    while next < found.count {
      found += (found[next].children + found[next].listed).filter { seen.insert($0.id).inserted }
      next += 1
    }
    return found
  }
}

/// Used as it is for a type that cannot be archived. Subclasses are `Sendable` for the reason that `AnyPlan` gives.
class Plan<Value>: AnyPlan, @unchecked Sendable {
  init(_ builder: inout PlanBuilder) { super.init(type: Value.self, builder: &builder) }

  func encode(_ value: Value, to session: EncodingSession) throws -> Reference { throw unsupported }

  /// Whether the archive of this value needs all that the type's ``template`` has.
  func fitsTemplate(_ value: Value) -> Bool { true }

  /// As the value of an object's key, where scalars stand inline.
  func encodeField(_ value: Value, to session: EncodingSession) throws -> Leaf { try encode(value, to: session).leaf }

  /// As a member of a collection.
  func encodeElement(_ value: Value, to session: EncodingSession) throws -> Reference { try encode(value, to: session) }

  func decode(_ node: Node, from session: DecodingSession) throws -> Value { throw unsupported }

  /// Writes on the fast path what the `encode` methods write on the general one.
  func write(_ value: Value, as role: FastWriter.Role, to writer: FastWriter) throws -> Leaf {
    throw FastPath.Declined()
  }

  /// Makes on the fast path the value that the scanner has found in this type's stored form.
  func read(_ token: Token, from tape: BorrowedValue<Tape>) throws -> Value { throw FastPath.Declined() }

  /// What a property holds while it waits for its value.
  func emptyValue() throws -> Value { throw unsupported }

  /// The object that a weak or conditional property refers to.
  func object(of value: Value) throws -> AnyObject? {
    throw ArchiveError(.unsupported, "\(type) is not a reference", remedy: "Remove @ArchiveConditional.")
  }

  /// The positions of `values` in an order that does not depend on hashing.
  func stableOrder(of values: [Value], in session: EncodingSession) throws -> [Int] {
    try session.orderByContent(values, plan: self)
  }

  /// False where values cannot be chosen to collide.
  var hashesWeakly: Bool { true }

  /// The value for a dictionary key of a plain plist, where every key is text.
  func value(forPlainKey key: String) -> Value? { nil }

  final override func encodeErased(_ value: Any, to session: EncodingSession) throws -> Reference {
    guard let value = value as? Value else { throw unsupported }
    return try encode(value, to: session)
  }

  final override func encodeErasedField(_ value: Any, to session: EncodingSession) throws -> Leaf {
    guard let value = value as? Value else { throw unsupported }
    return try encodeField(value, to: session)
  }

  final override func decodeErased(_ node: Node, from session: DecodingSession) throws -> Any {
    try decode(node, from: session)
  }

  final override func erasedObject(of value: Any) throws -> AnyObject? { try (value as? Value).flatMap(object) }

  final override func convert(_ value: Any, in session: DecodingSession) throws -> Any {
    if let value = value as? Value { return value }
    let scratch = try ScratchArchive.open(for: .conversion, options: session.options, root: self) {
      try PlanCache.plan(forErased: Swift.type(of: value)).encodeErased(value, to: $0)
    }
    return try scratch.run { root in
      try session.cycles.adopting(scratch.cycles) { try decode(root, from: scratch) }
    }
  }

  final override func needsConversion(_ value: Any) -> Bool { !(value is Value) }

  final override func erasedEmptyValue() throws -> Any { try emptyValue() }
}

extension AnyPlan {
  /// This plan with its value type, which must be `Value`.
  @inline(__always)
  final func typed<Value>(as _: Value.Type) -> Plan<Value> {
    precondition(type == Value.self)
    // Every plan for `Value` is a `Plan<Value>`; a checked cast would look up generic metadata on each call.
    return Unmanaged<Plan<Value>>.fromOpaque(Unmanaged.passUnretained(self).toOpaque()).takeUnretainedValue()
  }
}
