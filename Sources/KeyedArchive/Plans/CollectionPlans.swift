// The plans in this file are `@unchecked Sendable` because a plan never changes once it is built. See `AnyPlan`.

/// The base class of the plans for arrays and sets.
class SequencePlan<Value, Element>: Plan<Value>, @unchecked Sendable {
  final let element: Plan<Element>

  override init(_ builder: inout PlanBuilder) {
    element = builder.typedPlan(for: Element.self)
    super.init(&builder)
    children = [element]
  }

  final override var hasEmptyValue: Bool { true }
  final override var isFoundationValue: Bool { true }

  final func members(of node: Node, from session: DecodingSession) throws -> [Element] {
    try session.reader.map(session.reader.elements(of: node)) { try element.decode($0, from: session) }
  }
}

/// The plan for an array, which is stored as an `NSArray`.
final class ArrayPlan<Element>: SequencePlan<[Element], Element>, @unchecked Sendable {
  override var isArray: Bool { true }
  override var usualOpening: AnyPlan? { element.usualOpening }

  override func fitsTemplate(_ value: [Element]) -> Bool {
    value.count > 0 && element.fitsTemplate(value[0])
  }

  override func emptyValue() -> [Element] { [] }

  override func encode(_ value: [Element], to session: EncodingSession) throws -> Reference {
    try session.collection(.array) {
      try session.push(value) { try element.encodeElement($0, to: session).leaf }
    }
  }

  override func decode(_ node: Node, from session: DecodingSession) throws -> [Element] {
    try members(of: node, from: session)
  }

  override func storedForm(in builder: inout FormTable.Builder) throws -> StoredForm {
    try builder.array(of: element, stride: MemoryLayout<Element>.stride)
  }

  override func write(_ value: [Element], as role: FastWriter.Role, to writer: FastWriter) throws -> Leaf {
    try writer.collection(.array) {
      try writer.push(value) { try element.write($0, as: .element, to: writer) }
    }.leaf
  }

  override func read(_ token: Token, from tape: BorrowedValue<Tape>) throws -> [Element] {
    try [Element](count: token.count) { try element.read(tape.value[token.start + $0], from: tape) }
  }
}

/// The plan for `[String]`. It is the commonest array, so it gets a plan without the cost of generic code.
final class StringArrayPlan: SequencePlan<[String], String>, @unchecked Sendable {
  override var isArray: Bool { true }

  override func emptyValue() -> [String] { [] }

  override func encode(_ value: [String], to session: EncodingSession) throws -> Reference {
    try session.strings(value)
  }

  override func decode(_ node: Node, from session: DecodingSession) throws -> [String] {
    try session.reader.strings(node)
  }

  override func storedForm(in builder: inout FormTable.Builder) throws -> StoredForm {
    try builder.array(of: element, stride: MemoryLayout<String>.stride)
  }

  override func write(_ value: [String], as role: FastWriter.Role, to writer: FastWriter) throws -> Leaf {
    try writer.strings(value).leaf
  }

  override func read(_ token: Token, from tape: BorrowedValue<Tape>) throws -> [String] {
    try tape.value.strings(token)
  }
}

/// The plan for a set, which is stored as an `NSSet`.
final class SetPlan<Element: Hashable>: SequencePlan<Set<Element>, Element>, @unchecked Sendable {
  override var hashedChild: AnyPlan? { element }

  override func emptyValue() -> Set<Element> { [] }

  override func encode(_ value: Set<Element>, to session: EncodingSession) throws -> Reference {
    let members = Array(value)
    if element.hashesWeakly { try session.extras.collisions.add(members, limits: session.options.limits) }
    return try session.unordered(.set, keys: members, keyPlan: element)
  }

  override func decode(_ node: Node, from session: DecodingSession) throws -> Set<Element> {
    let unknownBefore = session.readings.recordsWithUnknownFields
    let members = try session.reader.hashing { try self.members(of: node, from: session) }
    if element.hashesWeakly { try session.checkKeys(members, mayReachObjects: element.reachesInstances) }
    let set = Set(members)
    // Stored members can be equal once they are decoded. Merging values loses nothing, unless their unknown fields
    // differ. Merging objects always loses one, since something that was not decoded told them apart.
    if set.count < members.count, element.isReference || session.readings.recordsWithUnknownFields > unknownBefore {
      throw ArchiveError.equalKeys
    }
    return set
  }
}

/// The plan for a dictionary, which is stored as an `NSDictionary`.
final class DictionaryPlan<Key: Hashable, Value>: Plan<[Key: Value]>, @unchecked Sendable {
  private let keyPlan: Plan<Key>
  private let valuePlan: Plan<Value>

  override init(_ builder: inout PlanBuilder) {
    keyPlan = builder.typedPlan(for: Key.self)
    valuePlan = builder.typedPlan(for: Value.self)
    super.init(&builder)
    children = [keyPlan, valuePlan]
  }

  override var hasEmptyValue: Bool { true }
  override var isFoundationValue: Bool { true }
  override var hashedChild: AnyPlan? { keyPlan }

  override func emptyValue() -> [Key: Value] { [:] }

  override func encode(_ value: [Key: Value], to session: EncodingSession) throws -> Reference {
    let keys = Array(value.keys)
    let values = Array(value.values)
    if keyPlan.hashesWeakly { try session.extras.collisions.add(keys, limits: session.options.limits) }
    return try session.unordered(.dictionary, keys: keys, keyPlan: keyPlan) {
      try self.valuePlan.encodeElement(values[$0], to: session)
    }
  }

  override func decode(_ node: Node, from session: DecodingSession) throws -> [Key: Value] {
    let reader = session.reader
    let entries = try reader.entries(of: node, orAlternating: Key.self != String.self)
    session.readings.noteFullReading(of: node)
    let keys = try reader.hashing { try reader.map(entries.keys) { try key($0, from: session) } }
    if keyPlan.hashesWeakly { try session.checkKeys(keys, mayReachObjects: keyPlan.reachesInstances) }
    let values = try reader.map(entries.values) { try valuePlan.decode($0, from: session) }
    return try Dictionary(zip(keys, values)) { _, _ in throw ArchiveError.equalKeys }
  }

  private func key(_ node: Node, from session: DecodingSession) throws -> Key {
    if Key.self != String.self, node.isString {
      let text = try session.reader.string(node)
      if let key = keyPlan.value(forPlainKey: text) { return key }
      if node.uid < 0, let key = Self.key(fromCodingKey: text) { return key }
    }
    return try keyPlan.decode(node, from: session)
  }

  private static func key(fromCodingKey text: String) -> Key? {
    (Key.self as? any CodingKeyRepresentable.Type)?.init(codingKey: AnyCodingKey(stringValue: text)) as? Key
  }
}

extension Array: BuiltInArchiving {
  static func makePlan(_ builder: inout PlanBuilder) -> AnyPlan {
    Element.self == String.self ? StringArrayPlan(&builder) : ArrayPlan<Element>(&builder)
  }
}

extension Set: BuiltInArchiving {
  static func makePlan(_ builder: inout PlanBuilder) -> AnyPlan { SetPlan<Element>(&builder) }
}

extension Dictionary: BuiltInArchiving {
  static func makePlan(_ builder: inout PlanBuilder) -> AnyPlan { DictionaryPlan<Key, Value>(&builder) }
}

extension ArchiveError {
  static var equalKeys: ArchiveError {
    ArchiveError(
      .typeMismatch, "two stored keys or members are equal in Swift, so one would be lost",
      remedy: "Read the data as an ArchiveGraph or PlistValue, which keep them apart.")
  }
}
