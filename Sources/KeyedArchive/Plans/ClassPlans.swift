import Synchronization

// The plans in this file are `@unchecked Sendable` because a `Plan` never changes once it is built. See `AnyPlan`.

/// The base class of the plans for class types. It is used directly for a class that cannot be archived itself,
/// although its subclasses may be.
class ClassPlan<Object: AnyObject>: Plan<Object>, @unchecked Sendable {
  private let secureModel = Object.self as? any NSSecureCoding.Type

  override var isReference: Bool { true }
  override var isSelfNaming: Bool { true }
  override var acceptsNSNull: Bool { Object.self == NSObject.self || Object.self == NSNull.self }

  final override func admits(_ other: AnyPlan) -> Bool {
    (other.type as? AnyClass).map(ancestry)?.contains { $0 == Object.self } ?? false
  }

  final override func object(of value: Object) -> AnyObject? { value }

  final override func fitsTemplate(_ value: Object) -> Bool { Swift.type(of: value as AnyObject) == type }

  override func encode(_ value: Object, to session: EncodingSession) throws -> Reference {
    let actual: AnyClass = archivedClass(of: value)
    guard actual != type else { return try session.instance(value, plan: self) }
    let plan = PlanCache.plan(forErased: actual)
    try session.noteChoice(of: plan, for: self)
    let stored = try plan.encodeErased(value, to: session)
    return plan.isSelfNaming ? stored : try session.wrap(stored, naming: plan)
  }

  override func decode(_ node: Node, from session: DecodingSession) throws -> Object {
    try cast(session.untyped(node, in: session.classes.allowList.scope(forDeclared: self)), found: node, in: session)
  }

  @inline(__always)
  final func cast<Found>(_ object: Found, found node: Node, in session: DecodingSession) throws -> Object {
    guard let typed = object as? Object else { throw session.reader.mismatch(node, expected: "\(type)") }
    return typed
  }

  final func checkSecureCoding(trusting trusted: [AnyClass]) throws {
    guard secureModel?.supportsSecureCoding == true || trusted.contains(where: { $0 == type }) else {
      throw ArchiveError(
        .disallowedClass, "\(type) does not support secure coding",
        remedy: "Adopt NSSecureCoding, or, for trusted data only, list the class under trusting:.")
    }
  }

  /// Decodes an object as the allowed class that its stored name selects. Returns nil if the node is a plain or
  /// Foundation value instead, and throws if its class is not allowed.
  @inline(__always)
  final func decodeNamed(_ node: Node, from session: DecodingSession) throws -> Object? {
    guard let plan = try session.classes.select(for: node, declared: self) else { return nil }
    let object = try session.instance(node, plan: plan)
    if Swift.type(of: object) == type { return unsafeDowncast(object, to: Object.self) }
    return try cast(object, found: node, in: session)
  }
}

/// The plan for an `@Archivable` class.
final class ArchivableClassPlan<Object: AnyObject>: ClassPlan<Object>, @unchecked Sendable {
  private let record: RecordLayout
  private let members: ModelMembers<Object>
  private let decodable = Object.self as? any Decodable.Type
  /// The class as `NSCoding`, if it has or inherits a hand-written `init(coder:)`. That initialiser reads the archives
  /// from before the class had the macro.
  private var earlierCoding: (any NSCoding.Type)?
  /// Whether objects are written with `AK.macro`, to tell them from the objects that a hand-written `encode(with:)`
  /// wrote.
  private let marksItsObjects: Bool
  private let isNSObject = Object.self is NSObject.Type
  private let hasCheckedSuperclasses = Atomic(false)

