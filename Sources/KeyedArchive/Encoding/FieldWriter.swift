/// For the macro: takes the properties of one class level, or the payload of an enum case.
public struct _FieldWriter {
  fileprivate let borrowedSession: Borrowed<EncodingSession>
  fileprivate let borrowedLayout: Borrowed<RecordLayout>
  @usableFromInline let directFields: UInt64
  /// Where the record's class reference and keys are in the session's `recordKeys`.
  let keys: Int
  /// Where the record starts on the session's stack.
  let start: Int
  var level: Int
  @usableFromInline var firstField: Int

  private var session: EncodingSession { borrowedSession.object }
  private var layout: RecordLayout { borrowedLayout.object }

  /// For the macro: the writer for the superclass.
  public var above: _FieldWriter {
    var writer = self
    writer.level -= 1
    writer.firstField = layout.firstFields[writer.level]
    return writer
  }

  /// For the macro.
  @inlinable @inline(__always)
  public func write<Value>(_ value: Value, _ index: Int) throws {
    let index = firstField &+ index
    if directFields >> index & 1 == 1 {
      if Value.self == String.self { return try put(string: same(value), index) }
      if Value.self == Int.self { return try put(integer: same(value), index) }
      if Value.self == Bool.self { return try put(bool: same(value), index) }
      if Value.self == Double.self { return try put(double: same(value), index) }
      if Value.self == [String].self { return try put(strings: same(value), index) }
    }
    try put(planned: value, index)
  }

  @usableFromInline func put(string: String, _ index: Int) throws { try direct(index) { try $0.string(string).leaf } }
  @usableFromInline func put(integer: Int, _ index: Int) throws { try direct(index) { try $0.integer(integer) } }
  @usableFromInline func put(bool: Bool, _ index: Int) throws { try direct(index) { $0.bool(bool) } }
  @usableFromInline func put(double: Double, _ index: Int) throws { try direct(index) { $0.writer.real(double) } }
  @usableFromInline func put(strings: [String], _ index: Int) throws {
    try direct(index) { try $0.strings(strings).leaf }
  }

  @inline(__always)
  private func direct(_ index: Int, _ encode: (EncodingSession) throws -> Leaf) throws {
    do {
      try borrowedSession.use { session in
        let leaf = try encode(session)
        session.stack.append(session.recordKeys[keys + 1 + index])
        session.stack.append(leaf)
      }
    } catch {
      throw ArchiveError.inside(layout.fields[index].key, error)
    }
  }

  @usableFromInline
  func put<Value>(planned value: Value, _ index: Int) throws {
    let (session, layout) = (session, layout)
    let outer = (session.instances.dependent, session.instances.link)
    if layout.fields[index].canWait { (session.instances.dependent, session.instances.link) = (nil, .waiting) }
    defer { (session.instances.dependent, session.instances.link) = outer }
    do {
      let leaf: Leaf
      if layout.fields[index].hold == .strong, !layout.fields[index].holdsUnknownFields,
        layout.fields[index].plan.type == Value.self
      {
        leaf = try layout.fields[index].plan.typed(as: Value.self).encodeField(value, to: session)
      } else if let special = try writeSpecial(value, layout.fields[index]) {
        leaf = special
      } else {
        return
      }
      session.stack.append(session.recordKeys[keys + 1 + index])
      session.stack.append(leaf)
    } catch {
      throw ArchiveError.inside(layout.fields[index].key, error)
    }
  }

  /// For the macro: comes before the payload.
  public func select(case index: Int) throws {
    session.latestCase = try session.string(layout.cases[index][0])
    session.latestCaseIndex = index
    session.put(StoredNames.enumCase, session.latestCase.leaf)
  }

  /// For the macro: writes what a fallback case has kept, in place of the whole record.
  public func write(unknownCase stored: ArchivedValue) throws {
    session.latestCase = try PlanCache.plan(for: ArchivedValue.self).encode(stored, to: session)
  }

  /// For the macro: writes a case that shares its name with another, which a pattern cannot tell apart.
  ///
  /// Each signature is a case's name and the keys of its payload, or empty for one that has none.
  public func write(overloadedCase value: some Any, signatures: [(String, Int)?]) throws {
    let child = Mirror(reflecting: value).children.first
    var payload = child.map { [(key: "_0", value: $0.value)] } ?? []
    if let tuple = child.map({ Mirror(reflecting: $0.value) }), tuple.displayStyle == .tuple {
      payload = tuple.children.map { (($0.label ?? "").replacing(".", with: "_"), $0.value) }
    }
    let signature = ([child?.label ?? ""] + payload.map(\.key)).joined(separator: " ").asInSource
    guard let index = signatures.compactMap(\.self).first(where: { $0.0 == signature })?.1 else {
      throw ArchiveError(.unsupported, "\(layout.name) hides its case behind a custom mirror")
    }
    if index == layout.levels[0].fallbackCase, let stored = payload.first?.value as? ArchivedValue {
      return try write(unknownCase: stored)
    }
    try select(case: index)
    for (field, part) in zip((0..<layout.fields.count).filter { layout.fields[$0].caseIndex == index }, payload) {
      try put(planned: part.value, field)
    }
  }

