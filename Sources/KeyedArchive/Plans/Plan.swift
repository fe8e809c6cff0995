import Synchronization

/// A "plan" says how one Swift type is encoded and decoded. ``PlanCache`` builds it once, and all threads share it.
///
/// This is the type-erased base class. ``Plan`` adds the typed methods, and has a subclass for each kind of type.
///
/// `@unchecked Sendable` is safe because a plan changes only while `PlanCache` builds it under its lock. The
/// exceptions, `hasLeftovers` and the two `MadeOnce` properties, are atomic.
class AnyPlan: @unchecked Sendable {
  /// The kinds of scalar that are stored directly in their object, as `NSCoder.encode(_:forKey:)` writes them.
  enum InlineKind { case bool, integer, float, double }

  final let type: Any.Type
  final let id: Int32
  final var names: TypeNames
  /// The fields of an `@Archivable` type. Nil for any other type, and for an enum that is stored as its raw value.
  final var layout: RecordLayout?
  final var foundationClass: FoundationClass?
  /// The plans of the type's elements or properties.
  final var children: [AnyPlan] = []
  /// The types that the model lists with `@ArchiveAllowed`.
  final var listed: [AnyPlan] = []
  /// Whether a value can be or hold an object whose identity the archive preserves.
  final var reachesInstances = false
  /// Whether decoding a value hashes an object whose identity the archive preserves, as a set of objects does.
  final var hashesInstances = false
  /// Whether a value can hold objects other than through the declared properties of `@Archivable` types.
  final var hidesInstances = false
  /// Whether this is an `@Archivable` class whose objects can hold other objects, or whose migrations can decode some.
  final var hasLinks = false
  /// Whether the type is or holds a model that is isolated to the main actor.
  final var needsMainActor = false
  /// Whether a value of this type can ever be archived, which is false for a closure, say. It stays true for a class.
  final var isArchivable = true
  /// Whether any object of this class has been loaded with ``Leftovers``. If not, saving skips the lookup in
  /// `LeftoverTable`.
  final let hasLeftovers = Atomic(false)
  private let lazyTemplate = MadeOnce<Template>()
  private let lazyFastPath = MadeOnce<FastPath>()

  init(type: Any.Type, builder: inout PlanBuilder) {
    self.type = type
    id = builder.nextID()
    names = TypeNames(of: type)
  }

  /// Whether a value itself can be an object whose identity the archive preserves.
  var isReference: Bool { false }
  /// Whether values can hold types that `children` does not list, as a `Codable` value can.
  var hasHiddenChildren: Bool { false }
  /// The plan of a set's members or a dictionary's keys.
  var hashedChild: AnyPlan? { nil }
  /// Whether the type is an optional or a collection, and so has an empty value. A property holds that value until the
  /// objects of its reference cycle exist.
  var hasEmptyValue: Bool { false }
  var isOptional: Bool { false }
  /// For an optional, the plan of the wrapped type. For any other type, this plan.
  final var unwrapped: AnyPlan { isOptional ? children[0] : self }
  /// Whether `NSNull` is a value of this type, so that a stored one does not mean nil.
  var acceptsNSNull: Bool { false }
  var inlineKind: InlineKind? { nil }
  /// Whether values are stored as Foundation's classes, which can be read without knowing the Swift type.
  var isFoundationValue: Bool { foundationClass != nil }
  /// Whether the stored form includes this type's name. If not, a value behind a protocol is put in a wrapper object
  /// that names the type.
  var isSelfNaming: Bool { false }
  /// Whether this is ArchiveKit's own reader for one of Apple's classes. A user's type of the same name takes priority.
  var isNative: Bool { false }
  /// Whether this class is the program's own, and not one that ArchiveKit reads itself. Meaningful only for a class.
  final var isModelClass: Bool { foundationClass == nil && !isNative }
  /// Whether this plan can read an object of an unknown subclass without losing anything.
  var readsSubclasses: Bool { false }
  /// The `@Archivable` type that is likely to be written first in an archive with this root. ``Template`` holds that
  /// type's class name and keys.
  var usualOpening: AnyPlan? { layout?.isEnum == false && layout?.problem == nil ? self : nil }
  var isArray: Bool { false }
  /// Whether this is a number or a Boolean.
  var isNumber: Bool { false }
  /// The stored names of the class and its superclasses.
  var storedAncestry: [String] { [names.current] }

  /// The bytes that archives with a root of this type usually begin with. Made on first use.
  final var template: Borrowed<Template> { lazyTemplate.value { Template(root: self) } }
  /// The fast path for archives with a root of this type. Made on first use.
  final var fastPath: Borrowed<FastPath> { lazyFastPath.value { FastPath(root: self) } }

