/// For the macro: takes the properties of one class level, or the payload of an enum case.
public struct _FieldWriter {
  // Both outlive the writer, which exists for one call. Counting references to them would double the cost of a field.
  unowned(unsafe) let session: EncodingSession
  unowned(unsafe) let layout: RecordLayout
  /// Where the record's class reference and keys are in the session's `recordKeys`.
  let keys: Int
  /// Where the record starts on the session's stack.
  let start: Int
  var level: Int
  var firstField: Int

  /// For the macro: the writer for the superclass.
  public var above: _FieldWriter {
    var writer = self
    writer.level -= 1
    writer.firstField = layout.firstFields[writer.level]
    return writer
  }

  /// For the macro.
  public func write<Value>(_ value: Value, _ index: Int) throws {
    let index = firstField + index
    let outer = session.instances.dependent
    if layout.fields[index].canWait { session.instances.dependent = nil }
    defer { session.instances.dependent = outer }
    do {
      let leaf: Leaf
      if layout.fields[index].hold == .strong, !layout.fields[index].holdsUnknownFields,
        let plan = layout.fields[index].plan.typed(as: Value.self)
      {
        leaf = try plan.encodeField(value, to: session)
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
    session.put(StoredNames.enumCase, session.latestCase.leaf)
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
      session: self, layout: layout, keys: try recordStart(of: plan), start: stack.count, level: level,
      firstField: layout.firstFields[level])
  }

  @inline(__always)
  func endRecord(_ record: _FieldWriter, at place: Reference? = nil) throws -> Reference {
    if record.layout.hasVersions {
      try putVersions(of: record.layout)
    } else if stack.count == record.start + 2, !record.layout.cases.isEmpty {
      // A case without payload is stored as its bare name.
      stack.truncate(to: record.start)
      return latestCase
    }
    return try closeObject(from: record.start, class: recordKeys[record.keys], at: place)
  }

  func classReference(of plan: AnyPlan) throws -> Leaf { recordKeys[try recordStart(of: plan)] }

  @inline(__always)
  private func recordStart(of plan: AnyPlan) throws -> Int {
    try recordStarts.value(for: SmallCache.key(plan.id)) ?? prepare(plan)
  }

  private func prepare(_ plan: AnyPlan) throws -> Int {
    var ancestry = plan.storedAncestry
    if let alias = try alias(for: plan.type) { ancestry[0] = alias }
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

  private func alias(for type: Any.Type) throws -> String? {
    guard !options.aliases.isEmpty else { return nil }
    let names = options.aliases.filter { $0.value == type }.keys
    guard names.count <= 1 else {
      throw ArchiveError(.configuration, "\(type) has several aliases", remedy: "Give the archiver one name to write.")
    }
    return names.first
  }

  private func putVersions(of layout: RecordLayout) throws {
    for level in layout.levels where level.version > 1 {
      let name = try alias(for: level.type) ?? level.names.current
      put(StoredNames.versionPrefix + name, try integer(level.version))
    }
  }
}
