/// Supplies stored property values to the initialiser that `@Archivable` generates. Do not use it directly.
///
/// A reader covers the properties that one class of a hierarchy declares, those of a struct, or the payloads of an
/// enum. An `index` is a position among these. Calls that decode a value throw `typeMismatch` if it does not fit the
/// property, pass on any error from decoding what it contains, and cost as much as decoding it.
public struct _FieldReader {
  private enum Source {
    case session(Borrowed<DecodingSession>)
    /// The fast path, on which `FormScanner` has already found a value for every field.
    case tape(BorrowedValue<Tape>)
  }

  private let source: Source
  private let borrowedLayout: Borrowed<RecordLayout>
  /// Where this value's fields start: the position of its first `Slot` in ``RecordLoader`` or, on the fast path, of its
  /// first `Token` on the `Tape`.
  let start: Int
  /// The plist index of the object that is being read. On the fast path it holds the position of an enum's case
  /// instead.
  let owner: Int32
  /// A bit mask of the direct fields that have a stored value. A direct field has a common type such as `String` or
  /// `Int`, and is decoded without going through a `Plan`.
  @usableFromInline var directFields: UInt64 = 0
  /// The index in `RecordLayout.fields` of the first field that this reader's class declares.
  @usableFromInline var firstField: Int

  var session: DecodingSession { borrowedSession.object }
  var layout: RecordLayout { borrowedLayout.object }

  init(session: DecodingSession, layout: RecordLayout, start: Int, owner: Int32) {
    source = .session(Borrowed(session))
    borrowedLayout = Borrowed(layout)
    self.start = start
    self.owner = owner
    firstField = layout.firstFields[layout.firstFields.count - 1]
  }

  @inline(__always)
  init(_ record: Token, on tape: BorrowedValue<Tape>, layout: RecordLayout) {
    source = .tape(tape)
    borrowedLayout = Borrowed(layout)
    start = record.start
    owner = Int32(truncatingIfNeeded: record.count)
    directFields = layout.directFields
    firstField = layout.firstFields[layout.firstFields.count - 1]
  }

  private var borrowedSession: Borrowed<DecodingSession> {
    guard case .session(let session) = source else { preconditionFailure("the fast path has no session") }
    return session
  }

  /// Returns a reader for the properties that `type` declares, which is the decoded class or one of its superclasses.
  /// For generated code only.
  public func level(of type: Any.Type) -> _FieldReader {
    guard borrowedLayout.use({ $0.firstFields.count }) > 1 else { return self }
    var reader = self
    if let level = layout.levels.firstIndex(where: { $0.type == type }) {
      reader.firstField = layout.firstFields[level]
    }
    return reader
  }

  /// Returns whether the property at `index` can get a stored value now. For generated code only.
  ///
  /// The result is false if the archive lacks the property, or if its value is part of an unfinished cycle. In the
  /// second case the property is queued, and is set once the cycle is complete. In a cycle, this call may first create
  /// the objects that the value needs.
  ///
  /// - Throws: `corrupt` or `limit` if the stored graph is damaged or too large to search.
  @inlinable @inline(__always)
  public func has(_ index: Int) throws -> Bool { try isDirect(index) || isAvailable(firstField + index) }

  /// Decodes the property at `index`, after `has` returned true for it. For generated code only.
  ///
  /// - Throws: `typeMismatch` if the value does not fit the property, or any error from decoding the value.
  @inlinable @inline(__always)
  public func stored<Value>(_ index: Int) throws -> Value {
    if Value.self == String.self, isDirect(index) { return same(try string(index)) }
    if Value.self == Int.self, isDirect(index) { return same(try integer(index)) }
    if Value.self == Bool.self, isDirect(index) { return same(try bool(index)) }
    if Value.self == Double.self, isDirect(index) { return same(try double(index)) }
    if Value.self == Date.self, isDirect(index) { return same(try date(index)) }
    if Value.self == [String].self, isDirect(index) { return same(try strings(index)) }
    return try planned(firstField + index)
  }

  /// Decodes a property that has no default value. For generated code only.
  ///
  /// A missing optional is nil. A property that must wait for its cycle gets an empty value, and is set later.
  ///
  /// - Throws: `missingValue` if the archive lacks a property that is not optional, or what `has` and `stored` throw.
  @inlinable @inline(__always)
  public func required<Value>(_ index: Int) throws -> Value { try has(index) ? stored(index) : placeholder(index) }