  /// Returns how the archiver stores this type. Throws ``FastPath/Declined`` if only the general path can code it.
  func storedForm(in builder: inout FormTable.Builder) throws -> StoredForm { throw FastPath.Declined() }

  /// Looks up the plans of the type's parts. This is separate from the initialiser because a type can contain itself.
  func link(_ builder: inout PlanBuilder) {
    if let type = type as? AnyClass, layout == nil, isFoundations(type) {
      children = NativeClass.all.filter { ancestry(of: $0.type).dropFirst().contains { $0 == type } }
        .map { builder.plan(for: $0.type) }
    }
    guard let layout else { return }
    children = layout.link(&builder)
    listed = layout.levels.flatMap(\.allowedTypes).map { builder.plan(for: $0) }
  }

  /// Whether a value of the type of `other` is acceptable where this type is declared.
  func admits(_ other: AnyPlan) -> Bool { false }

  func encodeErased(_ value: Any, to session: EncodingSession) throws -> Reference { throw unsupported }

  func encodeErasedField(_ value: Any, to session: EncodingSession) throws -> Leaf { throw unsupported }

  func decodeErased(_ node: Node, from session: DecodingSession) throws -> Any { throw unsupported }

  func erasedObject(of value: Any) throws -> AnyObject? { throw unsupported }

  /// Converts a value that a migration supplied to this type. A value of another type is encoded into a
  /// `ScratchArchive` and decoded again.
  func convert(_ value: Any, in session: DecodingSession) throws -> Any { throw unsupported }

  func needsConversion(_ value: Any) -> Bool { true }

  func erasedEmptyValue() throws -> Any { throw unsupported }

  /// Writes an object of exactly this class into `place`, the entry of `$objects` that was reserved for it.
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

  /// This plan, and every plan that it reaches through `children` and `listed`.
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

/// The typed methods of a plan, which subclasses override. It is used directly for a type that cannot be archived.
///
/// It and its subclasses are `@unchecked Sendable` because a plan never changes once it is built. See `AnyPlan`.
class Plan<Value>: AnyPlan, @unchecked Sendable {
  init(_ builder: inout PlanBuilder) { super.init(type: Value.self, builder: &builder) }

  func encode(_ value: Value, to session: EncodingSession) throws -> Reference { throw unsupported }

  /// Whether the archive of this value uses everything in the type's ``template``. If not, `Template.bare` is used.
  func fitsTemplate(_ value: Value) -> Bool { true }

  /// Encodes a value for an object's key, where scalars are stored inline.
  func encodeField(_ value: Value, to session: EncodingSession) throws -> Leaf { try encode(value, to: session).leaf }

  /// Encodes a value as a member of a collection.
  func encodeElement(_ value: Value, to session: EncodingSession) throws -> Reference { try encode(value, to: session) }

  func decode(_ node: Node, from session: DecodingSession) throws -> Value { throw unsupported }

  /// Writes a value on the fast path (see `FastPath`), with the same result as the `encode` methods have on the general
  /// path.
  func write(_ value: Value, as role: FastWriter.Role, to writer: FastWriter) throws -> Leaf {
    throw FastPath.Declined()
  }

  /// Creates a value on the fast path, from the `Token` that `FormScanner` made for this type's `StoredForm`.
  func read(_ token: Token, from tape: BorrowedValue<Tape>) throws -> Value { throw FastPath.Declined() }

  /// Returns nil or an empty collection, which a property holds until the objects of its reference cycle exist.
  func emptyValue() throws -> Value { throw unsupported }

  /// Returns the object that a weak or conditional property refers to.
  func object(of value: Value) throws -> AnyObject? {
    throw ArchiveError(.unsupported, "\(type) is not a reference", remedy: "Remove @ArchiveConditional.")
  }

  /// Returns the positions of `values` in an order that does not depend on hashing, so that equal sets give equal
  /// bytes.
  func stableOrder(of values: [Value], in session: EncodingSession) throws -> [Int] {
    try session.orderByContent(values, plan: self)
  }

  /// Whether an archive could hold many values with the same hash. If so, collisions are counted when such values are
  /// keys.
  var hashesWeakly: Bool { true }

  /// Parses a dictionary key of this type from text, as a plain plist stores every key. Returns nil if it cannot.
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
  /// Returns this plan as a `Plan<Value>`. Traps unless `Value` is the plan's type.
  @inline(__always)
  final func typed<Value>(as _: Value.Type) -> Plan<Value> {
    precondition(type == Value.self)
    // Every plan for `Value` is a `Plan<Value>`; a checked cast would look up generic metadata on each call.
    return Unmanaged<Plan<Value>>.fromOpaque(Unmanaged.passUnretained(self).toOpaque()).takeUnretainedValue()
  }
}
