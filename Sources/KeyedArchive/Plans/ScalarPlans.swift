#if canImport(CoreGraphics)
  import CoreGraphics
#endif

// The plans in this file are `@unchecked Sendable` because a plan never changes once it is built. See `AnyPlan`.

final class StringPlan: Plan<String>, @unchecked Sendable {
  override var isFoundationValue: Bool { true }
  override var hashesWeakly: Bool { false }

  override func encode(_ value: String, to session: EncodingSession) throws -> Reference { try session.string(value) }

  override func encodeField(_ value: String, to session: EncodingSession) throws -> Leaf {
    try session.string(value).leaf
  }

  override func encodeElement(_ value: String, to session: EncodingSession) throws -> Reference {
    try session.string(value)
  }

  override func decode(_ node: Node, from session: DecodingSession) throws -> String { try session.reader.string(node) }

  override func stableOrder(of values: [String], in session: EncodingSession) -> [Int] { values.byteOrder }

  override func storedForm(in builder: inout FormTable.Builder) -> StoredForm { .text }

  override func write(_ value: String, as role: FastWriter.Role, to writer: FastWriter) throws -> Leaf {
    try writer.string(value).leaf
  }

  override func read(_ token: Token, from tape: BorrowedValue<Tape>) throws -> String { try tape.value.string(token) }
}

final class CharacterPlan: Plan<Character>, @unchecked Sendable {
  override var hashesWeakly: Bool { false }

  override func encode(_ value: Character, to session: EncodingSession) throws -> Reference {
    try session.string(String(value))
  }

  override func decode(_ node: Node, from session: DecodingSession) throws -> Character {
    // Count each use against the reader's budget, as for a hashed key: a character can have any length, and finding its
    // end reads all of it.
    let text = try session.reader.hashing { try session.reader.string(node) }
    guard text.count == 1, let character = text.first else {
      throw session.reader.mismatch(node, expected: "one character")
    }
    return character
  }

  override func stableOrder(of values: [Character], in session: EncodingSession) -> [Int] {
    values.map(String.init).byteOrder
  }
}

extension [String] {
  /// The positions of the strings, sorted by their bytes.
  var byteOrder: [Int] { indices.sorted { self[$0].precedesInBytes(self[$1]) } }
}

/// The base class of the plans for numbers and Booleans. They are stored inline under an object's key, and get an entry
/// in `$objects` anywhere else.
class ScalarPlan<Value>: Plan<Value>, @unchecked Sendable {
  final override var isFoundationValue: Bool { true }
  final override var isNumber: Bool { true }
  final override var hashesWeakly: Bool { false }

  override func encode(_ value: Value, to session: EncodingSession) throws -> Reference {
    try session.box(encodeField(value, to: session))
  }
}

final class BoolPlan: ScalarPlan<Bool>, @unchecked Sendable {
  override var inlineKind: InlineKind? { .bool }

  override func encodeField(_ value: Bool, to session: EncodingSession) -> Leaf { session.bool(value) }

  override func decode(_ node: Node, from session: DecodingSession) throws -> Bool { try session.reader.bool(node) }

  override func storedForm(in builder: inout FormTable.Builder) -> StoredForm { .bool }

  override func write(_ value: Bool, as role: FastWriter.Role, to writer: FastWriter) throws -> Leaf {
    try writer.number(writer.bool(value), as: role)
  }

  override func read(_ token: Token, from tape: BorrowedValue<Tape>) -> Bool { token.bool }
}

final class IntegerPlan<Value: FixedWidthInteger>: ScalarPlan<Value>, @unchecked Sendable {
  /// These are closures because closures get specialised for each integer type, and the methods of a generic class do
  /// not.
  fileprivate struct Methods {
    let write: (Value, ArchiveWriter) throws -> Leaf
    let read: (Node, ArchiveReader) throws -> Value
    let fromToken: (Token) -> Value
  }

  private let methods: Methods

  /// Whether fields are stored inline. Foundation's coder has no inline form for a type that can exceed `Int64.max`.
  private let isInline = Value.max <= Int64.max

  fileprivate init(_ methods: Methods, _ builder: inout PlanBuilder) {
    self.methods = methods
    super.init(&builder)
  }

  override var inlineKind: InlineKind? { isInline ? .integer : nil }

  override func encode(_ value: Value, to session: EncodingSession) throws -> Reference {
    try session.box(methods.write(value, session))
  }