  /// Decodes a property that has no default value, taking its type from a key path. For generated code only.
  ///
  /// - Throws: `missingValue` if the archive lacks a property that is not optional, or what `has` and `stored` throw.
  @inlinable @inline(__always)
  public func required<Owner, Value>(_ index: Int, for property: KeyPath<Owner, Value>) throws -> Value {
    try required(index)
  }

  @inlinable @inline(__always)
  func isDirect(_ index: Int) -> Bool { directFields >> (firstField &+ index) & 1 == 1 }

  @usableFromInline func string(_ index: Int) throws -> String {
    if case .tape(let tape) = source { return try tape.value.string(token(index, on: tape)) }
    return try direct(index, isInline: false) { try $0.reader.string($1) }
  }

  @usableFromInline func integer(_ index: Int) throws -> Int {
    if case .tape(let tape) = source { return token(index, on: tape).integer() }
    return try direct(index, isInline: true) { try $0.reader.integer($1) }
  }

  @usableFromInline func bool(_ index: Int) throws -> Bool {
    if case .tape(let tape) = source { return token(index, on: tape).bool }
    return try direct(index, isInline: true) { try $0.reader.bool($1) }
  }

  @usableFromInline func double(_ index: Int) throws -> Double {
    if case .tape(let tape) = source { return token(index, on: tape).double }
    return try direct(index, isInline: true) { try $0.reader.double($1) }
  }

  @usableFromInline func date(_ index: Int) throws -> Date {
    if case .tape(let tape) = source { return Date(timeIntervalSinceReferenceDate: token(index, on: tape).double) }
    return try direct(index, isInline: false) { try Date($1, in: $0) }
  }

  @usableFromInline func strings(_ index: Int) throws -> [String] {
    if case .tape(let tape) = source { return try tape.value.strings(token(index, on: tape)) }
    return try direct(index, isInline: false) { try $0.reader.strings($1) }
  }

  @inline(__always)
  private func token(_ index: Int, on tape: BorrowedValue<Tape>) -> Token { tape.value[start &+ firstField &+ index] }

  @inline(__always)
  private func direct<Value>(_ index: Int, isInline: Bool, _ decode: (DecodingSession, Node) throws -> Value) throws
    -> Value
  {
    do {
      return try borrowedSession.use { session in
        guard case .stored(let stored) = session.records[firstField + index, of: self] else {
          throw ArchiveError.missing("value")
        }
        return try decode(session, isInline ? session.reader.inlineNode(Int(stored)) : session.reader.node(Int(stored)))
      }
    } catch {
      throw ArchiveError.inside(layout.fields[firstField + index].key, error)
    }
  }

  /// Decodes a field through its type's `Plan`. Here `index` is an index in `RecordLayout.fields`, so it counts
  /// inherited fields too.
  @usableFromInline
  func planned<Value>(_ index: Int) throws -> Value {
    guard case .tape(let tape) = source else { return try decoded(index) }
    // The fast path accepts only objects with exactly the expected keys, so there are no unknown fields.
    if Value.self == UnknownFields.self { return same(UnknownFields()) }
    let plan = borrowedLayout.use { $0.fields[index].borrowedPlan }
    return try plan.use(as: Value.self) { try $0.read(tape.value[start &+ index], from: tape) }
  }

  @inline(never)
  private func decoded<Value>(_ index: Int) throws -> Value {
    let session = session
    let layout = layout
    if case .stored(let stored) = session.records[layout.fields[index].slot, of: self],
      layout.fields[index].hold != .unowned,
      layout.fields[index].plan.type == Value.self
    {
      do {
        return try layout.fields[index].plan.typed(as: Value.self).decode(
          session.reader.node(Int(stored)), from: session)
      } catch {
        throw ArchiveError.inside(layout.fields[index].key, error)
      }
    }
    return try erased(index)
  }

  @inline(never)
  private func erased<Value>(_ index: Int) throws -> Value {
    guard let value = try erasedValue(index) as? Value else { throw layout.fields[index].plan.unsupported }
    return value
  }

