// Like every `Plan`, the classes in this file are `@unchecked Sendable` because they never change once built; see
// `AnyPlan`.

/// The plan for a class that has a `NativeForm`, or for one of Foundation's private subclasses of such a class.
final class NativeClassPlan<Object: AnyObject>: ClassPlan<Object>, @unchecked Sendable {
  private let native: NativeClass

  init(_ native: NativeClass, _ builder: inout PlanBuilder) {
    self.native = native
    super.init(&builder)
    names = TypeNames(current: native.form.ancestry[0], former: native.form.otherNames)
  }

  override var isNative: Bool { true }

  override func write(_ object: AnyObject, at place: Reference, to session: EncodingSession) throws {
    session.audit?.expectNativeValue()
    try session.object(ancestry: native.form.ancestry, at: place) { try native.form.write(object, $0) }
  }

  override func decode(_ node: Node, from session: DecodingSession) throws -> Object {
    if let object = try decodeNamed(node, from: session) { return object }
    guard let twin = native.twin else { throw session.reader.mismatch(node, expected: names.current) }
    return try cast(twin.object(from: node, in: session), found: node, in: session)
  }

  override func make(_ node: Node, from session: DecodingSession) throws -> AnyObject {
    if let twin = native.twin, let value = try session.reader.valueInWrapper(node) {
      return try twin.object(from: value, in: session)
    }
    return try native.form.read(StoredFields(node, in: session))
  }
}

/// A `Codable` struct of Foundation that bridges to a class, its twin, as `Calendar` does to `NSCalendar`.
///
/// It is written in its `Codable` form, and can be read from either that form or the class's.
protocol TwinValue: Codable, BuiltInArchiving {
  associatedtype Object: AnyObject
  init(_ object: Object) throws
  var object: Object { get }
  /// Throws for stored data on which the struct's own `init(from:)` would trap.
  static func checkCodableForm(_ node: Node, in session: DecodingSession) throws
  /// Whether the value can be written in its `Codable` form. It is false where the struct's `encode(to:)` would trap.
  var hasCodableForm: Bool { get }
}

extension TwinValue {
  static func makePlan(_ builder: inout PlanBuilder) -> AnyPlan { TwinPlan<Self>(&builder) }

  static func checkCodableForm(_ node: Node, in session: DecodingSession) throws {}

  var hasCodableForm: Bool { true }

  /// The value as its twin class, or nil for a measurement in a unit that the app defines, which has only the `Codable`
  /// form.
  var erasedObject: Any? {
    (object as? NSMeasurement).map { isFoundations(type(of: $0.unit)) } == false ? nil : object
  }

  static func object(from node: Node, in session: DecodingSession) throws -> AnyObject {
    try PlanCache.plan(for: Self.self).decode(node, from: session).object
  }
}

/// The plan for a `TwinValue`.
final class TwinPlan<Value: TwinValue>: Plan<Value>, @unchecked Sendable {
  private let classPlan: Plan<Value.Object>

  override init(_ builder: inout PlanBuilder) {
    classPlan = builder.typedPlan(for: Value.Object.self)
    super.init(&builder)
    names = TypeNames(current: names.current, former: [classPlan.names.current] + classPlan.names.former)
  }

  override var isNative: Bool { true }

  override func encode(_ value: Value, to session: EncodingSession) throws -> Reference {
    session.audit?.expectNativeValue()
    guard value.hasCodableForm else { return try classPlan.encode(value.object, to: session) }
    return try session.encodable { try value.encode(to: $0) }.finish()
  }

  override func decode(_ node: Node, from session: DecodingSession) throws -> Value {
    let stored = try session.reader.isModelObject(node) ? session.reader.valueInWrapper(node) ?? node : node
    guard try !session.reader.isModelObject(stored) else { return try Value(classPlan.decode(stored, from: session)) }
    try Value.checkCodableForm(stored, in: session)
    return try ValueDecoder.value(from: stored, plan: self, in: session) { try Value(from: $0) }
  }
}

/// A struct that is stored as an object of one of Apple's classes or a subclass, as `ArchivedColor` is stored as
/// `NSColor`.
protocol NativeValue: BuiltInArchiving {
  static var classNames: [String] { get }
  init(_ fields: StoredFields) throws
  func encode(in session: EncodingSession) throws -> Reference
}

extension NativeValue {
  static func makePlan(_ builder: inout PlanBuilder) -> AnyPlan { NativeValuePlan<Self>(&builder) }
}

/// The plan for a `NativeValue`.
final class NativeValuePlan<Value: NativeValue>: Plan<Value>, @unchecked Sendable {
  override init(_ builder: inout PlanBuilder) {
    super.init(&builder)
    names = TypeNames(current: Value.classNames[0], former: Array(Value.classNames.dropFirst()))
  }

  override var isNative: Bool { true }
  override var isSelfNaming: Bool { true }
  override var readsSubclasses: Bool { true }
  override var hasHiddenChildren: Bool { Value.self == Notification.self }

  override func encode(_ value: Value, to session: EncodingSession) throws -> Reference {
    try value.encode(in: session)
  }

  override func decode(_ node: Node, from session: DecodingSession) throws -> Value {
    try session.reader.descend()
    defer { session.reader.ascend() }
    guard try session.classes.select(for: node, declared: self) != nil else {
      throw session.reader.mismatch(node, expected: names.current)
    }
    return try Value(StoredFields(node, in: session))
  }
}