  init<Model: Archivable>(_ model: Model.Type, _ builder: inout PlanBuilder) {
    record = RecordLayout(ModelMembers<Model>.schema, of: Model.self, id: builder.nextID())
    marksItsObjects = record.levels.contains(where: \.hasOwnCoder)
    members = ModelMembers(ofClass: model)
    super.init(&builder)
    layout = record
    if record.problem == nil { names = record.levels[record.levels.count - 1].names }
    if record.levels.last(where: { !$0.isAssignedAfterInit })?.hasOwnCoder == true {
      earlierCoding = Object.self as? any NSCoding.Type
    }
  }

  override var storedAncestry: [String] {
    record.levels.reversed().map(\.names.current) + (isNSObject ? ["NSObject"] : [])
  }

  override func write(_ object: AnyObject, at place: Reference, to session: EncodingSession) throws {
    if !hasCheckedSuperclasses.load(ordering: .relaxed) { try checkSuperclasses(of: object) }
    _ = try session.record(of: self, layout: record, at: place) { fields in
      try members.write(unsafeDowncast(object, to: Object.self), fields)
      if marksItsObjects { session.put(StoredNames.writtenByMacro, session.bool(true)) }
    }
  }

  override func decode(_ node: Node, from session: DecodingSession) throws -> Object {
    if let object = try decodeNamed(node, from: session) { return object }
    if let decodable,
      let object = try EarlierCodable(session: session).value(decodable, from: node, plan: self, layout: record)
    {
      return try cast(object, found: node, in: session)
    }
    return try cast(session.instance(node, plan: self), found: node, in: session)
  }

  override func make(_ node: Node, from session: DecodingSession) throws -> AnyObject {
    if let problem = record.problem { throw problem }
    if isNSObject { session.readings.hasMadeNSObjects = true }
    if let earlierCoding, try session.reader.isHandWritten(node) {
      try checkSecureCoding(trusting: session.options.trustedClasses)
      let object = try session.coder.make(earlierCoding, from: node)
      // A subclass that inherits this `init(coder:)` has properties that it does not set, so set those from the stored
      // fields.
      if record.hasLevelsAssignedAfterInit {
        try session.withRecord(node, layout: record) { reader in
          try session.readings.note(node, readBy: reader)
          try reader.assignRemainingFields(of: object)
        }
      }
      return object
    }
    guard record.hasMigrations else { return try session.withRecord(node, layout: record, make(from:)) }
    return try session.records.withMigratedRecord(node, layout: record, in: session, make(from:))
  }

  override func storedForm(in builder: inout FormTable.Builder) throws -> StoredForm {
    // If the model lists types with `@ArchiveAllowed`, only the `AllowList` can tell which class a stored name selects.
    // The fast path never consults that list.
    guard listed.isEmpty else { throw FastPath.Declined() }
    return try builder.record(record)
  }

  override func write(_ value: Object, as role: FastWriter.Role, to writer: FastWriter) throws -> Leaf {
    guard Swift.type(of: value as AnyObject) == type, !hasUnknownFields(value) else { throw FastPath.Declined() }
    if !hasCheckedSuperclasses.load(ordering: .relaxed) { try checkSuperclasses(of: value) }
    let place = try writer.place(for: value)
    return try writer.record(of: self, layout: record, at: place) { try members.write(value, $0) }.leaf
  }

  override func read(_ token: Token, from tape: BorrowedValue<Tape>) throws -> Object {
    try tape.value.checkStack()
    return try members.create(_FieldReader(token, on: tape, layout: record))
  }

  @inline(__always)
  private func hasUnknownFields(_ object: Object) -> Bool {
    hasLeftovers.load(ordering: .relaxed) && LeftoverTable.leftovers(of: object) != nil
  }

  @inline(__always)
  private func make(from reader: _FieldReader) throws -> AnyObject {
    let object = try members.create(reader)
    if record.hasLevelsAssignedAfterInit { try reader.assignRemainingFields(of: object) }
    return object
  }