  override func encodeField(_ value: Value, to session: EncodingSession) throws -> Leaf {
    isInline ? try methods.write(value, session) : try encode(value, to: session).leaf
  }

  override func decode(_ node: Node, from session: DecodingSession) throws -> Value {
    try methods.read(node, session.reader)
  }

  override func stableOrder(of values: [Value], in session: EncodingSession) -> [Int] {
    values.indices.sorted { values[$0] < values[$1] }
  }

  override func value(forPlainKey key: String) -> Value? { Value(key) }

  override func storedForm(in builder: inout FormTable.Builder) throws -> StoredForm {
    guard let lowest = Int64(exactly: Value.min), let highest = UInt64(exactly: Value.max) else {
      throw FastPath.Declined()
    }
    return .integer(lowest: lowest, highest: highest)
  }

  override func write(_ value: Value, as role: FastWriter.Role, to writer: FastWriter) throws -> Leaf {
    try writer.number(methods.write(value, writer), as: isInline ? role : .entry)
  }

  override func read(_ token: Token, from tape: BorrowedValue<Tape>) -> Value { methods.fromToken(token) }
}

final class DoublePlan<Value: BinaryFloatingPoint>: ScalarPlan<Value>, @unchecked Sendable {
  override var inlineKind: InlineKind? { .double }

  override func encodeField(_ value: Value, to session: EncodingSession) -> Leaf { session.plist.real(Double(value)) }

  override func decode(_ node: Node, from session: DecodingSession) throws -> Value { try session.reader.rounded(node) }

  override func storedForm(in builder: inout FormTable.Builder) -> StoredForm { .double }

  override func write(_ value: Value, as role: FastWriter.Role, to writer: FastWriter) throws -> Leaf {
    try writer.number(writer.plist.real(Double(value)), as: role)
  }

  override func read(_ token: Token, from tape: BorrowedValue<Tape>) -> Value { Value(token.double) }
}

final class FloatPlan: ScalarPlan<Float>, @unchecked Sendable {
  override var inlineKind: InlineKind? { .float }

  override func encodeField(_ value: Float, to session: EncodingSession) -> Leaf { session.plist.real(value) }

  override func decode(_ node: Node, from session: DecodingSession) throws -> Float { try session.reader.rounded(node) }

  override func storedForm(in builder: inout FormTable.Builder) -> StoredForm { .float }

  override func write(_ value: Float, as role: FastWriter.Role, to writer: FastWriter) throws -> Leaf {
    try writer.number(writer.plist.real(value), as: role)
  }

  override func read(_ token: Token, from tape: BorrowedValue<Tape>) -> Float { Float(token.double) }
}

extension BuiltInArchiving where Self: FixedWidthInteger {
  @inline(__always)
  static func makePlan(_ builder: inout PlanBuilder) -> AnyPlan {
    let methods = IntegerPlan<Self>.Methods(
      write: { try $1.integer($0) }, read: { try $1.integer($0) }, fromToken: { $0.integer() })
    return IntegerPlan(methods, &builder)
  }
}

extension Int: BuiltInArchiving {}
extension Int8: BuiltInArchiving {}
extension Int16: BuiltInArchiving {}
extension Int32: BuiltInArchiving {}
extension Int64: BuiltInArchiving {}
extension Int128: BuiltInArchiving {}
extension UInt: BuiltInArchiving {}
extension UInt8: BuiltInArchiving {}
extension UInt16: BuiltInArchiving {}
extension UInt32: BuiltInArchiving {}
extension UInt64: BuiltInArchiving {}
extension UInt128: BuiltInArchiving {}

extension String: BuiltInArchiving {
  static func makePlan(_ builder: inout PlanBuilder) -> AnyPlan { StringPlan(&builder) }
}

extension Character: BuiltInArchiving {
  static func makePlan(_ builder: inout PlanBuilder) -> AnyPlan { CharacterPlan(&builder) }
}

extension Bool: BuiltInArchiving {
  static func makePlan(_ builder: inout PlanBuilder) -> AnyPlan { BoolPlan(&builder) }
}

extension Float: BuiltInArchiving {
  static func makePlan(_ builder: inout PlanBuilder) -> AnyPlan { FloatPlan(&builder) }
}

extension Double: BuiltInArchiving {
  static func makePlan(_ builder: inout PlanBuilder) -> AnyPlan { DoublePlan<Double>(&builder) }
}

extension CGFloat: BuiltInArchiving {
  static func makePlan(_ builder: inout PlanBuilder) -> AnyPlan { DoublePlan<CGFloat>(&builder) }
}