  /// Returns the empty value for a property that is a missing optional or must wait for its cycle. Throws if the
  /// property is missing and not optional.
  @usableFromInline
  func placeholder<Value>(_ index: Int) throws -> Value {
    let field = layout.fields[firstField + index]
    // A missing optional is nil even without a default value, as for `Codable`. A `let` could not be given that
    // default, since it could then not be decoded.
    if session.records[field.slot, of: self].isMissing, !field.plan.isOptional {
      throw ArchiveError.inside(field.key, ArchiveError.missing("value for this property of \(layout.name)"))
    }
    return try PlanCache.plan(for: Value.self).emptyValue()
  }

  func hasCurrentVersions() throws -> Bool {
    try layout.levels.indices.allSatisfy {
      try session.records.version(ofLevel: $0, in: self) == layout.levels[$0].version
    }
  }

  /// Returns the name of the stored enum case, or nil if none is stored.
  func storedCaseName() throws -> String? {
    switch session.records[layout.caseSlot, of: self] {
    case .stored(let index): try session.reader.string(session.reader.node(Int(index)))
    case .supplied(let index): session.records.suppliedValue(at: index) as? String
    case .missing: nil
    }
  }

  /// Whether a value is stored under a label that only cases other than `selected` use.
  private func hasValue(outsideCase selected: Int) -> Bool {
    (0..<layout.fields.count).contains { slot in
      !session.records[slot, of: self].isMissing && !layout.uses(slot: slot, inCase: selected)
    }
  }

  /// Returns the position of the stored case among the enum's cases. For generated code only.
  ///
  /// A case that the enum lacks gives the position of its `@ArchiveFallback` case.
  ///
  /// - Throws: `typeMismatch` if no case name is stored, or if the case is unknown and the enum has no fallback.
  public func selectedCase() throws -> Int {
    if case .tape = source { return Int(owner) }
    guard let name = try storedCaseName() else { throw unknownCase }
    let known = layout.caseIndex(named: name)
    guard let fallback = layout.levels[0].fallbackCase, known == nil || known == fallback else {
      guard let known else { throw unknownCase }
      if session.readings.isNoting, hasValue(outsideCase: known) {
        try session.readings.note(session.reader.inlineNode(Int(owner)), readBy: self)
      }
      return known
    }
    // The fallback case has one payload, which receives the whole stored enum value.
    for index in 0..<layout.fields.count where layout.fields[index].caseIndex == fallback {
      session.records[layout.fields[index].slot, of: self] = .stored(index: owner)
    }
    return fallback
  }

  /// The `typeMismatch` error for a stored case that the enum does not have. For generated code only.
  public var unknownCase: ArchiveError { .unknownCase(of: layout.levels[0].type) }

  /// Sets the properties of subclasses that inherit their initialisers, and so have no generated initialiser to set
  /// those properties.
  func assignRemainingFields(of object: AnyObject) throws {
    for index in 0..<layout.fields.count where try layout.fields[index].isAssignedAfterInit && isAvailable(index) {
      try layout.set(field: index, to: erasedValue(index), on: object)
    }
  }

  @usableFromInline
  func isAvailable(_ index: Int) throws -> Bool {
    if case .tape = source { return true }
    return try hasValueNow(index)
  }

  /// Returns whether a field can be decoded now. If it must wait for its cycle instead, this also queues it.
  @inline(never)
  private func hasValueNow(_ index: Int) throws -> Bool {
    let session = session
    let layout = layout
    switch session.records[layout.fields[index].slot, of: self] {
    case .missing: return false
    case .supplied(let supplied):
      // Converting a migration's array to a set hashes its members, so that must wait until they are fully linked.
      guard layout.fields[index].canWait, layout.fields[index].plan.hashesInstances,
        session.cycles.hasIncompleteObjects,
        layout.fields[index].plan.needsConversion(session.records.suppliedValue(at: supplied))
      else { return true }
    case .stored(let stored):
      guard layout.fields[index].canWait, layout.fields[index].plan.reachesInstances else { return true }
      do {
        guard
          try session.cycles.mustWait(
            layout.fields[index], of: layout, for: session.reader.node(Int(stored)), owner: owner, in: session)
        else { return true }
      } catch {
        throw ArchiveError.inside(layout.fields[index].key, error)
      }
    }
    session.cycles.enqueue(field: index, value: session.records[layout.fields[index].slot, of: self])
    return false
  }

  @inline(never)
  private func erasedValue(_ index: Int) throws -> Any {
    try session.value(of: layout.fields[index], in: session.records[layout.fields[index].slot, of: self])
  }
}