  /// Throws if a superclass without `@Archivable` has stored properties, which would be lost. The macro cannot see such
  /// a superclass, so this reflects on the first object that is written.
  private func checkSuperclasses(of object: AnyObject) throws {
    if let problem = record.problem { throw problem }
    for mirror in sequence(first: Mirror(reflecting: object), next: \.superclassMirror)
    where !(mirror.subjectType is any Archivable.Type) && mirror.subjectType != NSObject.self {
      guard let property = mirror.children.first else { continue }
      throw ArchiveError(
        .unsupported,
        "\(type) inherits \(property.label ?? "a property") from \(mirror.subjectType), and would lose it",
        remedy: "Add @Archivable to \(mirror.subjectType).")
    }
    hasCheckedSuperclasses.store(true, ordering: .relaxed)
  }
}

/// The plan for a class with a hand-written `init(coder:)` and `encode(with:)`.
final class CodingClassPlan<Object: AnyObject>: ClassPlan<Object>, @unchecked Sendable {
  private let model: any NSCoding.Type
  private let writeFields: (AnyObject, NSCoder) -> Void
  /// The nearest Foundation class in the ancestry that adopts `NSCoding`, if any. Its subclasses are refused, since on
  /// Linux Foundation's own coding methods trap on bad input, and on any coder but Foundation's.
  private let trappingAncestor: AnyClass?
  private let classNames = ancestry(of: Object.self).map { TypeNames(asFoundationWrites: $0).current }

  init<Model: NSCoding>(_ model: Model.Type, _ builder: inout PlanBuilder) {
    self.model = model
    // The cast is safe because `Model` and `Object` are the same type, known through different constraints.
    writeFields = { unsafeBitCast($0, to: Model.self).encode(with: $1) }
    trappingAncestor = ancestry(of: Object.self).first {
      $0 is any NSCoding.Type && isFoundations($0)
    }
    super.init(&builder)
    names = TypeNames(asFoundationWrites: Object.self)
  }

  override var storedAncestry: [String] { classNames }

  override func write(_ object: AnyObject, at place: Reference, to session: EncodingSession) throws {
    try checkSafety(trusting: session.options.trustedClasses)
    session.audit?.note(self, where: self)
    session.audit?.hasDelicateCycles = true
    try session.coder.write(self, at: place, class: session.classReference(of: self)) { writeFields(object, $0) }
  }

  override func decode(_ node: Node, from session: DecodingSession) throws -> Object {
    guard let object = try decodeNamed(node, from: session) else {
      throw session.classes.refusal(of: node, allowed: [self])
    }
    return object
  }

  override func make(_ node: Node, from session: DecodingSession) throws -> AnyObject {
    try checkSafety(trusting: session.options.trustedClasses)
    return try session.coder.make(model, from: node)
  }

  private func checkSafety(trusting trusted: [AnyClass]) throws {
    if let trappingAncestor {
      throw ArchiveError(
        .unsupported, "Foundation's own coding of \(trappingAncestor) is not safe on bad input",
        remedy: "Archive its Swift value type, or the values that it is made from.")
    }
    try checkSecureCoding(trusting: trusted)
  }
}

/// The plan for a ``FoundationClass``, such as `NSString` or `NSArray`, which ArchiveKit reads and writes itself.
final class FoundationClassPlan<Object: AnyObject>: ClassPlan<Object>, @unchecked Sendable {
  private let known: FoundationClass

  init(_ known: FoundationClass, _ builder: inout PlanBuilder) {
    self.known = known
    super.init(&builder)
    foundationClass = known
    names = TypeNames(of: Object.self, name: known.name)
  }

  override var isReference: Bool { known.family.holdsObjects }

  override func encode(_ value: Object, to session: EncodingSession) throws -> Reference {
    guard archivedClass(of: value) == type else { return try super.encode(value, to: session) }
    return try session.plainValue(value, of: known) ?? session.instance(value, plan: self)
  }

  override func write(_ object: AnyObject, at place: Reference, to session: EncodingSession) throws {
    session.audit?.note(self, where: self)
    try session.write(object, of: known, at: place)
  }
}