  @inline(never)
  private func writeSpecial<Value>(_ value: Value, _ field: RecordLayout.Field) throws -> Leaf? {
    if field.holdsUnknownFields, let unknown = value as? UnknownFields {
      try session.put(unknown, besides: layout)
      return nil
    }
    // Swift opens an existential when it is passed to a generic function, so `Value` can be the real type.
    guard field.hold != .strong else { return try field.plan.encodeErasedField(value, to: session) }
    let object = try PlanCache.plan(for: Value.self).object(of: value)
    let declared = field.plan.unwrapped
    if let actual = object.map({ type(of: $0) }), actual != declared.type,
      !PlanCache.plan(forErased: actual).isSelfNaming
    {
      throw ArchiveError(
        .unsupported, "a reference that is not strong cannot name the Codable class \(actual)",
        remedy: "Make \(actual) @Archivable.")
    }
    if let actual = object.map({ type(of: $0) }), actual != declared.type {
      try session.noteChoice(of: PlanCache.plan(forErased: actual), for: declared)
    }
    if field.hold == .unowned { return try session.unowned(object, key: field.key).leaf }
    guard field.plan.isOptional else {
      throw ArchiveError(.unsupported, "a conditional reference can come back as nil", remedy: "Make it optional.")
    }
    return try session.conditional(object).leaf
  }
}

extension EncodingSession {
  @inline(__always)
  func beginRecord(_ plan: AnyPlan, layout: RecordLayout) throws -> _FieldWriter {
    let level = layout.firstFields.count - 1
    return _FieldWriter(
      borrowedSession: Borrowed(self), borrowedLayout: Borrowed(layout), directFields: layout.directFields,
      keys: try recordStart(of: plan), start: stack.count, level: level,
      firstField: layout.firstFields[level])
  }

  @inline(__always)
  func endRecord(_ record: _FieldWriter, layout: RecordLayout, at place: Reference? = nil) throws -> Reference {
    // A fallback case has written no key. A case without payload is stored as its bare name.
    if layout.isEnum, stack.count == record.start || stack.count == record.start + 2 && mayOmitObject(of: layout) {
      stack.truncate(to: record.start)
      return latestCase
    }
    if layout.hasExtraKeys {
      try putVersions(of: layout)
      try putFormerKeys(of: record, layout: layout)
    }
    return try closeObject(from: record.start, class: recordKeys[record.keys], at: place)
  }

  func classReference(of plan: AnyPlan) throws -> Leaf { recordKeys[try recordStart(of: plan)] }

  @inline(__always)
  private func recordStart(of plan: AnyPlan) throws -> Int {
    guard plan.id == opening.planID else {
      return try recordStarts.value(for: SmallCache.key(plan.id)) ?? prepare(plan)
    }
    if recordKeys[0] == 0 { recordKeys[0] = try fill(nil, with: opening.description).leaf }
    return 0
  }

  private func prepare(_ plan: AnyPlan) throws -> Int {
    var ancestry = plan.storedAncestry
    if let alias = try alias(for: plan.type) {
      ancestry[0] = alias
      audit?.note(plan, where: plan)
    }
    let start = recordKeys.count
    recordKeys.append(try describeClass(ancestry))
    if let layout = plan.layout {
      for index in 0..<layout.fields.count {
        recordKeys.append(writer.string(StoredNames.escaped(layout.fields[index].key)))
      }
    }
    recordStarts.insert(start, for: SmallCache.key(plan.id))
    return start
  }

  func alias(for type: Any.Type) throws -> String? {
    guard !options.aliases.isEmpty else { return nil }
    let names = options.aliases.filter { $0.value == type }.keys
    guard names.count <= 1 else {
      throw ArchiveError(.configuration, "\(type) has several aliases", remedy: "Give the archiver one name to write.")
    }
    return names.first
  }

  /// A case's object is needed for a version, and for values that only a later build has.
  private func mayOmitObject(of layout: RecordLayout) -> Bool {
    !layout.hasVersions && extras.restorer?.extends(case: latestCaseIndex, of: layout) != true
  }

  private func putFormerKeys(of record: _FieldWriter, layout: RecordLayout) throws {
    let pairs = stride(from: record.start, to: stack.count, by: 2)
    for (field, former) in layout.formerKeys {
      guard let pair = pairs.first(where: { stack[$0] == recordKeys[record.keys + 1 + field] }) else { continue }
      put(StoredNames.escaped(former), stack[pair + 1])
      put(StoredNames.formerKeyPrefix + former, try string(layout.fields[field].key).leaf)
    }
  }

  private func putVersions(of layout: RecordLayout) throws {
    for level in layout.levels where level.version > 1 {
      let name = try alias(for: level.type) ?? level.names.current
      put(StoredNames.versionPrefix + name, try integer(level.version))
    }
  }
}
